"""Each row's margin with one player at a time taken from another row.

The leaf changes only where the two rows part at a split of that player on the row's own path, and only from there down.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.jit import hot_kernel, inlined
from sparkml_axnn.trees.ensemble import TreeEnsemble
from sparkml_axnn.trees.nodes import Nodes
from sparkml_axnn.trees.prediction import Steps, step_from
from sparkml_axnn.whatif import UNTOUCHED, Matrix

_TOGETHER = 64  # rows that take each step in turn, so that the CPU overlaps their waits
_BLOCK = 512  # rows that pass through one tree before the next


class _Walks(NamedTuple):
    at: NDArray[np.uint32]  # by row: its own node
    parted: NDArray[np.int64]  # (row, player): the last turn in which the rows parted at that player
    detours: NDArray[np.uint32]  # (detour, [node, row, player])


def tree_swaps(
    ensemble: TreeEnsemble, matrix: Matrix, other: Matrix, player_of: NDArray[np.int32]
) -> NDArray[np.float64]:
    n_players, margins = int(player_of.max()) + 1, ensemble.predict(matrix)
    players = np.where(player_of == UNTOUCHED, n_players, player_of).astype(np.uint32)
    walks = _Walks(
        np.empty(_TOGETHER, np.uint32),
        np.zeros((_TOGETHER, n_players + 1), np.int64),
        np.empty((_TOGETHER * ensemble.max_depth + 1, 3), np.uint32),
    )
    walks.parted[:, n_players] = np.iinfo(np.int64).max  # The untouched columns never start a detour.
    changes = np.zeros((len(matrix), n_players + 1))
    _add_changes(ensemble.nodes, ensemble.steps, np.stack([matrix, other], axis=1), players, walks, changes[:, 1:])
    changes += margins[:, None]
    return changes.T


@hot_kernel
def _add_changes(
    nodes: Nodes, steps: Steps, rows: Matrix, players: NDArray[np.uint32], walks: _Walks, changes: NDArray[np.float64]
) -> None:
    """`rows` is (row, [own, other], column)."""
    turn = 0
    for block in range(0, len(rows), _BLOCK):
        root = 0
        while root < len(nodes.column):
            for first in range(block, min(block + _BLOCK, len(rows)), _TOGETHER):
                turn += 1
                together = rows[first : first + _TOGETHER]
                count = _walk_own_paths(nodes, steps, root, together, players, turn, walks)
                _walk_detours(nodes, steps, together, players, walks.detours, count)
                for detour in range(count):
                    node, row, player = walks.detours[detour, 0], walks.detours[detour, 1], walks.detours[detour, 2]
                    change = np.float64(nodes.value[node]) - nodes.value[walks.at[row]]
                    changes[np.uint64(first) + row, player] += change
            root = nodes.end[root]


@inlined
def _walk_own_paths(
    nodes: Nodes, steps: Steps, root: int, rows: Matrix, players: NDArray[np.uint32], turn: int, walks: _Walks
) -> np.uint64:
    at, detours, count, moved = walks.at, walks.detours, np.uint64(0), 1
    for row in range(len(rows)):
        at[row] = root
    while moved:
        moved = 0
        for row in range(len(rows)):
            node = at[row]
            column = steps.column[node]
            own, other = (
                step_from(nodes, steps, node, rows[row, 0, column]),
                step_from(nodes, steps, node, rows[row, 1, column]),
            )
            player = players[column]
            parts = (own != other) & (walks.parted[row, player] < turn)
            walks.parted[row, player] = max(walks.parted[row, player], turn * parts)
            detours[count, 0], detours[count, 1], detours[count, 2] = other, row, player
            at[row], count, moved = own, count + np.uint64(parts), moved | (steps.following[own, 0] ^ own)
    return count


@inlined
def _walk_detours(
    nodes: Nodes, steps: Steps, rows: Matrix, players: NDArray[np.uint32], detours: NDArray[np.uint32], count: np.uint64
) -> None:
    """Later detours start deeper, so the end of the list finishes first."""
    while count:
        unfinished = np.uint64(0)
        for detour in range(count):
            node = detours[detour, 0]
            column = steps.column[node]
            value = rows[detours[detour, 1], np.uint64(players[column] == detours[detour, 2]), column]
            node = detours[detour, 0] = step_from(nodes, steps, node, value)
            unfinished = max(unfinished, np.uint64(detour + 1) * np.uint64(steps.following[node, 0] != node))
        count = unfinished
