"""Run rows through the units: find each row's pattern byte, then count it or look it up."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.jit import hot_kernel, inlined
from sparkml_axnn.trees.nodes import Nodes, Tiles, aligned_zeros, split_rows
from sparkml_axnn.trees.simd import SLOTS, TILE, add_entries, prefetch, set_bit_where
from sparkml_axnn.trees.units import UNUSED, Units

_BLOCK = 8  # tiles that go through a unit together: its table and its players' sums then stay in L1
_ROWS = _BLOCK * TILE
_SUMS_STRIDE = _ROWS + 16  # not a power of two, or all players' sums would compete for the same cache sets


class Scratch(NamedTuple):
    patterns: NDArray[np.uint8]  # a block of bytes for the left and the right child at each depth
    right: NDArray[np.uint64]
    sums: NDArray[np.float32]  # (player, row); spare rows at the end take the unused slots


def new_scratch(max_depth: int, n_players: int) -> Scratch:
    return Scratch(
        aligned_zeros((2 * (max_depth + 1) * _ROWS,), np.uint8),
        np.empty(_BLOCK, np.uint64),
        aligned_zeros((n_players + SLOTS, _SUMS_STRIDE), np.float32),
    )


@inlined
def _buffer(nodes: Nodes, node: int) -> int:
    return int((2 * nodes.depth[node] + (nodes.parent[node] != node - 1)) * _ROWS)


@inlined
def _find_patterns(
    nodes: Nodes, units: Units, unit: int, tiles: Tiles, first: int, count: int, scratch: Scratch
) -> int:
    """Go on from the previous unit to this one; return where its patterns are in the scratch."""
    patterns, right = scratch.patterns, scratch.right
    root = units.root[unit]
    for node in range(nodes.end[units.root[unit - 1]] if unit else units.first, nodes.end[root]):
        if nodes.depth[node] == 0:
            source = _buffer(nodes, node)
            for row in range(count * TILE):
                patterns[np.uint64(source + row)] = 0
        if units.slot[node - units.first] == UNUSED:
            continue
        split_rows(nodes, node, tiles, first, count, right)
        bit = units.bit[node - units.first]
        source = _buffer(nodes, min(node, root))
        left = 2 * (nodes.depth[node] + 1) * _ROWS
        if node < root:
            for tile in range(count):
                at = tile * TILE
                set_bit_where(patterns, left + at, source + at, right[tile], bit)
                set_bit_where(patterns, left + _ROWS + at, source + at, ~right[tile], bit)
        else:
            for tile in range(count):
                set_bit_where(patterns, source + tile * TILE, source + tile * TILE, right[tile], bit)
    return _buffer(nodes, root)


@hot_kernel
def count_patterns(
    nodes: Nodes,
    units: Units,
    tiles: Tiles,
    weights: NDArray[np.float64],
    scratch: Scratch,
    counts: NDArray[np.float64],
) -> None:
    """Add each row's weight to `counts[units.start[unit] + pattern]`."""
    for first in range(0, len(tiles.values), _BLOCK):
        count = min(_BLOCK, len(tiles.values) - first)
        for unit in range(len(units.root)):
            at = _find_patterns(nodes, units, unit, tiles, first, count, scratch)
            start = units.start[unit]
            for row in range(min(_ROWS, tiles.n_rows - first * TILE)):
                pattern = scratch.patterns[np.uint64(at + row)]
                counts[np.uint64(start + pattern)] += weights[np.uint64(first * TILE + row)]


@inlined
def _target(units: Units, unit: int, slot: int, n_players: int) -> int:
    player = units.players[unit, slot]
    return int((n_players + slot if player == UNUSED else player) * _SUMS_STRIDE)


@hot_kernel
def add_table_entries(
    nodes: Nodes,
    units: Units,
    table: NDArray[np.float32],
    tiles: Tiles,
    scratch: Scratch,
    out: NDArray[np.float64],
) -> None:
    """Add every unit's entry for each row to `out[player, row]`."""
    sums, n = scratch.sums, len(out)
    for first in range(0, len(tiles.values), _BLOCK):
        count = min(_BLOCK, len(tiles.values) - first)
        n_rows = min(_ROWS, tiles.n_rows - first * TILE)
        for unit in range(len(units.root)):
            at = _find_patterns(nodes, units, unit, tiles, first, count, scratch)
            start, ahead = units.start[unit] * SLOTS, units.start[unit + 1] * SLOTS
            low = (
                _target(units, unit, 0, n),
                _target(units, unit, 1, n),
                _target(units, unit, 2, n),
                _target(units, unit, 3, n),
            )
            high = (
                _target(units, unit, 4, n),
                _target(units, unit, 5, n),
                _target(units, unit, 6, n),
                _target(units, unit, 7, n),
            )
            if units.players[unit, 4] == UNUSED:
                for row in range(0, n_rows, 8):
                    add_entries(sums, row, low, table, start, scratch.patterns, at + row)
            else:
                for row in range(0, n_rows, 8):
                    prefetch(table, ahead + 4 * row)
                    prefetch(table, ahead + 4 * row + 16)
                    add_entries(sums, row, low + high, table, start, scratch.patterns, at + row)
        for player in range(n):
            for row in range(n_rows):
                out[player, np.uint64(first * TILE + row)] += sums[player, row]
            for row in range(count * TILE):  # Look-ups go 8 rows at a time, so padding rows have sums too.
                sums[player, row] = 0
