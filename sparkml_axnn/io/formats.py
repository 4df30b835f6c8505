"""The file formats. Their functions are named, not imported, so that `--help` need not load Spark."""

import re
from collections.abc import Callable, Collection, Iterable
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

from sparkml_axnn.config.sections import Csv


class Request(NamedTuple):
    """What a job tells a reader."""

    csv: Csv
    known: Collection[str] = ()  # columns, which mark a header
    verbatim: Collection[str] = ()  # columns whose numbers are not respelled
    only_known: bool = False  # whether files may differ in their other columns


class FileFormat(NamedTuple):
    ending: str  # a pattern for its files' names
    read: str  # (spark, format, path, request) to SparkRows
    write: str  # (frame, format, folder) to a DataFrameReader for what it wrote
    scan: str | None = None  # (local files, request) to a Scan, or to None where Spark must read them

    def function(self, role: Literal["read", "write", "scan"]) -> Callable[..., Any]:
        found: Callable[..., Any] = resolve_name(f"{__package__}.{getattr(self, role)}")
        return found

    def names(self, files: Iterable[str]) -> bool:
        return all(re.search(self.ending, name, re.IGNORECASE) for name in files)


FORMATS = {
    "parquet": FileFormat(r"\.(parquet|parq|pq)$", "columnar_files:read", "columnar_files:write", "local_parquet:scan"),
    "orc": FileFormat(r"\.orc$", "columnar_files:read", "columnar_files:write"),
    "csv": FileFormat(
        r"\.(csv|tsv|psv|txt|dat|data)(\.(gz|bz2|deflate))?$", "csv_files:read", "csv_output:write", "local_csv:scan"
    ),
}
