"""Main-effects models by least squares, from Gram matrices that add up across partitions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparkml_axnn.examples.axes import Axis
from sparkml_axnn.whatif import Matrix

_PENALTIES = 10.0 ** np.arange(-2, 5)  # in rows
_CAUTION = 2  # Each degree of freedom counts double: plain cross-validation of this kind smooths too little.


@dataclass(frozen=True)
class Splines:
    """A design's columns are a constant, one for each point of each axis, and the output less `centre`."""

    axes: list[Axis]
    centre: float

    @property
    def _starts(self) -> NDArray[np.int64]:
        return np.cumsum([1, *map(len, self.axes)])

    def columns_of(self, feature: str) -> list[int]:
        place = [axis.feature for axis in self.axes].index(feature)
        return list(range(self._starts[place], self._starts[place + 1]))

    def design(self, matrix: Matrix, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        """A number is shared between the two points around it, and is flat beyond the ends."""
        design, rows = np.zeros((len(matrix), self._starts[-1] + 1)), np.arange(len(matrix))
        design[:, 0], design[:, -1] = 1, outputs - self.centre
        for axis, start in zip(self.axes, self._starts, strict=False):
            cells, size = axis.cells(matrix), len(axis.numbers)
            place, has_point = cells.astype(np.float64), cells < len(axis)
            if size:
                place[cells < size] = np.interp(matrix[cells < size, axis.columns[0]], axis.numbers, np.arange(size))
            lower = place.astype(np.int64)
            design[rows[has_point], start + lower[has_point]] = (1 + lower - place)[has_point]
            design[rows[place > lower], start + lower[place > lower] + 1] = (place - lower)[place > lower]
        return design

    def effects(self, gram: NDArray[np.float64], model: NDArray[np.float64]) -> pd.DataFrame:
        """Centred on the rows behind `gram`, at the points that they reach. `importance` is an effect's variance."""
        tables = []
        for axis, start in zip(self.axes, self._starts, strict=False):
            own = slice(start, start + len(axis))
            shares, mean = gram[0, own] / gram[0, 0], gram[0, own] @ model[own] / gram[0, 0]
            variance = max(0, model[own] @ gram[own, own] @ model[own] / gram[0, 0] - mean**2)
            tables.append(
                axis.table().assign(effect=model[own] - mean, share=shares, importance=variance)[shares > 1e-9]
            )
        return pd.concat(tables)


class Fit(NamedTuple):
    model: NDArray[np.float64]
    error: float  # the squared error to expect of other such rows


def fit(gram: NDArray[np.float64], prior: NDArray[np.float64], row_weight: float) -> Fit:
    """Ridge regression toward `prior`, as strong as generalised cross-validation says for rows of `row_weight`."""
    sizes, directions = np.linalg.eigh(gram[:-1, :-1])
    sizes, leans = sizes.clip(0), directions.T @ (gram[:-1, -1] - gram[:-1, :-1] @ prior)
    fits = []
    for penalty in _PENALTIES * row_weight:
        model = prior + directions @ (leans / (sizes + penalty))
        spare = max(1e-3, 1 - _CAUTION * np.sum(sizes / (sizes + penalty)) * row_weight / gram[0, 0])
        fits.append(Fit(model, max(0, squared_error(gram, model)) / spare**2))
    return min(fits, key=lambda own: own.error)


def squared_error(gram: NDArray[np.float64], model: NDArray[np.float64] | None) -> float:
    """Of the model, or with None of the mean."""
    if model is None:
        return float(gram[-1, -1] - gram[0, -1] ** 2 / (gram[0, 0] or 1))
    residual = np.append(-model, 1)
    return float(residual @ gram @ residual)
