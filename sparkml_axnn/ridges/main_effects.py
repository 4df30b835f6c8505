"""An additive predictor: one piecewise linear function of each matrix column."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.features.bins import find_pieces
from sparkml_axnn.jit import kernel
from sparkml_axnn.predictor import Arrays, Reference


class Curve(NamedTuple):
    """`level[piece] + slope[piece] * x`, where the piece is the number of edges that are <= x."""

    edges: NDArray[np.float32]
    level: NDArray[np.float64]
    slope: NDArray[np.float64]
    missing: float

    @classmethod
    def through(cls, knots: NDArray[np.float32], values: NDArray[np.float64], missing: float) -> "Curve":
        """Straight lines between points, and flat beyond them."""
        slope = np.pad(np.diff(values) / np.diff(knots.astype(np.float64)), 1)
        return cls(knots, np.append(values[0], values - slope[1:] * knots), slope, missing)

    def __call__(self, values: NDArray[np.float32]) -> NDArray[np.float64]:
        return MainEffects.of(0, [self]).predict(values[:, None])

    def bounds(self) -> tuple[float, float]:
        """The least and greatest value, of a curve that is flat at both ends and has no jump on a slope."""
        values = self(np.append(self.edges, np.array([np.finfo(np.float32).min, np.nan], np.float32)))
        return float(values.min()), float(values.max())


ZERO = Curve(np.empty(0, np.float32), np.zeros(1), np.zeros(1), 0)


@dataclass(frozen=True, eq=False)
class MainEffects:
    """All columns' curves, end to end. Column j has the pieces `start[j]:start[j + 1]`."""

    intercept: NDArray[np.float64]  # of no dimensions
    start: NDArray[np.int64]
    lower: NDArray[np.float32]  # each piece's closed lower end; -inf for a column's first
    level: NDArray[np.float64]
    slope: NDArray[np.float64]
    missing: NDArray[np.float64]  # by column

    @classmethod
    def of(cls, intercept: float, curves: Sequence[Curve]) -> "MainEffects":
        return cls(
            np.array(intercept, np.float64),
            np.cumsum([0, *(len(curve.level) for curve in curves)], dtype=np.int64),
            np.concatenate([np.append(-np.inf, curve.edges) for curve in curves], dtype=np.float32),
            np.concatenate([curve.level for curve in curves]),
            np.concatenate([curve.slope for curve in curves]),
            np.array([curve.missing for curve in curves], np.float64),
        )

    def curve(self, column: int) -> Curve:
        pieces = slice(self.start[column], self.start[column + 1])
        return Curve(self.lower[pieces][1:], self.level[pieces], self.slope[pieces], float(self.missing[column]))

    def grouped(
        self, matrix: NDArray[np.float32], group_of: NDArray[np.int32], read: NDArray[np.int32] | None = None
    ) -> NDArray[np.float64]:
        """(groups, rows): the sum of each group of curves. Curve j reads column `read[j]`, by default j."""
        read = np.arange(len(self.missing), dtype=np.int32) if read is None else read
        if read.max() >= matrix.shape[1]:  # The kernel checks no bounds.
            raise ValueError(f"The model reads {read.max() + 1} columns, but the matrix has {matrix.shape[1]}.")
        sums = np.zeros((group_of.max() + 1, len(matrix)))
        _add_effects(
            self.start, self.lower, self.level, self.slope, self.missing, by_column(matrix), read, group_of, sums
        )
        return sums

    def predict(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        return np.asarray(self.intercept + self.grouped(matrix, np.zeros(len(self.missing), np.int32))[0])

    def to_arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "MainEffects":
        return cls(**arrays)  # type: ignore[arg-type]


class MainEffectsExplainer:
    """With no interactions, a player's Shapley value is its effect less the reference's mean effect."""

    def __init__(self, model: MainEffects, player_of: NDArray[np.int32], reference: Reference) -> None:
        self._model, self._player_of = model, player_of
        effects = model.grouped(reference.matrix, player_of)
        self._means = np.average(effects, axis=1, weights=reference.weights)
        self.base_value = float(model.intercept + self._means.sum())
        self.noise = float(1e-12 * max(1, np.abs(effects).max()))

    def contributions(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        return np.asarray(self._model.grouped(matrix, self._player_of) - self._means[:, None]).T


def by_column(matrix: NDArray[np.float32]) -> NDArray[np.float32]:
    """(columns, rows), in the one layout that the kernels are compiled for."""
    return np.require(matrix.T, requirements=["C", "W"])


@kernel
def _add_effects(
    start: NDArray[np.int64],
    lower: NDArray[np.float32],
    level: NDArray[np.float64],
    slope: NDArray[np.float64],
    missing: NDArray[np.float64],
    columns: NDArray[np.float32],
    read: NDArray[np.int32],
    group_of: NDArray[np.int32],
    sums: NDArray[np.float64],
) -> None:
    pieces = np.empty(columns.shape[1], np.int32)
    for column in range(len(read)):
        values, total = columns[read[column]], sums[group_of[column]]
        find_pieces(lower, start[column], start[column + 1], values, pieces)
        for row in range(len(values)):
            piece = np.uint32(pieces[row])
            total[row] += missing[column] if np.isnan(values[row]) else level[piece] + slope[piece] * values[row]
