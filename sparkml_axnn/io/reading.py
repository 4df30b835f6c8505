"""Open a file, folder, glob or table as rows."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import unquote, urlparse

from pyspark.sql import SparkSession

from sparkml_axnn.config.sections import Csv
from sparkml_axnn.engine.failures import readable_failures
from sparkml_axnn.engine.spark import SparkRows
from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.io.columnar_files import read_columnar
from sparkml_axnn.io.csv_files import read_csv
from sparkml_axnn.io.store import Location, locate

_FORMATS = {
    "parquet": r"\.(parquet|parq|pq)$",
    "orc": r"\.orc$",
    "csv": r"\.(csv|tsv|psv|txt|dat|data)(\.(gz|bz2|deflate))?$",
}


def _split(source: str) -> tuple[str | None, str]:
    stated = re.fullmatch(r"(table|delta|parquet|orc|csv):(.+)", source)
    return (stated[1], stated[2]) if stated else (None, source)


def source_locations(source: str) -> list[Location]:
    """Where the data lives, so that no output is put there."""
    kind, path = _split(source)
    return [] if kind == "table" else [locate(path, by_spark=True)]


def literal(path: str) -> str:
    """Spark reads every path as a glob, unless its special characters are escaped."""
    return re.sub(r"([\\\[\]{}*?])", r"\\\1", path)


def files_read(rows: SparkRows) -> list[Location]:
    return [locate(unquote(uri)) for uri in rows.df.inputFiles() if uri.startswith("file:")]


class Source(NamedTuple):
    kind: str
    path: str  # as Spark takes it
    files: Sequence[str] = ()  # in it, at any depth


def find_source(spark: SparkSession, source: str) -> Source:
    kind, path = _split(source)
    if kind == "table":
        return Source(kind, path)
    location = locate(path, by_spark=True)
    pattern = literal(location.uri) if location.exists() else location.uri
    if location.hidden_sibling("moving").exists():
        raise InputError(f"{location} is being replaced, so it is not whole. Wait for that run, or run it again.")
    if kind == "delta" or (not kind and (location / "_delta_log").exists()):
        return Source("delta", location.uri)
    files = spark.read.format("binaryFile").option("recursiveFileLookup", "true").load(pattern).inputFiles()
    return Source(kind or _format_of(location, files), pattern, files)


def read_rows(
    spark: SparkSession,
    source: str,
    csv: Csv,
    *,
    known: Collection[str] = (),
    verbatim: Collection[str] = (),
    only_known: bool = False,
) -> SparkRows:
    """`known` columns mark a CSV header. With `only_known`, files may differ in the others.

    CSV numbers are not respelled in the `verbatim` columns.
    """
    with readable_failures():
        kind, path, files = find_source(spark, source)
        if kind in ("table", "delta"):
            return SparkRows.of(spark.table(path) if kind == "table" else spark.read.format(kind).load(path))
        if kind == "csv":
            rows = SparkRows.of(*read_csv(spark, path, csv, known, verbatim))
        else:
            rows = SparkRows.of(read_columnar(spark, kind, path, known if only_known else None))
    if len(files) > 1 and (skipped := sorted(set(files) - set(rows.df.inputFiles()))):
        raise InputError(
            f"Spark would skip {unquote(skipped[0])}, since its folder is not named like state=CA. "
            "Move it, or name all the files with a glob."
        )
    if kind == "parquet" and all(name.startswith("file:") for name in files):
        return replace(rows, scan=([unquote(urlparse(name).path) for name in files], rows.columns))
    return rows


def _format_of(location: Location, files: Sequence[str]) -> str:
    if not files:
        raise InputError(f"There are no data files at {location}. Spark skips names that start with _ or a dot.")
    for kind, ending in _FORMATS.items():
        if all(re.search(ending, name, re.IGNORECASE) for name in files):
            return kind
    names = sorted(unquote(name.rpartition("/")[2]) for name in files)
    raise InputError(
        f"Cannot tell one format from the names at {location} ({listing(names, 4)}). "
        "Data must be Parquet, ORC, CSV or Delta: "
        "narrow the path with a glob, or put the format before it, as in csv:PATH."
    )
