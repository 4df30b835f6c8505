"""Map, fold and gang: three ways to run a function over rows, on Spark or in this process."""

from typing import Any

import pandas as pd

from sparkml_axnn.engine.local import LocalRows
from sparkml_axnn.engine.rows import Rows
from sparkml_axnn.errors import InputError

__all__ = ["Rows", "rows_of"]


def rows_of(frame: Any) -> Rows:
    """Wrap a pandas or Spark frame. Spark is imported only for the latter."""
    if isinstance(frame, pd.DataFrame):
        return LocalRows.of(frame)
    if type(frame).__module__.startswith("pyspark.sql"):
        from sparkml_axnn.engine.spark import SparkRows

        return SparkRows.of(frame)
    raise InputError(f"Expected a pandas or Spark DataFrame, got {type(frame).__name__}.")
