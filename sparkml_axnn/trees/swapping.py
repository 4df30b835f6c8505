"""Each row's margin with one player at a time taken from another row.

The leaf changes only where the two rows part at a split of that player on the row's own path, and only from there down.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.jit import hot_kernel
from sparkml_axnn.trees.ensemble import TreeEnsemble
from sparkml_axnn.trees.nodes import Nodes
from sparkml_axnn.trees.prediction import Steps, column_of, is_split, step_from
from sparkml_axnn.trees.simd import TILE
from sparkml_axnn.whatif import UNTOUCHED, Matrix, Other, rows_of_other

_BLOCK = 8  # tiles that pass through one tree before the next
_ONE, _WIDTH = np.uint64(1), np.uint64(TILE)


class _Walks(NamedTuple):
    at: NDArray[np.uint32]  # by row: its own node
    parted: NDArray[np.int64]  # by (player, row): the last turn in which the rows parted at that player
    detour_at: NDArray[np.uint32]  # by detour: its node
    detour_of: NDArray[np.uint32]  # by detour: its (player, row)


def tree_swaps(
    ensemble: TreeEnsemble, matrix: Matrix, other: Other, player_of: NDArray[np.int32]
) -> NDArray[np.float64]:
    n_players, n_tiles = int(player_of.max()) + 1, -(-len(matrix) // TILE)
    players = np.where(player_of == UNTOUCHED, n_players, player_of).astype(np.uint32)
    at, detour_at, detour_of = np.empty((3, TILE * (ensemble.max_depth + 1)), np.uint32)
    walks = _Walks(at, np.zeros((n_players + 1) * TILE, np.int64), detour_at, detour_of)
    walks.parted[n_players * TILE :] = np.iinfo(np.int64).max  # The untouched columns never start a detour.
    both = np.stack([ensemble.tiles(own).values for own in (matrix, rows_of_other(matrix, other))], axis=-1)
    changes = np.zeros((n_tiles, n_players * TILE))
    _add_changes(ensemble.nodes, ensemble.steps, both.reshape(n_tiles, -1), len(matrix), players, walks, changes)
    margins = np.tile(ensemble.predict(matrix), (n_players + 1, 1))
    margins[1:] += np.hstack(list(changes.reshape(n_tiles, n_players, TILE)))[:, : len(matrix)]
    return ensemble.rounded(margins)


@hot_kernel
def _add_changes(
    nodes: Nodes, steps: Steps, both: Matrix, n_rows: int, players: NDArray[np.uint32], walks: _Walks,
    changes: NDArray[np.float64],
) -> None:  # fmt: skip
    """A line of `both` is one tile's (column, row, [own, other]), and a line of `changes` its (player, row)."""
    turn = 0
    for block in range(0, len(both), _BLOCK):
        root = 0
        while root < len(nodes.column):
            for tile in range(block, min(block + _BLOCK, len(both))):
                turn, values, sums = turn + 1, both[tile], changes[tile]
                size = min(TILE, n_rows - tile * TILE)
                count = _walk_own_paths(nodes, steps, root, values, size, players, turn, walks)
                _walk_detours(nodes, steps, values, players, walks, count)
                for detour in range(count):
                    place = walks.detour_of[detour]
                    sums[place] += (
                        np.float64(nodes.value[walks.detour_at[detour]]) - nodes.value[walks.at[place % _WIDTH]]
                    )
            root = nodes.end[root]


@hot_kernel
def _walk_own_paths(
    nodes: Nodes,
    steps: Steps,
    root: int,
    values: Matrix,
    size: int,
    players: NDArray[np.uint32],
    turn: int,
    walks: _Walks,
) -> np.uint64:
    at, count, moving = walks.at, np.uint64(0), True
    for index in range(size):
        at[index] = root
    while moving:
        moving = False
        for row in range(np.uint64(size)):
            node = at[row]
            column = column_of(steps, node)
            cell, place = (column * _WIDTH + row) << _ONE, players[column] * _WIDTH + row
            own, other = step_from(nodes, steps, node, values[cell]), step_from(nodes, steps, node, values[cell + _ONE])
            parts = (own != other) & (walks.parted[place] < turn)
            walks.parted[place] = max(walks.parted[place], turn * parts)
            walks.detour_at[count], walks.detour_of[count] = other, place
            at[row], count, moving = own, count + np.uint64(parts), moving | is_split(steps, own)
    return count


@hot_kernel
def _walk_detours(
    nodes: Nodes, steps: Steps, values: Matrix, players: NDArray[np.uint32], walks: _Walks, count: np.uint64
) -> None:
    """Later detours start deeper, so the end of the list finishes first."""
    while count:
        for detour in range(count):
            node, place = walks.detour_at[detour], walks.detour_of[detour]
            column = column_of(steps, node)
            cell = ((column * _WIDTH + place % _WIDTH) << _ONE) + np.uint64(players[column] == place // _WIDTH)
            walks.detour_at[detour] = step_from(nodes, steps, node, values[cell])
        while count and not is_split(steps, walks.detour_at[count - _ONE]):
            count -= _ONE
