"""One term of the ridge decomposition, on a grid over the range that training saw."""

from math import prod

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.bundle.files import SCORECARD
from sparkml_axnn.diagnostics.decomposition import Decomposition
from sparkml_axnn.errors import InputError, suggestion
from sparkml_axnn.examples.carrying import carried_names
from sparkml_axnn.features.encoder import Input

_MOST_POINTS, _SLAB_ROWS = 5_000_000, 8192


def effect_curve(bundle: Bundle, term: str, grid: int) -> pd.DataFrame:
    """A row for each combination of the features' points. A null is missing, unless `special_FEATURE` names a value."""
    parts, encoder = Decomposition(bundle), bundle.encoder
    if term not in parts.names:
        raise InputError(f"The model has no term '{term}'.{suggestion(term, parts.names)} `effects` lists them.")
    if grid < 2:
        raise InputError(f"A grid needs at least 2 points; got {grid}.")
    place = parts.names.index(term)
    sources = [encoder.inputs[index] for index in parts.terms[place]]
    grid, is_binned = min(grid, _MOST_POINTS), SCORECARD in bundle.native_files
    axes = [_axis(source, parts.main.curve(source.columns[0]).edges, grid, is_binned=is_binned) for source in sources]
    if (n_points := prod(map(len, axes))) > _MOST_POINTS:
        raise InputError(f"That grid has {n_points:,} points, and the limit is {_MOST_POINTS:,}. Lower `grid`.")

    picks, effect = np.indices(list(map(len, axes))).reshape(len(axes), -1), np.empty(n_points)
    encoded = [_encoded(bundle, source, axis) for source, axis in zip(sources, axes, strict=True)]
    for first in range(0, n_points, _SLAB_ROWS):
        slab = picks[:, first : first + _SLAB_ROWS]
        matrix = np.zeros((slab.shape[1], len(encoder.column_names)), np.float32)  # The term reads no other column.
        for source, columns, own in zip(sources, encoded, slab, strict=True):
            matrix[:, source.columns] = columns[own]
        effect[first : first + _SLAB_ROWS] = parts.values(matrix)[place]
    table = pd.concat([axis.iloc[own].reset_index(drop=True) for axis, own in zip(axes, picks, strict=True)], axis=1)
    return table.set_axis(carried_names(list(table.columns), ["effect"]), axis=1).assign(effect=effect)


def _axis(source: Input, edges: NDArray[np.float32], grid: int, *, is_binned: bool) -> pd.DataFrame:
    """The feature's points, then missing, then its special values."""
    if source.kind == "categorical":
        return pd.DataFrame({source.name: [*source.levels, None]})
    if len(edges) > 1 and not is_binned:
        points = np.unique(np.interp(np.linspace(0, len(edges) - 1, grid), np.arange(len(edges)), edges))
    else:  # A point in each bin.
        points = np.append(np.nextafter(edges[:1], np.float32(-np.inf)), edges)
    specials = source.flags or []
    axis = pd.DataFrame({source.name: np.append(points.astype(np.float32), [np.nan] * (1 + len(specials)))})
    return axis.assign(**{f"special_{source.name}": [None] * (len(points) + 1) + specials}) if specials else axis


def _encoded(bundle: Bundle, source: Input, axis: pd.DataFrame) -> NDArray[np.float32]:
    columns = {name: pa.nulls(len(axis), pa.string()) for name in bundle.encoder.names}
    columns[source.name] = pa.array(axis.astype("string").bfill(axis=1).iloc[:, 0], pa.string())
    return np.asarray(bundle.encoder.encode(pa.record_batch(columns)).matrix[:, source.columns])
