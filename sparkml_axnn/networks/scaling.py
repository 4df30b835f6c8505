"""The curves that make one matrix column fit for a network. Each is centred, and 0 where the column is missing."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from sparkml_axnn.ridges.main_effects import Curve

FEWEST_ROWS, MOST_LEVELS = 10, 200  # A rarer level or state has no dummy, and scores as the average one.
_LIGHT_TAIL, _WIDEST_GAP = 4.0, 0.1  # in deviations, and as a share of the range
_KNOTS = np.linspace(-4.5, 4.5, 37)
_TIE, _GAPS_KEPT = 0.01, 4


def dummies(n_levels: int, codes: NDArray[np.int64], weights: NDArray[np.float64]) -> list[Curve]:
    counts, levels = np.bincount(codes, minlength=n_levels), np.arange(n_levels)
    shares = np.bincount(codes, weights, n_levels) / (weights.sum() or 1)
    commonest = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    common = [level for level in commonest if FEWEST_ROWS <= counts[level] < len(codes)]
    edges, has_dummy = levels[1:].astype(np.float32), np.isin(levels, common)
    return [Curve(edges, ((levels == level) - shares[level]) * has_dummy, np.zeros(n_levels), 0) for level in common]


def scaled(values: NDArray[np.float32], weights: NDArray[np.float64]) -> list[Curve]:
    """Increasing, and flat beyond the sample's range. A constant column gives none."""
    distinct, place = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return []
    mass, ends = np.bincount(place, weights) / weights.sum(), distinct[[0, -1]]
    if len(distinct) == 2:
        return [Curve.through(ends, np.array([0, 1]) - mass[1], 0)]
    mean, gaps = mass @ distinct, np.diff(distinct.astype(np.float64))
    spread = (mass @ (distinct - mean) ** 2) ** 0.5
    # A long tail, or a far cluster such as 9999, would squeeze the ordinary values into a point.
    if np.abs(ends - mean).max() <= _LIGHT_TAIL * spread and gaps.max() <= _WIDEST_GAP * gaps.sum():
        return [Curve.through(ends, (ends - mean) / spread, 0)]
    normal = ndtri(np.clip(np.cumsum(mass) - mass / 2, 1e-9, 1 - 1e-9))
    breaks = np.concatenate([np.flatnonzero(mass > _TIE), np.argsort(gaps)[-_GAPS_KEPT:]])
    wanted = [np.array([0, len(distinct)]), np.searchsorted(normal, _KNOTS), breaks - 1, breaks, breaks + 1]
    picks = np.unique(np.concatenate(wanted).clip(0, len(distinct) - 1))
    knots, scores = distinct[picks], normal[picks]
    return [Curve.through(knots, scores - mass @ np.interp(distinct, knots, scores), 0)]
