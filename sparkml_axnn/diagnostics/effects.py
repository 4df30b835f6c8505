"""The terms of the ridge decomposition over rows: their importance, and each row's values."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.diagnostics.decomposition import Decomposition
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError
from sparkml_axnn.reasons.no_score import SCORABLE
from sparkml_axnn.scoring.frames import carried_columns
from sparkml_axnn.training.outcomes import read_labels, read_weights


@dataclass(frozen=True)
class _Spread:
    weight: float
    mean: NDArray[np.float64]
    variance: NDArray[np.float64]

    def __add__(self, other: "_Spread") -> "_Spread":
        weight = self.weight + other.weight
        theirs, gap = other.weight / (weight or 1), other.mean - self.mean
        variance = (1 - theirs) * (self.variance + theirs * gap**2) + theirs * other.variance
        return _Spread(weight, self.mean + theirs * gap, variance)


def effects(rows: Rows, bundle: Bundle) -> pd.DataFrame:
    """Importance is a term's variance over the response's, or for a binary task over the margin's."""
    parts, data = Decomposition(bundle), bundle.config.data
    needed = [*bundle.inputs, *filter(None, [data.weight, data.task == "regression" and data.target])]
    spread = rows.select(map(str, needed)).fold(partial(_spread, parts))
    if spread is None or not spread.weight:
        raise InputError("The data has no rows that can be scored.")
    *variances, total = spread.variance
    table = pd.DataFrame(
        {"term": parts.names, "order": list(map(len, parts.terms)), "importance": np.divide(variances, total or np.nan)}
    )
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _spread(parts: Decomposition, batch: pa.RecordBatch) -> _Spread:
    data, batch = parts.bundle.config.data, parts.bundle.rules.scorable(batch)
    values, weights = parts.values(parts.bundle.encoder.encode(batch).matrix), read_weights(batch, data)
    values = np.vstack([values, read_labels(batch, data) if data.task == "regression" else values.sum(axis=0)])
    shares = weights / (weights.sum() or 1)
    mean = values @ shares
    return _Spread(float(weights.sum()), mean, (values - mean[:, None]) ** 2 @ shares)


def effect_values(rows: Rows, bundle: Bundle) -> Rows:
    """Each row's ids, then `intercept` and one `effect_TERM` column for each term; null where it has no score."""
    parts = Decomposition(bundle)
    schema = pa.schema(dict.fromkeys(["intercept", *(f"effect_{name}" for name in parts.names)], pa.float64()))
    return rows.map(partial(_values, parts, schema), schema, bundle.inputs, carried_columns(rows, bundle, schema))


def _values(parts: Decomposition, schema: pa.Schema, batch: pa.RecordBatch) -> pa.RecordBatch:
    scored = parts.bundle.rules.first_met(batch) == SCORABLE
    values = np.full((len(schema), len(batch)), parts.intercept)
    values[1:, scored] = parts.values(parts.bundle.encoder.encode(batch.filter(scored)).matrix)
    return pa.record_batch([pa.array(column, mask=~scored) for column in values], schema=schema)
