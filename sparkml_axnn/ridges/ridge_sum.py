"""Main effects plus ridge functions: margin = main(x) + the sum over k of g_k(t_k), with t_k additive in x."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.jit import inlined, kernel
from sparkml_axnn.predictor import Arrays, nested, within
from sparkml_axnn.ridges.main_effects import ZERO, Curve, MainEffects

GRID = 4096
_ARRAYS, _CURVES = ("column", "ridge", "shapes", "means"), ("main", "parts", "additive")
Ridge = tuple[Mapping[int, Curve], Callable[[NDArray[np.float64]], NDArray[np.float64]]]  # parts by column, and g


@dataclass(frozen=True, eq=False)
class RidgeSum:
    """A *part* is one column's share of one t_k, scaled so that t_k runs from 0 to GRID - 1 and no part is negative.

    g_k is `shapes[k]` joined by straight lines. That table is the model, not an approximation of it.
    """

    main: MainEffects
    parts: MainEffects
    column: NDArray[np.int32]  # by part
    ridge: NDArray[np.int32]  # by part, ascending
    shapes: NDArray[np.float64]  # (ridge, GRID + 1), the last value repeated
    # For the decomposition alone: each ridge's mean, and by part the main effect that the ridge holds.
    means: NDArray[np.float64]
    additive: MainEffects

    @classmethod
    def of(cls, main: MainEffects, ridges: Sequence[Ridge]) -> "RidgeSum":
        curves, shapes = [], []
        for parts, shape in ridges:
            lows, highs = np.transpose([curve.bounds() for curve in parts.values()])
            step = (highs - lows).sum() / (GRID - 1) or 1.0
            curves += [
                Curve(curve.edges, (curve.level - low) / step, curve.slope / step, (curve.missing - low) / step)
                for curve, low in zip(parts.values(), lows, strict=True)
            ]
            shapes.append(shape(lows.sum() + step * np.minimum(np.arange(GRID + 1), GRID - 1)))
        column, ridge = np.transpose([(column, index) for index, (parts, _) in enumerate(ridges) for column in parts])
        nothing = MainEffects.of(0, [ZERO] * len(curves))
        return cls(
            main,
            MainEffects.of(0, curves),
            column.astype(np.int32),
            ridge.astype(np.int32),
            np.array(shapes),
            np.zeros(len(shapes)),
            nothing,
        )

    def seats(self, player_of: NDArray[np.int32]) -> tuple[NDArray[np.int32], list[tuple[slice, NDArray[np.int32]]]]:
        """A seat is one player's share of one ridge. Returns each part's seat, and each ridge's seats and players."""
        (ridge, player), seat_of = np.unique([self.ridge, player_of[self.column]], axis=1, return_inverse=True)
        spans = [slice(*np.searchsorted(ridge, [index, index + 1])) for index in range(len(self.shapes))]
        return seat_of.ravel().astype(np.int32), [(own, player[own].copy()) for own in spans]

    def grouped_parts(self, matrix: NDArray[np.float32], group_of: NDArray[np.int32]) -> NDArray[np.float64]:
        return self.parts.grouped(matrix, group_of, self.column)

    def grouped_ridges(self, matrix: NDArray[np.float32], group_of: NDArray[np.int32]) -> NDArray[np.float64]:
        """(groups, rows): the sum of each group of ridges."""
        sums = np.zeros((group_of.max() + 1, len(matrix)))
        _add_ridges(self.shapes, self.grouped_parts(matrix, self.ridge), group_of, sums)
        return sums

    def predict(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        return np.asarray(
            self.main.predict(matrix) + self.grouped_ridges(matrix, np.zeros(len(self.shapes), np.int32))[0]
        )

    def to_arrays(self) -> Arrays:
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        for name in _CURVES:
            arrays |= nested(name, getattr(self, name).to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "RidgeSum":
        fields: dict[str, Any] = {name: arrays[name] for name in _ARRAYS}
        fields |= {name: MainEffects.from_arrays(within(name, arrays)) for name in _CURVES}
        return cls(**fields)


@inlined
def interpolate(table: NDArray[np.float64], start: int, last: int, position: float) -> float:
    """`table[start + position]`, by a straight line from an index of at most `last` to the next."""
    index = min(max(int(position), 0), last)
    low = table[np.uint64(start + index)]
    return float(low + (position - index) * (table[np.uint64(start + index + 1)] - low))


@kernel
def _add_ridges(
    shapes: NDArray[np.float64], positions: NDArray[np.float64], group_of: NDArray[np.int32], sums: NDArray[np.float64]
) -> None:
    for ridge in range(len(shapes)):
        shape, position, total = shapes[ridge], positions[ridge], sums[group_of[ridge]]
        for row in range(len(position)):
            total[row] += interpolate(shape, 0, len(shape) - 2, position[row])
