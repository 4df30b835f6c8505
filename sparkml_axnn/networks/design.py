"""The inputs of a network: scaled numbers, and centred dummies for levels and for missing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from sparkml_axnn.ridges.main_effects import ZERO, Curve, MainEffects

_LIGHT_TAIL = 4.0  # deviations; a column that reaches further is replaced by its normal scores
_SLAB_ROWS = 1024
_KNOTS = np.linspace(-3, 3, 25)
_FEWEST_ROWS, _MOST_LEVELS = 10, 200  # A rarer level has no dummy, and scores as the average one.


@dataclass(frozen=True)
class Design:
    """By input: its curve, the matrix column that it reads, and its feature.

    Numbers come first. A column's curves share their edges.
    """

    curves: list[Curve]
    column: NDArray[np.int32]
    feature: NDArray[np.int32]
    is_number: NDArray[np.bool_]
    n_columns: int

    @cached_property
    def table(self) -> MainEffects:
        return MainEffects.of(0, self.curves)

    def inputs(self, matrix: NDArray[np.float32]) -> NDArray[np.float32]:
        values, each = (
            np.empty((len(matrix), len(self.curves)), np.float32),
            np.arange(len(self.curves), dtype=np.int32),
        )
        for row in range(0, len(matrix), _SLAB_ROWS):
            values[row : row + _SLAB_ROWS] = self.table.grouped(matrix[row : row + _SLAB_ROWS], each, self.column).T
        return values

    def combined(self, column: int, weights: NDArray[np.floating]) -> Curve:
        """The weighted sum of one matrix column's inputs."""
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
    """From a sample. `n_levels` is 0 for a column of numbers."""
    inputs = []
    for column, values in enumerate(matrix.T):
        present = ~np.isnan(values)
        if n_levels[column]:
            curves = _dummies(n_levels[column], values[present].astype(np.int64), weights[present])
        else:
            curves = _scaled(values[present], weights[present])
        inputs += [(curve, column, not n_levels[column] and len(np.unique(values[present])) > 2) for curve in curves]
        if 0 < present.sum() < len(values):
            edges = curves[0].edges if curves else np.empty(0, np.float32)
            share, flat = np.average(~present, weights=weights), np.zeros(len(edges) + 1)
            inputs.append((Curve(edges, flat - share, flat, 1 - share), column, False))
    inputs.sort(key=lambda entry: not entry[2])
    columns = np.array([column for _, column, _ in inputs], np.int32)
    is_number = np.array([is_number for *_, is_number in inputs], np.bool_)
    return Design(
        [curve for curve, *_ in inputs], columns, np.asarray(feature_of, np.int32)[columns], is_number, matrix.shape[1]
    )


def _dummies(n_levels: int, codes: NDArray[np.int64], weights: NDArray[np.float64]) -> list[Curve]:
    counts, shares = (
        np.bincount(codes, minlength=n_levels),
        np.bincount(codes, weights, n_levels) / (weights.sum() or 1),
    )
    common = [
        level
        for level in np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
        if _FEWEST_ROWS <= counts[level] < len(codes)
    ]
    edges, has_dummy = np.arange(1, n_levels, dtype=np.float32), np.isin(np.arange(n_levels), common)
    return [
        Curve(edges, ((np.arange(n_levels) == level) - shares[level]) * has_dummy, np.zeros(n_levels), 0)
        for level in common
    ]


def _scaled(values: NDArray[np.float32], weights: NDArray[np.float64]) -> list[Curve]:
    """Increasing, flat beyond the sample's range, and 0 when missing. A constant column gives no input."""
    distinct, place = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return []
    mass = np.bincount(place, weights) / weights.sum()
    if len(distinct) == 2:
        return [Curve.through(distinct, np.array([0, 1]) - mass[1], 0)]
    knots, scores = distinct[[0, -1]], distinct[[0, -1]].astype(np.float64)
    mean = mass @ distinct
    if np.abs(scores - mean).max() > _LIGHT_TAIL * (mass @ (distinct - mean) ** 2) ** 0.5:
        normal = ndtri(np.clip(np.cumsum(mass) - mass / 2, 1e-12, 1 - 1e-12))
        picks = np.unique(np.minimum(np.searchsorted(normal, _KNOTS), len(distinct) - 1))
        picks = picks if len(picks) > 1 else np.array([0, len(distinct) - 1])
        knots, scores = distinct[picks], normal[picks]
    scaled = np.interp(distinct, knots, scores)
    centre = mass @ scaled
    return [Curve.through(knots, (scores - centre) / (mass @ (scaled - centre) ** 2) ** 0.5, 0)]
