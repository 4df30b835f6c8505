"""What every form of predictor offers. Matrices are (rows, columns) float32, with NaN for missing."""

from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[np.generic]]


class Reference(NamedTuple):
    """The rows that a loan is compared with, encoded, and their positive weights."""

    matrix: NDArray[np.float32]
    weights: NDArray[np.float64]


class Predictor(Protocol):
    def predict(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        """Each row's margin."""

    def to_arrays(self) -> Arrays: ...

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self: ...


class Explainer(Protocol):
    base_value: float
    noise: float  # Contributions closer than this may differ by rounding alone.

    def contributions(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        """(rows, players) Shapley values. A row's sum plus `base_value` is its margin."""
