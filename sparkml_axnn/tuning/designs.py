"""Designs whose points are all fixed before any trial runs."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.stats import qmc

from sparkml_axnn.config.space import Space

_MAXIMIN_POINTS = 100_000  # drawn in all, over the designs that maximin chooses among


def design(method: str, space: Space, size: int, seed: int, *, maximin: bool = False) -> NDArray[np.float64]:
    """(trial, dimension), in the unit cube."""
    random, width = np.random.default_rng(seed), len(space.dimensions)
    if method == "grid":
        return np.array(space.grid())
    if method == "random":
        return random.random((size, width))
    if method == "sobol":
        with warnings.catch_warnings(action="ignore"):  # Any prefix is well spread, if best at a power of two.
            return np.asarray(qmc.Sobol(width, seed=random).random(size))
    cubes = qmc.LatinHypercube(width, seed=random)
    count = min(2000, max(10, _MAXIMIN_POINTS // size)) if maximin else 1
    return np.asarray(max((cubes.random(size) for _ in range(count)), key=_least_distance))


def _least_distance(points: NDArray[np.float64]) -> float:
    return float(KDTree(points).query(points, 2)[0][:, 1].min())
