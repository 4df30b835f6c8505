"""Cut trees into units: the largest subtrees whose tests on a row fit in one byte.

A unit's pattern byte has one bit for each player on the path above it, set where the row misses any
of that player's conditions, and one bit for each split inside it, set where the row goes right.
Those bits settle what every leaf of the unit adds to every player, so a table can hold the sums.
No path may hold more than 8 players.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.jit import kernel
from sparkml_axnn.trees.nodes import LEAF, Nodes
from sparkml_axnn.trees.simd import SLOTS

UNUSED = -1


class Units(NamedTuple):
    """The units of the whole trees from node `first` on. Arrays by node count from there."""

    first: int
    root: NDArray[np.int32]  # by unit, in preorder
    path_bits: NDArray[np.int32]  # by unit: how many bits the path above it takes
    players: NDArray[np.int32]  # (unit, slot), UNUSED past the last
    start: NDArray[np.int64]  # by unit, and one more: where its 2^bits patterns start among all
    slot: NDArray[np.int32]  # by node: its player's slot, or UNUSED for a leaf
    bit: NDArray[np.uint8]  # by node: the pattern bit that it sets


@kernel
def find_units(nodes: Nodes, player_of: NDArray[np.int32], first: int, last: int) -> Units:
    size = last - first
    root, path_bits = np.zeros(size, np.int32), np.zeros(size, np.int32)
    slot = np.full(size, UNUSED, np.int32)
    players, above = np.full((size, SLOTS), UNUSED, np.int32), np.full((size, SLOTS), UNUSED, np.int32)
    start, bit = np.zeros(size + 1, np.int64), np.zeros(size, np.uint8)
    n_units = 0
    node = first
    while node < last:
        here, end = node - first, nodes.end[node]
        used = 0
        for index in range(SLOTS):
            if nodes.parent[node] >= 0:
                above[here, index] = above[nodes.parent[node] - first, index]
            players[n_units, index] = above[here, index]
            used += above[here, index] != UNUSED
        if used + (end - node) // 2 <= SLOTS:
            root[n_units], path_bits[n_units] = node, used
            for inner in range(node, end):
                if nodes.column[inner] != LEAF:
                    slot[inner - first] = _seat(players[n_units], player_of[nodes.column[inner]])
                    bit[inner - first] = 1 << used
                    used += 1
            start[n_units + 1] = start[n_units] + (1 << used)
            n_units += 1
            node = end
            continue
        slot[here] = _seat(above[here], player_of[nodes.column[node]])
        bit[here] = 1 << slot[here]
        node += 1
    return Units(first, root[:n_units], path_bits[:n_units], players[:n_units], start[: n_units + 1], slot, bit)


@kernel
def _seat(seats: NDArray[np.int32], player: int) -> int:
    """The player's slot, taking a free one if it has none yet."""
    index = 0
    while seats[index] != UNUSED and seats[index] != player:
        index += 1
    seats[index] = player
    return index
