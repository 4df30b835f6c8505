"""Read the target and the weights."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.config.sections import Data
from sparkml_axnn.errors import InputError
from sparkml_axnn.features.matching import MISSING, OTHER, find
from sparkml_axnn.features.numbers import to_numbers


def read_outcomes(batch: pa.RecordBatch, data: Data) -> NDArray[np.float64]:
    """1 for a bad outcome and 0 for a good one, or the regression target. NaN where it is not known."""
    column = batch[data.target]
    if data.task == "regression":
        labels = to_numbers(column, data.target).astype(np.float64)
        return np.where(np.abs(labels) <= np.finfo(np.float32).max, labels, np.nan)
    places = find(column, data.target, data.bad or ["1", "0"])
    if not data.bad and np.any(places == OTHER):
        raise InputError(
            f"The target '{data.target}' has the value {column[int(np.argmax(places == OTHER))].as_py()!r}, "
            "so it is not 0/1. "
            "Say which values are bad with data.bad, or set data.task to regression."
        )
    return np.where(places == MISSING, np.nan, places >= 0 if data.bad else places == 0)


def read_labels(batch: pa.RecordBatch, data: Data) -> NDArray[np.float64]:
    """For work that needs every outcome."""
    if np.isnan(labels := read_outcomes(batch, data)).any():
        raise InputError(
            f"The target '{data.target}' is missing or infinite in some rows. Leave them out, as with `where: "
            f"{data.target} is not null`."
        )
    return labels


def read_weights(batch: pa.RecordBatch, data: Data) -> NDArray[np.float64]:
    if data.weight is None:
        return np.ones(len(batch))
    weights = to_numbers(batch[data.weight], data.weight).astype(np.float64)
    if len(unusable := weights[~np.isfinite(weights) | (weights < 0)]):
        found = "a missing value" if np.isnan(unusable[0]) else f"{unusable[0]:g}"
        raise InputError(f"The weight '{data.weight}' must be a finite number, zero or more, but has {found}.")
    return weights
