"""Shapley values of leaves with too many players for a table.

The game is that of `tables`, solved once for each set of missed players that occurs in the batch.
"""

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.jit import kernel
from sparkml_axnn.trees.nodes import Nodes, Tiles, split_rows
from sparkml_axnn.trees.simd import TILE


@kernel
def add_deep_leaves(
    nodes: Nodes,
    leaves: NDArray[np.int32],
    player_of: NDArray[np.int32],
    tiles: Tiles,
    reference: Tiles,
    weights: NDArray[np.float64],
    gains: NDArray[np.float64],
    quadrature: NDArray[np.float64],
    out: NDArray[np.float64],
    at_row: int,
) -> None:
    """Add the leaves' contributions to `out[player, at_row + row]`. No reference rows means `tree_path`."""
    slot_of = np.empty(len(out), np.int32)
    for leaf in leaves:
        players, met_share = _path_players(nodes, leaf, player_of, slot_of)
        group, missed = _group_rows(nodes, leaf, player_of, slot_of, len(players), tiles)
        if reference.n_rows:
            their_group, they_missed = _group_rows(nodes, leaf, player_of, slot_of, len(players), reference)
            their_weight = np.zeros(len(they_missed))
            for row in range(reference.n_rows):
                their_weight[their_group[row]] += weights[row]
            values = _against_reference(missed, they_missed, their_weight, gains)
        else:
            values = _against_cover(missed, met_share, quadrature)
        value = np.float64(nodes.value[leaf])
        for slot in range(len(players)):
            sums = out[players[slot], at_row:]
            for row in range(tiles.n_rows):
                sums[row] += value * values[group[row], slot]


@kernel
def _path_players(
    nodes: Nodes, leaf: int, player_of: NDArray[np.int32], slot_of: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """The players on a leaf's path, and the share of cover that meets each. Fills `slot_of`."""
    players, met_share = np.zeros(nodes.depth[leaf], np.int32), np.ones(nodes.depth[leaf])
    slot_of[:] = -1
    count, child = 0, leaf
    while nodes.parent[child] >= 0:
        player = player_of[nodes.column[nodes.parent[child]]]
        if slot_of[player] < 0:
            slot_of[player], players[count] = count, player
            count += 1
        met_share[slot_of[player]] *= nodes.share[child]
        child = nodes.parent[child]
    return players[:count], met_share[:count]


@kernel
def _group_rows(
    nodes: Nodes, leaf: int, player_of: NDArray[np.int32], slot_of: NDArray[np.int32], n_slots: int, tiles: Tiles
) -> tuple[NDArray[np.uint32], NDArray[np.bool_]]:
    """Group rows that miss the same players: each row's group, and the (group, slot) misses."""
    n_tiles = len(tiles.values)
    masks, right = np.zeros((n_slots, n_tiles), np.uint64), np.empty(n_tiles, np.uint64)
    child = leaf
    while nodes.parent[child] >= 0:
        node = nodes.parent[child]
        split_rows(nodes, node, tiles, 0, n_tiles, right)
        slot = slot_of[player_of[nodes.column[node]]]
        for tile in range(n_tiles):
            masks[slot, tile] |= right[tile] if child == node + 1 else ~right[tile]
        child = node

    group, example = np.zeros(tiles.n_rows, np.uint32), np.zeros(tiles.n_rows, np.int64)
    n_groups = 1
    for slot in range(n_slots):  # Splitting the groups slot by slot puts no limit on the players.
        renumbered = np.full(2 * n_groups, -1, np.int32)
        n_groups = 0
        for row in range(tiles.n_rows):
            key = 2 * np.int64(group[row]) + _has_row(masks, slot, row)
            if renumbered[key] < 0:
                renumbered[key], example[n_groups] = n_groups, row
                n_groups += 1
            group[row] = renumbered[key]
    missed = np.empty((n_groups, n_slots), np.bool_)
    for index in range(n_groups):
        for slot in range(n_slots):
            missed[index, slot] = _has_row(masks, slot, example[index])
    return group, missed


@kernel
def _has_row(masks: NDArray[np.uint64], slot: int, row: int) -> int:
    return int(np.int64(masks[slot, row // TILE]) >> (row % TILE) & 1)


@kernel
def _against_reference(
    missed: NDArray[np.bool_], they_missed: NDArray[np.bool_], weights: NDArray[np.float64], gains: NDArray[np.float64]
) -> NDArray[np.float64]:
    n_slots = missed.shape[1]
    ours, our_sizes = _pack(missed)
    theirs, their_sizes = _pack(they_missed)
    values = np.zeros(missed.shape)
    for a in range(len(missed)):
        loss = 0.0
        for b in range(len(they_missed)):
            overlap = 0
            for word in range(ours.shape[1]):
                overlap |= ours[a, word] & theirs[b, word]
            if overlap == 0:
                loss += weights[b] * gains[our_sizes[a], their_sizes[b]]
                gain = weights[b] * gains[their_sizes[b], our_sizes[a]]
                for slot in range(n_slots):
                    values[a, slot] += gain * they_missed[b, slot]
        for slot in range(n_slots):
            values[a, slot] -= loss * missed[a, slot]
    return values


@kernel
def _pack(missed: NDArray[np.bool_]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each set of slots as words of bits, and its size."""
    words, sizes = np.zeros((len(missed), missed.shape[1] // 64 + 1), np.int64), np.zeros(len(missed), np.int64)
    for index in range(len(missed)):
        for slot in range(missed.shape[1]):
            words[index, slot // 64] |= np.int64(missed[index, slot]) << (slot % 64)
            sizes[index] += missed[index, slot]
    return words, sizes


@kernel
def _against_cover(
    missed: NDArray[np.bool_], met_share: NDArray[np.float64], quadrature: NDArray[np.float64]
) -> NDArray[np.float64]:
    """With m_j = 1 where the loan meets player j, and z_j its share of cover, player i gets

    (m_i - z_i) * integral over t in [0, 1] of the product over j != i of (z_j + t (m_j - z_j)).

    The integrand is a polynomial, so Gauss-Legendre (point, weight) pairs give it exactly.
    """
    values, factors = np.zeros(missed.shape), np.empty(missed.shape[1])
    for index in range(len(missed)):
        for point in range(len(quadrature)):
            t, product = quadrature[point, 0], quadrature[point, 1]
            for slot in range(len(factors)):
                factors[slot] = met_share[slot] + t * (1 - missed[index, slot] - met_share[slot])
                product *= factors[slot]
            if product != 0.0:
                for slot in range(len(factors)):
                    values[index, slot] += (1 - missed[index, slot] - met_share[slot]) * product / factors[slot]
    return values
