"""Open a file, folder, glob or table as rows."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlparse

from pyspark.sql import SparkSession

from sparkml_axnn.engine.failures import readable_failures
from sparkml_axnn.engine.launcher import Launcher
from sparkml_axnn.engine.scanned import ScannedRows
from sparkml_axnn.engine.spark import SparkRows
from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.io.formats import FORMATS, Request
from sparkml_axnn.io.store import Location, is_remote, locate

FileRows = SparkRows | ScannedRows
_LOGS = ("_delta_log", "_spark_metadata")  # Each says which of a folder's files count.


class Opened(NamedTuple):
    rows: FileRows
    places: list[Location]  # where the data lives, so that no output is put there


def open_rows(launcher: Launcher, source: str, request: Request) -> Opened:
    """Plain local files are read by this process, unless the job is a cluster's."""
    kind, path = _split(source)
    by_spark = cache(lambda: read_rows(launcher.spark, source, request))
    places = [] if kind == "table" else [_located(launcher, path)]
    if kind in (None, *FORMATS) and not is_remote(path) and (host := launcher.host):
        files = _plain_files(launcher, source)
        for name, own in FORMATS.items():
            is_own = name == kind if kind else own.names(files)
            if files and is_own and own.scan and (scan := own.function("scan")(files, request)):
                return Opened(ScannedRows.of_scan(scan, host, by_spark), [*places, *map(locate, files)])
    return Opened(by_spark(), [*places, *map(locate, _local(by_spark().df.inputFiles()))])


def _located(launcher: Launcher, path: str) -> Location:
    if is_remote(path):
        _ = launcher.spark
    return locate(path, by_spark=True)


def _local(uris: Sequence[str]) -> list[str]:
    return [unquote(urlparse(uri).path) for uri in uris if uri.startswith("file:")]


def _plain_files(launcher: Launcher, source: str) -> list[str]:
    """Those of a local source. Empty where it has subfolders, whose names may hold columns."""
    path = Path(_whole(locate(_split(source)[1])).path)
    if not path.exists():  # Globs are Hadoop's.
        with readable_failures():
            found = sorted(_local(find_source(launcher.spark, source).files))
        return found if all(name.count("/") == str(path).count("/") and "=" not in name for name in found) else []
    if not path.is_dir():
        return [] if _is_hidden(path.name) else [str(path)]
    entries = sorted(own for own in path.iterdir() if not _is_hidden(own.name) or own.name in _LOGS)
    return list(map(str, entries)) if all(own.is_file() for own in entries) else []


def _is_hidden(name: str) -> bool:
    """By Spark's rule."""
    return (name.startswith("_") and "=" not in name) or name.startswith(".") or name.endswith("._COPYING_")


def _split(source: str) -> tuple[str | None, str]:
    stated = re.fullmatch(rf"(table|delta|{'|'.join(FORMATS)}):(.+)", source)
    return (stated[1], stated[2]) if stated else (None, source)


def literal(path: str) -> str:
    """Spark reads every path as a glob, unless its special characters are escaped."""
    return re.sub(r"([\\\[\]{}*?])", r"\\\1", path)


def _whole(location: Location) -> Location:
    if location.hidden_sibling("moving").exists():
        raise InputError(f"{location} is being replaced, so it is not whole. Wait for that run, or run it again.")
    return location


class Source(NamedTuple):
    kind: str
    path: str  # as Spark takes it
    files: Sequence[str] = ()  # in it, at any depth


def find_source(spark: SparkSession, source: str) -> Source:
    kind, path = _split(source)
    if kind == "table":
        return Source(kind, path)
    location = _whole(locate(path, by_spark=True))
    pattern = literal(location.uri) if location.exists() else location.uri
    if kind == "delta" or (not kind and (location / "_delta_log").exists()):
        return Source("delta", location.uri)
    files = spark.read.format("binaryFile").option("recursiveFileLookup", "true").load(pattern).inputFiles()
    return Source(kind or _format_of(location, files), pattern, files)


def read_rows(spark: SparkSession, source: str, request: Request) -> SparkRows:
    with readable_failures():
        kind, path, files = find_source(spark, source)
        if kind in ("table", "delta"):
            return SparkRows.of(spark.table(path) if kind == "table" else spark.read.format(kind).load(path))
        rows: SparkRows = FORMATS[kind].function("read")(spark, kind, path, request)
    if len(files) > 1 and (skipped := sorted(set(files) - set(rows.df.inputFiles()))):
        raise InputError(
            f"Spark would skip {unquote(skipped[0])}, since its folder is not named like state=CA. "
            "Move it, or name all the files with a glob."
        )
    return rows


def _format_of(location: Location, files: Sequence[str]) -> str:
    if not files:
        raise InputError(f"There are no data files at {location}. Spark skips names that start with _ or a dot.")
    for kind, file_format in FORMATS.items():
        if file_format.names(files):
            return kind
    names = sorted(unquote(name.rpartition("/")[2]) for name in files)
    raise InputError(
        f"Cannot tell one format from the names at {location} ({listing(names, 4)}). "
        f"Data must be in one of {listing([*FORMATS, 'delta'])}: "
        "narrow the path with a glob, or put the format before it, as in csv:PATH."
    )
