"""Tabulate what each unit adds to each player, for every pattern byte.

Take one leaf, a loan that misses the conditions of the players in A, and a reference row that misses
those in B. Their blend reaches the leaf when the coalition holds all of B and none of A, so never
where A and B overlap. Otherwise the Shapley value of each player in B is

    gain(|A|, |B|) = |A|! (|B| - 1)! / (|A| + |B|)!

and the players in A bear equal parts of what keeps the total at (loan arrives) - (reference arrives).
A reference therefore enters only through the weight of each B. `tree_path` is the same game with
each player missed independently, as often as the training cover went the other way.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import beta

from sparkml_axnn.jit import inlined, kernel
from sparkml_axnn.shapley import coalitions
from sparkml_axnn.trees.nodes import LEAF, Nodes
from sparkml_axnn.trees.simd import SLOTS, add_scaled
from sparkml_axnn.trees.units import Units

_PATTERNS = 1 << SLOTS
_SIZE = np.bitwise_count(np.arange(_PATTERNS))
_MEMBERS = coalitions(SLOTS).astype(np.float64)


@cache
def shapley_gains(n_players: int) -> NDArray[np.float64]:
    """gain[|B|, |A|], zero where B is empty."""
    sizes = np.arange(n_players + 1)
    gains = np.zeros((n_players + 1, n_players + 1))
    gains[1:] = beta(sizes[1:, None], sizes + 1)
    return gains


@kernel
def fill_table(
    nodes: Nodes, units: Units, counts: NDArray[np.float64], gains: NDArray[np.float64], table: NDArray[np.float32]
) -> None:
    """`counts` has the reference's weight for each unit's patterns; it is empty for `tree_path`."""
    missed, met_share, weight = np.empty(_PATTERNS, np.uint8), np.empty(SLOTS), np.empty(_PATTERNS)
    leaf_table, unit_table = np.empty(_PATTERNS * SLOTS), np.empty(_PATTERNS * SLOTS)
    for unit in range(len(units.root)):
        start, root = units.start[unit], units.root[unit]
        n_patterns = units.start[unit + 1] - start
        unit_table[: n_patterns * SLOTS] = 0.0
        for leaf in range(root, nodes.end[root]):
            if nodes.column[leaf] != LEAF:
                continue
            on_path = _trace(nodes, units, unit, leaf, n_patterns, missed, met_share)
            weight[: on_path + 1] = 0.0
            if len(counts):
                for pattern in range(n_patterns):
                    weight[missed[pattern]] += counts[start + pattern]
            else:
                _independent_weights(on_path, met_share, weight)
            _solve_leaf(on_path, weight, gains, leaf_table)
            value = np.float64(nodes.value[leaf])
            for pattern in range(n_patterns):
                add_scaled(unit_table, pattern * SLOTS, leaf_table, np.int64(missed[pattern]) * SLOTS, value)
        for index in range(n_patterns * SLOTS):
            table[np.uint64(start * SLOTS + index)] = unit_table[index]


@inlined
def _trace(
    nodes: Nodes,
    units: Units,
    unit: int,
    leaf: int,
    n_patterns: int,
    missed: NDArray[np.uint8],
    met_share: NDArray[np.float64],
) -> int:
    """Find the slots that each pattern misses on the way to a leaf; return the slots on that path."""
    on_path = (1 << units.path_bits[unit]) - 1
    for pattern in range(n_patterns):
        missed[pattern] = pattern & on_path
    for slot in range(SLOTS):
        met_share[slot] = 1.0
    child = leaf
    while nodes.parent[child] >= 0:
        node = nodes.parent[child]
        slot, bit = units.slot[node - units.first], units.bit[node - units.first]
        met_share[slot] *= nodes.share[child]
        on_path |= 1 << slot
        if node >= units.root[unit]:
            wanted = 0 if child == node + 1 else bit
            for pattern in range(n_patterns):
                missed[pattern] |= (pattern & bit != wanted) << slot
        child = node
    return int(on_path)


@inlined
def _independent_weights(on_path: int, met_share: NDArray[np.float64], weight: NDArray[np.float64]) -> None:
    weight[0] = 1.0
    for slot in range(SLOTS):
        if on_path >> slot & 1:
            for lower in range(1 << slot):
                weight[np.uint64(lower + (1 << slot))] = weight[lower] * (1.0 - met_share[slot])
                weight[lower] *= met_share[slot]


@inlined
def _solve_leaf(
    on_path: int, weight: NDArray[np.float64], gains: NDArray[np.float64], values: NDArray[np.float64]
) -> None:
    """Fill `values[A * SLOTS + slot]` for a leaf of value 1, given the `weight` of each B."""
    for index in range((on_path + 1) * SLOTS):
        values[index] = 0.0
    for b in range(1, on_path + 1):
        weight_b = weight[np.uint64(b)]
        if weight_b == 0.0:
            continue
        free, size_b = on_path & ~b, _SIZE[np.uint64(b)]
        a = free
        while True:  # over the subsets of `free`
            add_scaled(values, a * SLOTS, _MEMBERS, b * SLOTS, weight_b * gains[size_b, _SIZE[np.uint64(a)]])
            if a == 0:
                break
            a = (a - 1) & free
    a = on_path
    while a:
        gained = weight[0]
        for slot in range(SLOTS):
            gained += values[np.uint64(a * SLOTS + slot)]
        add_scaled(values, a * SLOTS, _MEMBERS, a * SLOTS, -gained / _SIZE[a])
        a = (a - 1) & on_path
