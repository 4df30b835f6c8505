"""The inputs of a network: scaled numbers, and centred dummies for levels and for missing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.networks.scaling import FEWEST_ROWS, dummies, scaled
from sparkml_axnn.ridges.main_effects import ZERO, Curve, MainEffects

_SLAB_ROWS = 1024


@dataclass(frozen=True)
class Design:
    """By input: its curve, the matrix column that it reads, and its feature. A column's curves share their edges."""

    curves: list[Curve]
    column: NDArray[np.int32]
    feature: NDArray[np.int32]
    is_number: NDArray[np.bool_]
    variance: NDArray[np.float64]
    # Pairs of inputs: missing, and a special value's flag. A special value leaves its column missing, so its flag
    # is taken off that dummy. Otherwise the two would share its effect, and a true null would inherit half.
    special_flags: list[tuple[int, int]]
    n_columns: int

    @cached_property
    def table(self) -> MainEffects:
        return MainEffects.of(0, self.curves)

    @cached_property
    def membership(self) -> NDArray[np.float32]:
        """(features that have an input, inputs): 1 where the input is the feature's."""
        return np.asarray(np.unique(self.feature)[:, None] == self.feature, np.float32)

    def inputs(self, matrix: NDArray[np.float32]) -> NDArray[np.float32]:
        values, each = (
            np.empty((len(matrix), len(self.curves)), np.float32),
            np.arange(len(self.curves), dtype=np.int32),
        )
        for row in range(0, len(matrix), _SLAB_ROWS):
            values[row : row + _SLAB_ROWS] = self.table.grouped(matrix[row : row + _SLAB_ROWS], each, self.column).T
        for missing, flag in self.special_flags:
            values[:, missing] -= values[:, flag]
        return values

    def on_curves(self, weights: NDArray[np.floating]) -> NDArray[np.floating]:
        """From weights on the inputs, along the first axis, to weights on the curves that give the same sums."""
        weights = weights.copy()
        for missing, flag in self.special_flags:
            weights[flag] -= weights[missing]
        return weights

    def combined(self, column: int, weights: NDArray[np.floating]) -> Curve:
        """The weighted sum of one matrix column's inputs."""
        weights = self.on_curves(weights)
        own = [(float(weights[index]), self.curves[index]) for index in np.flatnonzero(self.column == column)]
        if not own:
            return ZERO
        level, slope, missing = (
            np.sum([weight * getattr(curve, name) for weight, curve in own], axis=0)
            for name in ("level", "slope", "missing")
        )
        return Curve(own[0][1].edges, level, slope, missing)


def fit_design(
    matrix: NDArray[np.float32], weights: NDArray[np.float64], n_levels: Sequence[int], feature_of: Sequence[int]
) -> Design:
    """From a sample. `n_levels` is 0 for a column of numbers. A feature's later columns are special values' flags."""
    inputs: list[tuple[Curve, int, bool]] = []
    missing_input, features = {}, np.asarray(feature_of, np.int32)
    for column, values in enumerate(matrix.T):
        present = ~np.isnan(values)
        if n_levels[column]:
            curves = dummies(n_levels[column], values[present].astype(np.int64), weights[present])
        else:
            curves = scaled(values[present], weights[present])
        is_number = not n_levels[column] and len(np.unique(values[present])) > 2
        inputs += [(curve, column, is_number) for curve in curves]
        is_special = matrix[:, np.flatnonzero(features == features[column])[1:]].any(axis=1)
        if FEWEST_ROWS <= np.count_nonzero(~present & ~is_special) < len(values):
            edges = curves[0].edges if curves else np.empty(0, np.float32)
            share, flat = np.average(~present, weights=weights), np.zeros(len(edges) + 1)
            missing_input[features[column]] = column, len(inputs)
            inputs.append((Curve(edges, flat - share, flat, 1 - share), column, False))
    columns = np.array([column for _, column, _ in inputs], np.int32)
    return Design(
        curves=[curve for curve, *_ in inputs],
        column=columns,
        feature=features[columns],
        is_number=np.array([is_number for *_, is_number in inputs], np.bool_),
        variance=np.array([np.average(curve(matrix[:, column]) ** 2, weights=weights) for curve, column, _ in inputs]),
        special_flags=[
            (missing, int(flag))
            for feature, (column, missing) in missing_input.items()
            for flag in np.flatnonzero((features[columns] == feature) & (columns != column))
        ],
        n_columns=matrix.shape[1],
    )
