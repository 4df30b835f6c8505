"""Recover the user's fault from the stack traces that a Spark job wraps it in."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from sparkml_axnn.errors import InputError

_FILE = r"reading file (\S+?)\.?\s"
_SELF_EXPLAINING = "PATH_NOT_FOUND|TABLE_OR_VIEW_NOT_FOUND|PARQUET_TYPE_ILLEGAL|COLUMN_ALREADY_EXISTS|[A-Z_]+.CHARSET"
# Patterns and their messages; the first that matches wins.
_CAUSES = (
    (re.escape(f"{InputError.__module__}.{InputError.__name__}: ") + "(.+)", "{0}"),
    (
        _FILE + r"[\s\S]*?Malformed CSV record: ([^,;|\t\n]{0,40})",  # The rest is a customer's data.
        "In {0}, the row that starts with {1!r} has more or fewer fields than the header. "
        "Quote fields that hold the delimiter, and remove any title or footer lines.",
    ),
    (
        r"\[CAST_INVALID_INPUT\] (The value .+? cannot be cast to \S+)",
        "The row condition failed: {0}. Use try_cast there, or correct the value.",
    ),
    (r"Could not read footer for file: (\S+?)\.?\s", "The file {0} is damaged, or not in the format of its name."),
    (r"(\S+) is not a Parquet file", "The file {0} is damaged, or is not Parquet."),
    (r"COLUMN_DATA_TYPE_MISMATCH\].*?" + _FILE, "A column of {0} has another type than in the other files."),
    (rf"\[(?:{_SELF_EXPLAINING})\] (.+?)(?: SQLSTATE|\n|$)", "{0}"),
    (r"Failed to find the data source: (\w+)", "Spark has no connector for {0}. Add it with spark.jars.packages."),
    (
        r"(No FileSystem for scheme \S+|Class org.apache.hadoop.fs.\S+ not found)",
        "Spark cannot reach that file system: {0}. Add its connector.",
    ),
)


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
