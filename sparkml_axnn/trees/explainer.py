"""Exact Shapley values of a tree ensemble, with groups of columns as the players."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.predictor import Reference
from sparkml_axnn.trees.deep.cover import CoverGame
from sparkml_axnn.trees.deep.reference import ReferenceGame
from sparkml_axnn.trees.ensemble import TreeEnsemble
from sparkml_axnn.trees.lookup import add_table_entries, count_patterns, new_scratch
from sparkml_axnn.trees.nodes import SUMMED_NODES, aligned_zeros
from sparkml_axnn.trees.paths import trace_paths
from sparkml_axnn.trees.simd import SLOTS, TILE
from sparkml_axnn.trees.tables import fill_table, shapley_gains
from sparkml_axnn.trees.units import Units, find_units

TABLE_BUDGET = 400 << 20  # bytes of tables; the trees past it go the way of deep ones
_SLAB_ROWS = 1 << 14


class _Section(NamedTuple):
    """The whole trees in nodes `first:last`. Their tables stay in cache across a slab."""

    first: int
    last: int
    tabled: tuple[Units, NDArray[np.float32]] | None


class TreeExplainer:
    """`player_of[column]` numbers each column's player. Without a reference, the game is `tree_path`."""

    def __init__(
        self,
        ensemble: TreeEnsemble,
        player_of: NDArray[np.int32],
        reference: Reference | None,
        table_budget: int = TABLE_BUDGET,
    ) -> None:
        self._ensemble, self._nodes, player_of = ensemble, ensemble.centred_nodes(), np.array(player_of, np.int32)
        self._n_players = int(player_of.max()) + 1
        matrix, weights = reference or (np.empty((0, ensemble.n_columns), np.float32), np.empty(0))
        self._reference, self._weights = ensemble.tiles(matrix), weights / weights.sum()
        trees = self._nodes, (paths := trace_paths(self._nodes, player_of)), player_of
        self._deep = ReferenceGame(*trees, self._reference, self._weights) if reference else CoverGame(*trees)

        roots = ensemble.roots
        is_shallow = np.maximum.reduceat(paths.n_slots, roots) <= SLOTS
        starts = np.flatnonzero(np.diff(2 * (roots // SUMMED_NODES) + is_shallow, prepend=-1))
        self._sections = []
        for start, (first, last) in zip(starts, pairwise([*roots[starts].tolist(), len(paths.slot)]), strict=True):
            units = find_units(self._nodes, player_of, first, last) if is_shallow[start] and table_budget > 0 else None
            table_budget -= int(units.start[-1]) * SLOTS * 4 if units else 0
            self._sections.append(
                _Section(first, last, (units, self._table(units)) if units and table_budget >= 0 else None)
            )

        self.is_slow = not all(section.tabled for section in self._sections)
        self.base_value = float(np.sum(ensemble.predict(matrix) * self._weights)) if reference else ensemble.cover_mean
        largest_leaves = np.maximum.reduceat(np.abs(self._nodes.value), roots).sum(dtype=np.float64)
        self.noise = float(np.finfo(np.float32).eps * largest_leaves)

    def contributions(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        """(rows, players), on the margin's scale. A row's sum plus `base_value` is its margin.

        Values closer than `noise` may differ by rounding alone.
        """
        out = np.empty((self._n_players, len(matrix)))
        scratch = new_scratch(self._ensemble.max_depth, self._n_players)
        for row in range(0, len(matrix), _SLAB_ROWS):
            tiles = self._ensemble.tiles(matrix[row : row + _SLAB_ROWS])
            slab = aligned_zeros((self._n_players, len(tiles.values) * TILE + 8), np.float64)
            for first, last, tabled in self._sections:
                if tabled:
                    add_table_entries(self._nodes, *tabled, tiles, scratch, slab)
                else:
                    self._deep.add(first, last, tiles, slab)
            out[:, row : row + _SLAB_ROWS] = slab[:, : tiles.n_rows]
        return out.T

    def _table(self, units: Units) -> NDArray[np.float32]:
        n_patterns = int(units.start[-1])
        counts = np.zeros(n_patterns if self._reference.n_rows else 0)
        scratch = new_scratch(self._ensemble.max_depth, 0)
        count_patterns(self._nodes, units, self._reference, self._weights, scratch, counts)
        table = aligned_zeros((n_patterns * SLOTS,), np.float32)
        fill_table(self._nodes, units, counts, shapley_gains(SLOTS), table)
        return table
