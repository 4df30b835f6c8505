"""A sum of trees, and its prediction kernel."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.jit import hot_kernel
from sparkml_axnn.predictor import Arrays
from sparkml_axnn.trees.nodes import LEAF, NO_ROWS, Nodes, Tiles, aligned_zeros, split_rows, to_tiles
from sparkml_axnn.trees.simd import TILE, add_where

_BLOCK = 8  # tiles that walk a tree together


@dataclass(frozen=True, eq=False)
class TreeEnsemble:
    """margin = intercept + the leaf values, summed in float32 and in order as XGBoost does, + offset."""

    nodes: Nodes
    n_columns: int
    intercept: float
    offset: float = 0.0

    @property
    def roots(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.nodes.depth == 0)

    @cached_property
    def max_depth(self) -> int:
        return int(self.nodes.depth.max(initial=0))

    def negated(self) -> "TreeEnsemble":
        nodes = self.nodes._replace(value=-self.nodes.value)
        return replace(self, nodes=nodes, intercept=-self.intercept, offset=-self.offset)

    def tiles(self, matrix: NDArray[np.float32]) -> Tiles:
        if matrix.shape[1] != self.n_columns:  # The kernels check no bounds.
            raise ValueError(f"The trees read {self.n_columns} columns, but the matrix has {matrix.shape[1]}.")
        return to_tiles(matrix)

    def predict(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        """The margin of each row of a (rows, columns) matrix, in which NaN means missing."""
        tiles = self.tiles(matrix)
        sums = aligned_zeros((len(tiles.values) * TILE,), np.float32)
        sums[:] = self.intercept
        reach = np.empty((self.max_depth + 2, _BLOCK), np.uint64)
        _add_leaves(self.nodes, tiles, reach, np.empty(_BLOCK, np.uint64), sums)
        return sums[: len(matrix)].astype(np.float64) + self.offset

    def to_arrays(self) -> Arrays:
        scalars = {
            "n_columns": np.int64(self.n_columns),
            "intercept": float(self.intercept),
            "offset": float(self.offset),
        }
        return self.nodes._asdict() | {name: np.asarray(value) for name, value in scalars.items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "TreeEnsemble":
        nodes = Nodes._make(arrays[name] for name in Nodes._fields)
        return cls(nodes, int(arrays["n_columns"]), float(arrays["intercept"]), float(arrays["offset"]))


@hot_kernel
def _add_leaves(
    nodes: Nodes, tiles: Tiles, reach: NDArray[np.uint64], right: NDArray[np.uint64], sums: NDArray[np.float32]
) -> None:
    """Send masks of rows down each tree. `reach` is a stack, with the current node's rows on top."""
    n_tiles = len(tiles.values)
    for first in range(0, n_tiles, _BLOCK):
        count = min(_BLOCK, n_tiles - first)
        node, top = 0, -1
        while node < len(nodes.column):
            if top < 0:
                top = 0
                for tile in range(count):
                    padding = max(0, (first + tile + 1) * TILE - tiles.n_rows)
                    reach[0, tile] = ~NO_ROWS >> np.uint64(padding)
            arrivals = NO_ROWS
            for tile in range(count):
                arrivals |= reach[top, tile]
            if arrivals == NO_ROWS:
                node, top = nodes.end[node], top - 1
            elif nodes.column[node] == LEAF:
                value = nodes.value[node]
                for tile in range(count):
                    add_where(sums, (first + tile) * TILE, reach[top, tile], value)
                node, top = node + 1, top - 1
            else:
                split_rows(nodes, node, tiles, first, count, right)
                for tile in range(count):
                    reach[top + 1, tile] = reach[top, tile] & ~right[tile]
                    reach[top, tile] &= right[tile]
                node, top = node + 1, top + 1
