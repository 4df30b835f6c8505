"""Exact Shapley values of a tree ensemble, with groups of columns as the players."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.predictor import Reference
from sparkml_axnn.trees.deep import add_deep_leaves
from sparkml_axnn.trees.ensemble import TreeEnsemble
from sparkml_axnn.trees.lookup import add_table_entries, count_patterns, new_scratch
from sparkml_axnn.trees.nodes import aligned_zeros
from sparkml_axnn.trees.simd import SLOTS
from sparkml_axnn.trees.tables import fill_table, shapley_gains
from sparkml_axnn.trees.units import Units, find_units

TABLE_BUDGET = 400 << 20  # bytes of tables kept; those past it are built again for each slab
_SLAB_ROWS = 1 << 14
# A section's tables stay in cache across a slab, and its float32 sums are short enough to stay accurate.
_SECTION_NODES = 1 << 12


class TreeExplainer:
    """`player_of[column]` numbers each column's player. Without a reference, the game is `tree_path`."""

    def __init__(
        self,
        ensemble: TreeEnsemble,
        player_of: NDArray[np.int32],
        reference: Reference | None,
        table_budget: int = TABLE_BUDGET,
    ) -> None:
        self._ensemble, self._nodes = ensemble, ensemble.nodes
        self._player_of = np.array(player_of, np.int32)
        self._n_players = int(self._player_of.max()) + 1
        matrix, weights = reference or (np.empty((0, ensemble.n_columns), np.float32), np.empty(0))
        self._reference, self._weights = ensemble.tiles(matrix), weights / weights.sum()
        longest_path = max(SLOTS, min(self._n_players, ensemble.max_depth))
        self._gains = shapley_gains(longest_path)
        points, point_weights = np.polynomial.legendre.leggauss((longest_path + 1) // 2)
        self._quadrature = np.column_stack([(points + 1) / 2, point_weights / 2])

        self._sections: list[tuple[Units, NDArray[np.float32] | None]] = []
        roots = ensemble.roots
        starts = roots[np.unique(roots // _SECTION_NODES, return_index=True)[1]]
        for first, last in pairwise([*starts.tolist(), len(self._nodes.column)]):
            units = find_units(self._nodes, self._player_of, first, last)
            table_budget -= int(units.start[-1]) * SLOTS * 4
            self._sections.append((units, self._table(units) if table_budget >= 0 else None))

        self.base_value = float(np.sum(ensemble.predict(matrix) * self._weights)) if reference else self._cover_mean()
        largest_leaves = np.maximum.reduceat(np.abs(self._nodes.value), roots).sum(dtype=np.float64)
        self.noise = float(np.finfo(np.float32).eps * largest_leaves)

    def contributions(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        """(rows, players), on the margin's scale. A row's sum plus `base_value` is its margin.

        Values closer than `noise` may differ by rounding alone.
        """
        out = np.zeros((self._n_players, len(matrix)))
        scratch = new_scratch(self._ensemble.max_depth, self._n_players)
        for row in range(0, len(matrix), _SLAB_ROWS):
            tiles = self._ensemble.tiles(matrix[row : row + _SLAB_ROWS])
            for units, kept in self._sections:
                table = self._table(units) if kept is None else kept
                add_table_entries(self._nodes, units, table, tiles, scratch, out, row)
                if len(units.deep_leaves):
                    add_deep_leaves(
                        self._nodes, units.deep_leaves, self._player_of, tiles,
                        self._reference, self._weights, self._gains, self._quadrature, out, row,
                    )  # fmt: skip
        return out.T

    def _table(self, units: Units) -> NDArray[np.float32]:
        n_patterns = int(units.start[-1])
        counts = np.zeros(n_patterns if self._reference.n_rows else 0)
        scratch = new_scratch(self._ensemble.max_depth, 0)
        count_patterns(self._nodes, units, self._reference, self._weights, scratch, counts)
        table = aligned_zeros((n_patterns * SLOTS,), np.float32)
        fill_table(self._nodes, units, counts, self._gains, table)
        return table

    def _cover_mean(self) -> float:
        nodes, reach = self._nodes, self._nodes.share.copy()
        for depth in range(2, self._ensemble.max_depth + 1):
            level = nodes.depth == depth
            reach[level] *= reach[nodes.parent[level]]
        return float(np.sum(reach * nodes.value)) + self._ensemble.intercept + self._ensemble.offset
