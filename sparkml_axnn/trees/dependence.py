"""Every 1-D and 2-D partial dependence of an ensemble, from one pass over the rows.

Once one or two players are set to grid points, a row reaches a leaf only if it misses no other player's conditions.
So a leaf needs just the weight of the rows that miss none (W), player j alone (W_j), or j and k alone (W_jk).
With q_j = 1 at the points that meet j's conditions, a leaf of value 1 adds

    to j's singles:          (W + W_j) q_j - W
    to (j, k)'s doubles:     (W + W_j + W_k + W_jk) q_j q_k - (W + W_j) q_j - (W + W_k) q_k + W

Rows are bits of masks, and the grid's points ride along as further rows.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from sparkml_axnn.jit import hot_kernel, inlined
from sparkml_axnn.trees.ensemble import TreeEnsemble
from sparkml_axnn.trees.nodes import LEAF, NO_ROWS, Nodes, Tiles, aligned_zeros, split_rows
from sparkml_axnn.trees.paths import Paths, trace_paths
from sparkml_axnn.trees.simd import TILE, count_bits
from sparkml_axnn.whatif import UNTOUCHED, Dependence, Grid, Matrix

_FEW_WEIGHTS = 4  # Rows of one weight are counted by the word, so up to this many weights get a pass each.
_RIGHT, _MISSED, _ONE, _TWO, _THREE, _MASKS = range(6)  # The last three are the rows that miss at least so many.


class _Rows(NamedTuple):
    tiles: Tiles  # the rows, padded to whole tiles, and then the points
    n_tiles: int  # of the rows
    weights: NDArray[np.float64]  # by row; or empty, where all have `weight`
    weight: float


class _Leaf(NamedTuple):
    """By slot."""

    depth: NDArray[np.int64]  # of its player's last condition
    player: NDArray[np.int64]
    alone: NDArray[np.float64]  # W_j
    meets: NDArray[np.float64]  # (slot, point): q_j
    exactly: NDArray[np.uint64]  # (none or one or two, tile): the rows that miss so many
    partners: NDArray[np.uint64]


def tree_dependence(ensemble: TreeEnsemble, matrix: Matrix, weights: NDArray[np.float64], grid: Grid) -> Dependence:
    sums, distinct, n_players = Dependence.zeros(grid), np.unique(weights), len(grid.sizes)
    sums.total[0] = (ensemble.intercept + ensemble.offset) * weights.sum()
    player_of = np.where(grid.player_of == UNTOUCHED, n_players, grid.player_of).astype(np.int32)  # They act as one.
    paths = trace_paths(ensemble.nodes, player_of)
    n_slots, pair_starts = int(paths.n_slots.max()), grid.pair_starts()
    for weight in distinct if len(distinct) <= _FEW_WEIGHTS else [None]:
        own = matrix if weight is None or len(distinct) == 1 else matrix[weights == weight]
        n_tiles, padding = -(-len(own) // TILE), -len(own) % TILE
        tiles = ensemble.tiles(np.concatenate([own, np.zeros((padding, own.shape[1]), np.float32), grid.points]))
        rows = _Rows(tiles, n_tiles, np.array(weights if weight is None else [], np.float64), float(weight or 1))
        masks = aligned_zeros((ensemble.max_depth + 1, _MASKS, -(-len(tiles.values) // 8) * 8), np.uint64)
        masks[0, _ONE:, n_tiles - 1] = ~(~NO_ROWS >> np.uint64(padding))  # Padding misses too many to count.
        leaf = _Leaf(
            np.empty(n_slots, np.int64),
            np.empty(n_slots, np.int64),
            np.empty(n_slots),
            np.empty((n_slots, len(grid.points))),
            np.empty((3, n_tiles), np.uint64),
            np.empty(n_tiles, np.uint64),
        )
        _walk(ensemble.nodes, paths, player_of, rows, masks, grid.sizes, pair_starts, leaf, sums)
    return sums


@hot_kernel
def _walk(
    nodes: Nodes, paths: Paths, player_of: NDArray[np.int32], rows: _Rows, masks: NDArray[np.uint64],
    sizes: NDArray[np.int64], pair_starts: NDArray[np.int64], leaf: _Leaf, sums: Dependence,
) -> None:  # fmt: skip
    n_all = len(rows.tiles.values)
    for node in range(len(nodes.column)):
        depth, parent = nodes.depth[node], nodes.parent[node]
        here = masks[depth]
        if depth:
            above, before = masks[depth - 1], masks[nodes.depth[paths.earlier[parent]], _MISSED]
            flip = NO_ROWS if node == parent + 1 else ~NO_ROWS
            for tile in range(n_all):
                here[_MISSED, tile] = before[tile] | (above[_RIGHT, tile] ^ flip)
            for tile in range(n_all):
                here[_ONE, tile] = above[_ONE, tile] | here[_MISSED, tile]
            for count in (_TWO, _THREE):
                for tile in range(n_all):
                    here[count, tile] = above[count, tile] | (
                        above[count - 1, tile] & (here[_MISSED, tile] ^ before[tile])
                    )
        if nodes.column[node] != LEAF:
            split_rows(nodes, node, rows.tiles, 0, n_all, here[_RIGHT])
            continue
        for slot in range(paths.n_slots[node]):
            leaf.depth[slot] = 0
        child = node
        while nodes.parent[child] >= 0:
            slot = paths.slot[nodes.parent[child]]
            leaf.depth[slot] = max(leaf.depth[slot], nodes.depth[child])
            leaf.player[slot], child = player_of[nodes.column[nodes.parent[child]]], nodes.parent[child]
        for tile in range(rows.n_tiles):
            leaf.exactly[0, tile] = ~here[_ONE, tile]
        for count in (1, 2):
            for tile in range(rows.n_tiles):
                leaf.exactly[count, tile] = here[_ONE + count - 1, tile] & ~here[_ONE + count, tile]
        value = np.float64(nodes.value[node])
        arrivals = _weight_of_both(rows, leaf.exactly[0], leaf.exactly[0])
        sums.total[0] += value * arrivals
        _add_singles(value, arrivals, paths.n_slots[node], rows, masks, sizes, leaf, sums.singles)
        if len(sums.doubles):
            _add_doubles(value, arrivals, paths.n_slots[node], rows, masks, sizes, pair_starts, leaf, sums.doubles)


@inlined
def _weight_of_both(rows: _Rows, first: NDArray[np.uint64], second: NDArray[np.uint64]) -> float:
    if len(rows.weights):
        total = 0.0
        for tile in range(rows.n_tiles):
            both = first[tile] & second[tile]
            while both:
                total += rows.weights[np.uint64(tile * TILE) + trailing_zeros(both)]
                both &= both - np.uint64(1)
        return total
    count = np.uint64(0)
    for tile in range(rows.n_tiles):
        count += count_bits(first[tile] & second[tile])
    return float(count * rows.weight)


@hot_kernel
def _add_singles(
    value: float, arrivals: float, n_slots: int, rows: _Rows, masks: NDArray[np.uint64],
    sizes: NDArray[np.int64], leaf: _Leaf, singles: NDArray[np.float64],
) -> None:  # fmt: skip
    for slot in range(n_slots):
        player, missed = leaf.player[slot], masks[leaf.depth[slot], _MISSED]
        if player < len(sizes):
            alone = leaf.alone[slot] = _weight_of_both(rows, leaf.exactly[1], missed)
            for point in range(sizes[player]):
                meets = leaf.meets[slot, point] = ~np.int64(missed[rows.n_tiles + point // TILE]) >> (point % TILE) & 1
                singles[player, point] += value * ((arrivals + alone) * meets - arrivals)


@hot_kernel
def _add_doubles(
    value: float, arrivals: float, n_slots: int, rows: _Rows, masks: NDArray[np.uint64], sizes: NDArray[np.int64],
    pair_starts: NDArray[np.int64], leaf: _Leaf, doubles: NDArray[np.float64],
) -> None:  # fmt: skip
    for one in range(n_slots):
        first, missed = leaf.player[one], masks[leaf.depth[one], _MISSED]
        if first == len(sizes):
            continue
        for tile in range(rows.n_tiles):
            leaf.partners[tile] = leaf.exactly[2, tile] & missed[tile]
        for two in range(n_slots):
            second = leaf.player[two]
            if second == len(sizes) or pair_starts[first, second] < 0:
                continue
            both = _weight_of_both(rows, leaf.partners, masks[leaf.depth[two], _MISSED])
            table, width, meets = doubles[pair_starts[first, second] :], sizes[second], leaf.meets[two]
            for point in range(sizes[first]):
                if leaf.meets[one, point]:
                    level, step = -value * leaf.alone[one], value * (leaf.alone[one] + both)
                else:
                    level, step = value * arrivals, -value * (arrivals + leaf.alone[two])
                for other in range(width):
                    table[np.uint64(point * width + other)] += level + step * meets[other]
