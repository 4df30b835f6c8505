"""Which players lie on the path to each node."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.jit import kernel
from sparkml_axnn.trees.nodes import LEAF, Nodes


class Paths(NamedTuple):
    """By node. Players take slots in the order in which a path first tests them."""

    n_slots: NDArray[np.int32]  # the players tested above the node
    slot: NDArray[np.int32]  # of a split's player
    earlier: NDArray[np.int32]  # for a split: the node just below its player's last test above it, or else the root
    met_share: NDArray[np.float64]  # of the cover, that meets all conditions of the parent's player down to here


@kernel
def trace_paths(nodes: Nodes, player_of: NDArray[np.int32]) -> Paths:
    size = len(nodes.column)
    paths = Paths(np.zeros(size, np.int32), np.zeros(size, np.int32), np.zeros(size, np.int32), np.ones(size))
    for node in range(size):
        parent = nodes.parent[node]
        if parent >= 0:
            paths.n_slots[node] = max(paths.n_slots[parent], paths.slot[parent] + 1)
            paths.met_share[node] = paths.met_share[paths.earlier[parent]] * nodes.share[node]
        if nodes.column[node] == LEAF:
            continue
        below, player = node, player_of[nodes.column[node]]
        while parent >= 0 and player_of[nodes.column[parent]] != player:
            below, parent = parent, nodes.parent[parent]
        paths.earlier[node] = below
        paths.slot[node] = paths.slot[parent] if parent >= 0 else paths.n_slots[node]
    return paths
