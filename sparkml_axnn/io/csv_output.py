"""Write CSV in which users' text stays text in a spreadsheet, and read it back."""

import re

from pyspark.sql import DataFrame, DataFrameReader
from pyspark.sql import functions as F

from sparkml_axnn.engine.spark import by_position
from sparkml_axnn.errors import InputError
from sparkml_axnn.io.formulas import GUARD, GUARDED, NEEDS_GUARD

_MICROSECONDS = "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"  # Spark would stop at milliseconds.


def write(df: DataFrame, kind: str, folder: str) -> DataFrameReader:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if nested := [name for name, kind in df.dtypes if kind.startswith(("array", "map", "struct", "binary"))]:
        raise InputError(f"CSV cannot hold the column '{nested[0]}'. Write Parquet, or drop the column.")
    writer = _respell(df, NEEDS_GUARD, GUARD).write
    writer.options(timestampFormat=f"{_MICROSECONDS}XXX", timestampNTZFormat=_MICROSECONDS)
    writer.csv(folder, header=True, escape='"', ignoreLeadingWhiteSpace=False, ignoreTrailingWhiteSpace=False)
    return df.sparkSession.read.format(kind).options(header=True, escape='"', multiLine=True)


def without_formula_guards(df: DataFrame) -> DataFrame:
    return _respell(df, GUARDED, "")


def _respell(df: DataFrame, pattern: str, replacement: str) -> DataFrame:
    placed = by_position(df)
    columns = [
        F.regexp_replace(placed[place], pattern, replacement) if kind == "string" else placed[place]
        for place, (_, kind) in enumerate(df.dtypes)
    ]
    return placed.select(*columns).toDF(*(re.sub(pattern, replacement, name) for name in df.columns))
