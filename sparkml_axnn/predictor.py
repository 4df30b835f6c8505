"""What every form of predictor offers. Matrices are (rows, columns) float32, with NaN for missing."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[np.generic]]


def digest(description: Any, arrays: Iterable[NDArray[Any]]) -> str:
    state = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for array in arrays:
        state.update(f"{array.dtype.str}{array.shape}".encode())
        state.update(array.tobytes())
    return state.hexdigest()[:16]


def nested(name: str, arrays: Arrays) -> Arrays:
    return {f"{name}.{key}": array for key, array in arrays.items()}


def within(name: str, arrays: Arrays) -> Arrays:
    """The arrays that were `nested` under `name`."""
    return {key.removeprefix(f"{name}."): array for key, array in arrays.items() if key.startswith(f"{name}.")}


class Reference(NamedTuple):
    """The rows that a loan is compared with, encoded, and their positive weights."""

    matrix: NDArray[np.float32]
    weights: NDArray[np.float64]


class Predictor(Protocol):
    """A binary model's margin is log-odds, unless its attribute `is_probability` is true."""

    def predict(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        """Each row's margin."""

    def to_arrays(self) -> Arrays: ...

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self: ...


class Ranking(NamedTuple):
    """How reasons are picked: the `top` largest of `sign` times the contributions, and then an inquiries player."""

    sign: int
    top: int
    is_inquiries: NDArray[np.bool_]


class Explainer(Protocol):
    """One that takes milliseconds a loan says so with the attribute `is_slow`, and jobs then give it a sample."""

    base_value: float
    noise: float  # Contributions closer than this may differ by rounding alone.

    def contributions(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        """(rows, players) Shapley values. A row's sum plus `base_value` is its margin."""


@runtime_checkable
class Sampler(Protocol):
    """An explainer whose values may be estimates."""

    base_value: float
    noise: float

    def estimates(
        self, matrix: NDArray[np.float32], ranking: Ranking
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """(rows, players) Shapley values that add up as exact ones do, and their standard errors."""
