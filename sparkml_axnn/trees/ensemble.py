"""A sum of trees."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.errors import InputError
from sparkml_axnn.predictor import Arrays
from sparkml_axnn.trees.nodes import LEAF, Nodes, Tiles, aligned_zeros, to_tiles
from sparkml_axnn.trees.prediction import Steps, add_by_masks, add_by_steps, steps_of
from sparkml_axnn.trees.simd import TILE

MAX_NODES = 10_000_000
_MASKS_PAY_BELOW = 100  # nodes for each level of a tree; past that, few rows share a node
_PROBABILITY_DIGITS = 12


def check_size(n_nodes: int) -> None:
    if n_nodes > MAX_NODES:
        raise InputError(
            f"The model would have about {n_nodes:,} nodes, and the limit is {MAX_NODES:,}. "
            "Use fewer or shallower trees, or larger leaves."
        )


@dataclass(frozen=True, eq=False)
class TreeEnsemble:
    """margin = intercept + the leaf values, summed in order and in their own precision, + offset.

    XGBoost's values are float32, so that its margins come out bit for bit. A classifying forest's
    margin `is_probability`, where a booster's is log-odds.
    """

    nodes: Nodes
    n_columns: int
    intercept: float
    offset: float = 0.0
    is_probability: bool = False

    def __post_init__(self) -> None:
        check_size(len(self.nodes.column))

    @property
    def roots(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.nodes.depth == 0)

    @cached_property
    def max_depth(self) -> int:
        return int(self.nodes.depth.max(initial=0))

    @property
    def reach(self) -> NDArray[np.float64]:
        """By node: its share of its tree's training cover."""
        nodes, reach = self.nodes, self.nodes.share.copy()
        for depth in range(2, self.max_depth + 1):
            level = nodes.depth == depth
            reach[level] *= reach[nodes.parent[level]]
        return reach

    @property
    def cover_mean(self) -> float:
        return float(np.sum(self.reach * self.nodes.value)) + self.intercept + self.offset

    def centred_nodes(self) -> Nodes:
        """With each tree's leaves about zero, which moves no contribution, and keeps a large mean from swamping them.

        XGBoost's float32 leaves already lie about its intercept, and subtracting would round them.
        """
        nodes, roots = self.nodes, self.roots
        if nodes.value.dtype == np.float32:
            return nodes
        leaves = np.where(nodes.column == LEAF, nodes.value, np.nan)
        middles = (np.fmin.reduceat(leaves, roots) + np.fmax.reduceat(leaves, roots)) / 2
        return nodes._replace(value=np.nan_to_num(leaves - np.repeat(middles, nodes.end[roots] - roots)))

    def negated(self) -> "TreeEnsemble":
        """The model of the other outcome."""
        nodes = self.nodes._replace(value=-self.nodes.value)
        return replace(
            self, nodes=nodes, intercept=-self.intercept, offset=(1 if self.is_probability else 0) - self.offset
        )

    def tiles(self, matrix: NDArray[np.float32]) -> Tiles:
        if matrix.shape[1] != self.n_columns:  # The kernels check no bounds.
            raise ValueError(f"The trees read {self.n_columns} columns, but the matrix has {matrix.shape[1]}.")
        return to_tiles(matrix)

    @cached_property
    def steps(self) -> Steps:
        return steps_of(self.nodes)

    @cached_property
    def _is_bushy(self) -> bool:
        levels = int(np.maximum.reduceat(self.nodes.depth, self.roots).sum())
        return len(self.nodes.column) > _MASKS_PAY_BELOW * levels

    def predict(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        """The margin of each row of a (rows, columns) matrix, in which NaN means missing."""
        tiles = self.tiles(matrix)
        sums = aligned_zeros((len(tiles.values) * TILE,), self.nodes.value.dtype)
        sums[:] = self.intercept
        if self._is_bushy:
            add_by_steps(self.nodes, self.steps, tiles, sums)
        else:
            add_by_masks(self.nodes, self.max_depth, tiles, sums)
        return self.rounded(sums[: len(matrix)].astype(np.float64) + self.offset)

    def rounded(self, margin: NDArray[np.float64]) -> NDArray[np.float64]:
        """30 votes of 100 must give 0.3 exactly, or a loan on the cutoff would be declined."""
        return np.round(margin, _PROBABILITY_DIGITS) + 0.0 if self.is_probability else margin

    def to_arrays(self) -> Arrays:
        scalars = {
            "n_columns": np.int64(self.n_columns),
            "intercept": float(self.intercept),
            "offset": float(self.offset),
        } | ({"is_probability": True} if self.is_probability else {})
        return self.nodes._asdict() | {name: np.asarray(value) for name, value in scalars.items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "TreeEnsemble":
        nodes = Nodes._make(arrays[name] for name in Nodes._fields)
        intercept, offset = float(arrays["intercept"]), float(arrays["offset"])
        return cls(nodes, int(arrays["n_columns"]), intercept, offset, "is_probability" in arrays)
