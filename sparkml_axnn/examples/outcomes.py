"""Read the target and the weights."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.config.sections import Data
from sparkml_axnn.errors import InputError
from sparkml_axnn.features.matching import MISSING, OTHER, find
from sparkml_axnn.features.numbers import to_numbers


def is_left_out(batch: pa.RecordBatch, data: Data) -> NDArray[np.bool_]:
    if not data.leave_out or data.target not in batch.schema.names:
        return np.zeros(len(batch), np.bool_)
    named = [value for value in data.leave_out if value is not None]
    places = find(batch[data.target], data.target, [*named, *data.bad, *data.good])
    return np.asarray(((places >= 0) & (places < len(named))) | ((places == MISSING) & (None in data.leave_out)))


def with_outcomes(batch: pa.RecordBatch, data: Data) -> pa.RecordBatch:
    """Without the rows whose outcome data.leave_out lists."""
    return batch.filter(~is_left_out(batch, data)) if data.leave_out else batch


def read_outcomes(batch: pa.RecordBatch, data: Data) -> NDArray[np.float64]:
    """1 for a bad outcome and 0 for a good one, or the regression target. NaN where it is missing or left out."""
    column, named = batch[data.target], [value for value in data.leave_out if value is not None]
    if data.task == "regression":
        labels = to_numbers(column, data.target, named).astype(np.float64)
        return np.where((np.abs(labels) <= np.finfo(np.float32).max) & ~is_left_out(batch, data), labels, np.nan)
    bad, good = (data.bad, data.good) if data.bad else (["1"], ["0"])
    places = find(column, data.target, [*named, *bad, *good])
    if good and np.any(places == OTHER):
        found = f"The target '{data.target}' has the value {column[int(np.argmax(places == OTHER))].as_py()!r}"
        if data.bad:
            raise InputError(f"{found}, which is neither bad nor good. List it under data.bad, good or leave_out.")
        raise InputError(
            f"{found}, so it is not 0/1. Say which values are bad with data.bad, or set data.task to regression."
        )
    is_known = (places >= len(named)) | (places == OTHER)
    return np.where(is_known, (places >= len(named)) & (places < len(named) + len(bad)), np.nan)


def read_labels(batch: pa.RecordBatch, data: Data) -> NDArray[np.float64]:
    """For work that needs every outcome."""
    if np.isnan(labels := read_outcomes(batch, data)).any():
        raise InputError(
            f"The target '{data.target}' is missing or infinite in some rows. "
            f"Leave them out, with `leave_out: [null]` or `where: {data.target} is not null`."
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
