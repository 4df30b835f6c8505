"""The terms that each matrix column gives the regression.

A row sets one *slot* of each column: its bin, its level, its standardised value or "missing". Coefficients map
linearly to the slots' values, so the passes over the data never meet the coefficients' dense coding. Every term is
centred, so that a missing value or level that training never saw scores as the average loan does.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.features.bins import bin_edges
from sparkml_axnn.ridges.main_effects import Curve

_INFINITE = 1e36  # Beyond this, a value was an infinity before it was encoded.


@dataclass(frozen=True)
class Term:
    """`basis` has a piece for each slot, but for a linear term, whose three pieces share one. Missing comes last."""

    basis: Curve
    coding: NDArray[np.float64]  # (slots, coefficients)

    @property
    def is_linear(self) -> bool:
        return bool(self.basis.slope.any())

    def curve(self, coefficients: NDArray[np.float64]) -> Curve:
        *slots, missing = self.coding @ coefficients
        return Curve(self.basis.edges, self.basis.level * slots, self.basis.slope * slots, missing)


def _with_missing(coding: NDArray[np.float64]) -> NDArray[np.float64]:
    full = np.pad(coding, (0, 1))
    full[-1, -1] = 1
    return full


def _stepwise(
    edges: NDArray[np.float32], coding: NDArray[np.float64], values: NDArray[np.float32], weights: NDArray[np.float64]
) -> Term:
    size = len(edges) + 1
    mass = np.bincount(np.searchsorted(edges, values, side="right"), weights, size)
    centred = coding - mass @ coding / (mass.sum() or 1)
    return Term(Curve(edges, np.ones(size), np.zeros(size), 1), _with_missing(centred))


def category_term(n_levels: int, codes: NDArray[np.float32], weights: NDArray[np.float64]) -> Term:
    size = max(1, n_levels)
    return _stepwise(np.arange(1, size, dtype=np.float32), np.eye(size), codes, weights)


def binned_term(max_bins: int, values: NDArray[np.float32], weights: NDArray[np.float64]) -> Term:
    """A coefficient is the step from one bin to the next: the penalty joins neighbours, and a sign keeps order."""
    edges = bin_edges(values, weights, max_bins)
    return _stepwise(edges, np.tri(len(edges) + 1, len(edges), -1), values, weights)


def linear_term(clip: float, values: NDArray[np.float32], weights: NDArray[np.float64]) -> Term:
    """The value, held within its `clip` quantiles and standardised. Where those meet, it is held within its range."""
    finite = np.abs(values) < _INFINITE
    if len(np.unique(values[finite])) < 2:
        return binned_term(3, values, weights)
    low, high = np.quantile(values[finite], [clip, 1 - clip], weights=weights[finite], method="inverted_cdf")
    if low == high:
        low, high = values[finite].min(), values[finite].max()
    held = np.clip(values, low, high).astype(np.float64)
    mean = np.average(held, weights=weights)
    spread = np.average((held - mean) ** 2, weights=weights) ** 0.5
    level, slope = (np.array([low, 0, high], np.float64) - mean) / spread, np.array([0, 1 / spread, 0])
    return Term(Curve(np.array([low, high], np.float32), level, slope, 1), np.eye(2))


def flag_term() -> Term:
    """What a special value adds to the effect of missing."""
    return _stepwise(np.ones(1, np.float32), np.tri(2, 1, -1), np.zeros(1, np.float32), np.ones(1))
