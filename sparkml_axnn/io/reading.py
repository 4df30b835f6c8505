"""Open a file, folder, glob or table as rows."""

import re
from collections.abc import Collection
from urllib.parse import unquote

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
    return [] if kind == "table" else [locate(path)]


def literal(path: str) -> str:
    """Spark reads every path as a glob, unless its special characters are escaped."""
    return re.sub(r"([\\\[\]{}*?])", r"\\\1", path)


def files_read(rows: SparkRows) -> list[Location]:
    return [locate(unquote(uri)) for uri in rows.df.inputFiles() if uri.startswith("file:")]


def read_rows(
    spark: SparkSession,
    source: str,
    csv: Csv,
    *,
    verbatim: Collection[str] = (),
    required: Collection[str] | None = None,
) -> SparkRows:
    """CSV numbers are not respelled in the `verbatim` columns. Files may differ in those not `required`."""
    kind, path = _split(source)
    with readable_failures():
        if kind == "table":
            return SparkRows.of(spark.table(path))
        location = locate(path)
        pattern = literal(location.uri) if location.exists() else location.uri
        kind = kind or _format_of(spark, location, pattern)
        if kind == "csv":
            return SparkRows.of(read_csv(spark, pattern, csv, verbatim), untyped=True)
        if kind == "delta":
            return SparkRows.of(spark.read.format(kind).load(location.uri))
        return SparkRows.of(read_columnar(spark, kind, pattern, required))


def _format_of(spark: SparkSession, location: Location, pattern: str) -> str:
    if (location / "_delta_log").exists():
        return "delta"
    files = spark.read.format("binaryFile").option("recursiveFileLookup", "true").load(pattern).inputFiles()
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
