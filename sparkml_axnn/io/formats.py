"""The file formats. Their functions are named, not imported, so that `--help` need not load Spark."""

from collections.abc import Collection
from typing import NamedTuple

from sparkml_axnn.config.sections import Csv


class Request(NamedTuple):
    """What a job tells a reader."""

    csv: Csv
    known: Collection[str] = ()  # columns, which mark a header
    verbatim: Collection[str] = ()  # columns whose numbers are not respelled
    only_known: bool = False  # whether files may differ in their other columns


class FileFormat(NamedTuple):
    ending: str  # a pattern for its files' names
    module: str  # in this package, with the functions of `reading.Codec`


FORMATS = {
    "parquet": FileFormat(r"\.(parquet|parq|pq)$", "columnar_files"),
    "orc": FileFormat(r"\.orc$", "columnar_files"),
    "csv": FileFormat(r"\.(csv|tsv|psv|txt|dat|data)(\.(gz|bz2|deflate))?$", "csv_files"),
}
