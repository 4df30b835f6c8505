"""Two ways to add each row's leaves to `sums`, with the same result: masks for small trees, steps for bushy ones."""

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.jit import hot_kernel, inlined
from sparkml_axnn.trees.nodes import LEAF, NO_ROWS, Nodes, Tiles, is_member, split_rows
from sparkml_axnn.trees.simd import TILE, add_where

_BLOCK = 8  # tiles that walk a tree together
_STEPPED_TILES = 64  # that pass through one tree before the next, while it is in cache


def add_by_masks(nodes: Nodes, max_depth: int, tiles: Tiles, sums: NDArray[np.floating]) -> None:
    _send_masks(nodes, tiles, np.empty((max_depth + 2, _BLOCK), np.uint64), np.empty(_BLOCK, np.uint64), sums)


@hot_kernel
def _send_masks(
    nodes: Nodes, tiles: Tiles, reach: NDArray[np.uint64], right: NDArray[np.uint64], sums: NDArray[np.floating]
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


Steps = NDArray[np.uint32]  # four for each node: where it leads to the left, right and when missing; and what it reads
_CATEGORY = np.uint32(1 << 31)  # marks the column of a categorical split


def steps_of(nodes: Nodes) -> Steps:
    """Nodes laid out so that a row steps to a child with no branch. A leaf leads to itself."""
    splits = nodes.column != LEAF
    left = np.arange(len(splits)) + splits
    right = np.where(splits, nodes.end[left], left)
    reads = np.maximum(nodes.column, 0) + _CATEGORY * (np.diff(nodes.set_start) > 0)
    return np.column_stack([left, right, np.where(nodes.missing_right, right, left), reads]).astype(np.uint32).ravel()


@inlined
def _field(steps: Steps, node: np.uint32, place: int) -> np.uint32:
    return np.uint32(steps[np.uint64(4 * np.int64(node) + place)])


@inlined
def column_of(steps: Steps, node: np.uint32) -> np.uint32:
    return np.uint32(_field(steps, node, 3) & ~_CATEGORY)


@inlined
def is_split(steps: Steps, node: np.uint32) -> bool:
    return bool(_field(steps, node, 0) != node)


@inlined
def step_from(nodes: Nodes, steps: Steps, node: np.uint32, value: np.float32) -> np.uint32:
    if _field(steps, node, 3) & _CATEGORY:
        goes_right = is_member(nodes.members, nodes.set_start[node], nodes.set_start[node + 1], value)
    else:
        goes_right = bool(value >= nodes.threshold[node])
    return _field(steps, node, goes_right + 2 * np.isnan(value))


def add_by_steps(nodes: Nodes, steps: Steps, tiles: Tiles, sums: NDArray[np.floating]) -> None:
    _take_steps(nodes, steps, tiles, np.empty(TILE, np.uint32), sums)


@hot_kernel
def _take_steps(nodes: Nodes, steps: Steps, tiles: Tiles, at: NDArray[np.uint32], sums: NDArray[np.floating]) -> None:
    """A tile's rows take each step in turn, so that the CPU overlaps their waits."""
    for first in range(0, len(tiles.values), _STEPPED_TILES):
        root = 0
        while root < len(nodes.column):
            for tile in range(first, min(first + _STEPPED_TILES, len(tiles.values))):
                values, n_rows = tiles.values[tile], min(TILE, tiles.n_rows - tile * TILE)
                for row in range(n_rows):
                    at[row] = root
                moved = True
                while moved:
                    moved = False
                    for row in range(n_rows):
                        node = at[row]
                        at[row] = step_from(nodes, steps, node, values[column_of(steps, node), row])
                        moved |= is_split(steps, at[row])
                for row in range(n_rows):
                    sums[np.uint64(tile * TILE + row)] += nodes.value[at[row]]
            root = nodes.end[root]
