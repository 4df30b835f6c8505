"""The game against reference rows, solved for just the patterns that occur.

The game is that of `tables`. Loans and reference rows are grouped on the way down each tree. At a leaf, only
pairs of groups that miss no player in common count, and bit sets find those: about one pair in fifty at depth 14.
A split's leaves fill one table with an entry for each group of loans, which each loan then looks up.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.np.unsafe.ndarray import to_fixed_tuple
from numpy.typing import NDArray

from sparkml_axnn.jit import hot_kernel, inlined
from sparkml_axnn.trees.deep.bits import SPAN, add_members, intersect, lacks_bit
from sparkml_axnn.trees.deep.groups import WORD, Groups, enter, new_groups, refine
from sparkml_axnn.trees.nodes import LEAF, NO_ROWS, SUMMED_NODES, Nodes, Tiles, aligned_zeros, split_rows
from sparkml_axnn.trees.paths import Paths
from sparkml_axnn.trees.simd import TILE, add_entries, count_bits, set_bit_where
from sparkml_axnn.trees.tables import shapley_gains


class _Reference(NamedTuple):
    tiles: Tiles
    weights: NDArray[np.float64]
    groups: Groups
    rows: NDArray[np.uint32]  # (level, place): those that some loan can still be paired with
    n_rows: NDArray[np.int64]  # by level
    group_weights: NDArray[np.float64]


class _Leaf(NamedTuple):
    """Room to solve one leaf. Groups are those of the loans."""

    gains: NDArray[np.float32]  # [|B|, |A|]
    losses: NDArray[np.float32]  # its transpose
    size: NDArray[np.uint16]  # by group: |A|
    meets: NDArray[np.uint64]  # (slot, tile of groups); the last slot marks the groups that exist
    slots: NDArray[np.int64]
    partners: NDArray[np.uint64]
    listed: NDArray[np.uint32]
    loss: NDArray[np.float32]  # by group
    table: NDArray[np.float32]  # (word, group, slot)


class _Sums(NamedTuple):
    values: NDArray[np.float32]  # (player, row), and a spare player for unused slots
    start: NDArray[np.int64]  # by slot: where its player's values start


class ReferenceGame:
    def __init__(
        self, nodes: Nodes, paths: Paths, player_of: NDArray[np.int32], tiles: Tiles, weights: NDArray[np.float64]
    ) -> None:
        self._trees, self._tiles, self._weights = (nodes, paths, player_of), tiles, weights

    def add(self, first: int, last: int, tiles: Tiles, out: NDArray[np.float64]) -> None:
        """Add the whole trees in nodes `first:last` to `out[player, row]`, which has room for whole tiles."""
        nodes, paths, _ = self._trees
        n_slots, n_levels = int(paths.n_slots[first:last].max()), int(nodes.depth[first:last].max()) + 1
        n_words, n_reference = max(1, -(-n_slots // WORD)), len(self._weights)
        reference = _Reference(
            self._tiles,
            self._weights,
            new_groups(n_reference, n_levels, n_words),
            np.empty((n_levels, n_reference), np.uint32),
            np.full(n_levels, n_reference),
            np.empty(n_reference),
        )
        reference.rows[0] = np.arange(n_reference)
        room, gains = -(-len(tiles.values) // SPAN) * SPAN, shapley_gains(n_slots).astype(np.float32)
        leaf = _Leaf(
            gains,
            gains.T.copy(),
            np.empty(room * TILE, np.uint16),
            aligned_zeros((n_slots + 1, room), np.uint64),
            np.empty(n_slots + 1, np.int64),
            aligned_zeros((SPAN,), np.uint64),
            np.empty((room + 1) * TILE, np.uint32),
            np.zeros(room * TILE, np.float32),
            aligned_zeros((n_words, tiles.n_rows, WORD), np.float32),
        )
        # Rows are padded off a power of two, or all players' sums would compete for the same cache sets.
        sums = _Sums(aligned_zeros((len(out) + 1, out.shape[1] + 16), np.float32), np.empty(n_words * WORD, np.int64))
        right = np.empty(max(len(tiles.values), len(self._tiles.values)), np.uint64)
        loans = new_groups(tiles.n_rows, n_levels, n_words)
        _walk(*self._trees, first, last, tiles, loans, reference, leaf, sums, right, out)


@hot_kernel
def _walk(
    nodes: Nodes, paths: Paths, player_of: NDArray[np.int32], first: int, last: int, tiles: Tiles, loans: Groups,
    reference: _Reference, leaf: _Leaf, sums: _Sums, right: NDArray[np.uint64], out: NDArray[np.float64],
) -> None:  # fmt: skip
    node, stretch = first, first // SUMMED_NODES
    while node < last:
        if nodes.column[node] == LEAF:
            node += 1
            continue
        level = nodes.depth[node] + 1
        _enter_both(nodes, paths, node, loans, reference.groups)
        split_rows(nodes, node, reference.tiles, 0, len(reference.tiles.values), right)
        if not _split_reference(reference, level, right, loans):
            node = nodes.end[node]
            continue
        split_rows(nodes, node, tiles, 0, len(tiles.values), right)
        stride = loans.number.shape[1]
        for tile in range(len(tiles.values)):
            at = level * stride + tile * TILE
            set_bit_where(loans.number, at, at - stride, right[tile], np.uint32(1))
        refine(loans, level, tiles.n_rows)
        sums.start[paths.slot[node]] = player_of[nodes.column[node]] * sums.values.shape[1]
        if nodes.column[node + 1] == LEAF or nodes.column[nodes.end[node + 1]] == LEAF:
            if node // SUMMED_NODES != stretch:
                stretch = node // SUMMED_NODES
                _flush(sums, tiles.n_rows, out)
            _fill_table(nodes, paths, node, loans, reference, leaf)
            _look_up(loans, level, tiles.n_rows, paths.n_slots[node + 1], leaf.table, sums)
        node += 1
    _flush(sums, tiles.n_rows, out)


@inlined
def _enter_both(nodes: Nodes, paths: Paths, node: int, loans: Groups, reference: Groups) -> None:
    parent = nodes.parent[node]
    slot, is_right = (paths.slot[parent], node != parent + 1) if parent >= 0 else (0, False)
    enter(loans, nodes.depth[node], slot, is_right)
    enter(reference, nodes.depth[node], slot, is_right)


@hot_kernel
def _split_reference(reference: _Reference, level: int, right: NDArray[np.uint64], loans: Groups) -> bool:
    """Drop the rows that miss a player whom every loan misses, which is most for a small batch. Are any left?"""
    groups, is_kept = reference.groups, reference.groups.renumbered
    for group in range(groups.size[level - 1]):
        is_kept[group] = 1
    for word in range(len(loans.missed)):
        ours, theirs, common = loans.missed[word], groups.missed[word], np.uint16(0xFFFF)
        for group in range(loans.size[level - 1]):
            common &= ours[group]
        for group in range(groups.size[level - 1]):
            is_kept[group] &= theirs[group] & common == 0
    old_rows, old_numbers = reference.rows[level - 1], groups.number[level - 1]
    rows, numbers, count = reference.rows[level], groups.number[level], np.uint64(0)
    for place in range(reference.n_rows[level - 1]):
        row, number = np.uint64(old_rows[place]), old_numbers[place]
        rows[count], numbers[count] = row, number | (right[row >> np.uint64(6)] >> (row & np.uint64(63))) & np.uint64(1)
        count += is_kept[number >> np.uint32(1)]
    reference.n_rows[level] = count
    refine(groups, level, reference.n_rows[level])
    return bool(count > 0)


@hot_kernel
def _fill_table(nodes: Nodes, paths: Paths, split: int, loans: Groups, reference: _Reference, leaf: _Leaf) -> None:
    level, weights = nodes.depth[split] + 1, reference.group_weights
    n_groups, n_slots = loans.size[level], paths.n_slots[split + 1]
    rows, numbers = reference.rows[level], reference.groups.number[level]
    for group in range(reference.groups.size[level]):
        weights[group] = 0.0
    for place in range(reference.n_rows[level]):
        weights[numbers[place] >> np.uint32(1)] += reference.weights[rows[place]]
    n_words = (n_slots + WORD - 1) // WORD
    for word in range(n_words):
        table = leaf.table[word]
        for group in range(n_groups):
            for slot in range(WORD):
                table[group, slot] = 0
    for side in range(2):
        child = nodes.end[split + 1] if side else split + 1
        if nodes.column[child] != LEAF or nodes.value[child] == 0:
            continue
        _enter_both(nodes, paths, child, loans, reference.groups)
        _index_loans(loans, n_groups, n_slots, leaf)
        for group in range(reference.groups.size[level]):
            worth = np.float32(weights[group] * nodes.value[child])
            _pair(reference.groups.missed, group, worth, n_groups, n_words, leaf)
        for word in range(n_words):
            table, missed = leaf.table[word], loans.missed[word]
            for group in range(n_groups):
                add_members(table, group * WORD, missed[group], np.float32(-1), leaf.loss[group])
        for group in range(n_groups):
            leaf.loss[group] = 0


@inlined
def _index_loans(loans: Groups, n_groups: int, n_slots: int, leaf: _Leaf) -> None:
    """Each group's count of missed players, and for each player the set of groups that meet it."""
    n_tiles, exists = (n_groups + TILE - 1) // TILE, leaf.meets[len(leaf.meets) - 1]
    for tile in range((n_tiles + SPAN - 1) // SPAN * SPAN):
        exists[tile] = ~NO_ROWS >> np.uint64(max(0, (tile + 1) * TILE - n_groups)) if tile < n_tiles else NO_ROWS
    for group in range(n_groups):
        leaf.size[group] = 0
    for word in range((n_slots + WORD - 1) // WORD):
        missed = loans.missed[word]
        for group in range(n_groups):
            leaf.size[group] += count_bits(missed[group])
        for slot in range(word * WORD, min(n_slots, (word + 1) * WORD)):
            for tile in range(n_tiles):
                leaf.meets[slot, tile] = lacks_bit(missed, tile * TILE, np.uint16(1 << slot % WORD))


@inlined
def _pair(
    they_missed: NDArray[np.uint16], theirs: int, worth: np.float32, n_groups: int, n_words: int, leaf: _Leaf
) -> None:
    """Add what one reference group gains and loses with each group of loans that meets all that it misses."""
    size, stride = 0, leaf.meets.shape[1]
    for word in range(n_words):
        bits = np.int64(they_missed[word, theirs])
        while bits:
            leaf.slots[np.uint64(size)] = (word * WORD + trailing_zeros(bits)) * stride
            size, bits = size + 1, bits & (bits - 1)
    leaf.slots[size] = (len(leaf.meets) - 1) * stride
    listed, count = leaf.listed, np.uint64(0)
    for first in range(0, (n_groups + TILE - 1) // TILE, SPAN):
        tiles = intersect(leaf.partners, leaf.meets, first, leaf.slots, size + 1)
        while tiles:
            tile, tiles = trailing_zeros(tiles), tiles & (tiles - 1)
            partners, base, place = leaf.partners[np.uint64(tile)], np.uint64((first + tile) * TILE), count
            count += count_bits(partners)
            while partners:  # Four at a time, as writing past the end costs less than a mispredicted branch.
                for _ in range(4):
                    listed[place] = base + trailing_zeros(partners)
                    place += np.uint64(1)
                    partners &= partners - np.uint64(1)
    gains, losses = leaf.gains[size], leaf.losses[size]
    for word in range(n_words):
        table, members = leaf.table[word], they_missed[word, theirs]
        for index in range(count):
            ours = listed[index]
            our_size = leaf.size[ours]
            add_members(table, np.int64(ours) * WORD, members, worth, gains[our_size])
            if word == 0:
                leaf.loss[ours] += worth * losses[our_size]


@hot_kernel
def _look_up(loans: Groups, level: int, n_rows: int, n_slots: int, table: NDArray[np.float32], sums: _Sums) -> None:
    numbers, values = loans.number[level], sums.values
    for row in range(n_rows, (n_rows + 7) // 8 * 8):
        numbers[row] = 0
    for slot in range(n_slots, len(sums.start)):
        sums.start[slot] = (len(values) - 1) * values.shape[1]
    for first in range(0, n_slots, WORD):
        entries, starts = table[first // WORD], sums.start[first:]
        if n_slots - first <= 8:
            eight = to_fixed_tuple(starts, 8)
            for row in range(0, n_rows, 8):
                add_entries(values, row, eight, entries, 0, numbers, row)
        elif n_slots - first <= 12:
            twelve = to_fixed_tuple(starts, 12)
            for row in range(0, n_rows, 8):
                add_entries(values, row, twelve, entries, 0, numbers, row)
        else:
            sixteen = to_fixed_tuple(starts, 16)
            for row in range(0, n_rows, 8):
                add_entries(values, row, sixteen, entries, 0, numbers, row)


@hot_kernel
def _flush(sums: _Sums, n_rows: int, out: NDArray[np.float64]) -> None:
    for player in range(len(out)):
        for row in range(n_rows):
            out[player, row] += sums.values[player, row]
            sums.values[player, row] = 0
