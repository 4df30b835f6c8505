"""Recover the user's fault from the stack traces that a Spark job wraps it in."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column
from pyspark.sql import functions as F

from sparkml_axnn.errors import DISK_FULL, InputError

_OURS = f"{InputError.__module__}.{InputError.__name__}: "
_FILE = r"reading file (\S+?)\.?\s"
_SELF_EXPLAINING = (
    "PATH_NOT_FOUND|PARSE_SYNTAX_ERROR|TABLE_OR_VIEW_NOT_FOUND|"
    "PARQUET_TYPE_ILLEGAL|COLUMN_ALREADY_EXISTS|[A-Z_]+.CHARSET"
)
# Patterns and their messages; the first that matches wins.
_CAUSES = (
    (re.escape(_OURS) + r"(.+?)(?: SQLSTATE|\n|$)", "{0}"),
    (
        _FILE + r"[\s\S]*?Unescaped quote character",
        "{0} has a stray or unclosed quote. Inside a quoted field, write a quote twice.",
    ),
    (
        r"\[CAST_INVALID_INPUT\] (The value .+? cannot be cast to \S+)",
        "The row condition failed: {0}. Use try_cast there, or correct the value.",
    ),
    (
        r"\[(DIVIDE_BY_ZERO|ARITHMETIC_OVERFLOW|CANNOT_PARSE_TIMESTAMP)\]",
        "The row condition failed with {0}. Use a try_ function there.",
    ),
    (
        _FILE + r"[\s\S]*?(EOFException|ZipException|Not a gzip file|incorrect header check)",
        "The file {0} is damaged or cut short ({1}).",
    ),
    (r"EOFException: Unexpected end of input stream", "A compressed file of the data is damaged or cut short."),
    ("No space left on device|Disk quota exceeded", f"{DISK_FULL} For Spark's own files, set spark.local.dir."),
    (
        r"Python in worker has different version:? (\S+) than that in driver:? (\d+\.\d+)",
        "The executors run Python {0}, and the driver {1}. Set PYSPARK_PYTHON to the same one on both.",
    ),
    (r"Could not read footer for file: (\S+?)\.?\s", "The file {0} is damaged, or not in the format of its name."),
    (_FILE + "Could not read footer", "The file {0} is damaged, or not in the format of its name."),
    (r"Unmatched quote at '\^`(.+)`'", "Spark cannot read the ORC column '{0}', whose name holds a backtick."),
    (r"(\S+) is not a Parquet file", "The file {0} is damaged, or is not Parquet."),
    (
        r"Parquet column cannot be converted in file (\S+?)\.?\s",
        "A column of {0} has another type than in the other files.",
    ),
    (r"COLUMN_DATA_TYPE_MISMATCH\].*?" + _FILE, "A column of {0} has another type than in the other files."),
    (rf"\[(?:{_SELF_EXPLAINING})\] (.+?)(?: SQLSTATE|\n|$)", "{0}"),
    (r"Failed to find the data source: (\w+)", "Spark has no connector for {0}. Add it with spark.jars.packages."),
    (
        r"(No FileSystem for scheme \S+|Class org.apache.hadoop.fs.\S+ not found)",
        "Spark cannot reach that file system: {0}. Add its connector.",
    ),
)


def raise_input_error(*message: Column) -> Column:
    """An expression that fails its job, and comes out of `readable_failures` as an InputError."""
    return F.raise_error(F.concat(F.lit(_OURS), *message))


@contextmanager
def readable_failures() -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        trace = f"{error}\n{getattr(error, 'getStackTrace', str)()}"
        for pattern, message in _CAUSES:
            if found := re.search(pattern, trace):
                raise InputError(message.format(*found.groups())) from None
        raise
