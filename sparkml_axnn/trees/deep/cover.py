"""The `tree_path` game, in one walk of each tree with rows as the vector lanes.

With m_j = 1 where the loan meets player j's conditions, z_j the share of cover that does, and
f_j(t) = z_j (1 - t) + m_j t, a leaf gives player i its value times the integral over t in [0, 1] of

    (m_i - z_i) / f_i(t) * the product over j of f_j(t).

That is a polynomial, so Gauss-Legendre points give it exactly. The product is built edge by edge on the
way down. On the way up, leaves' products are summed, and each edge credits its player with that sum times
the change that it makes to the first factor. See Yu, Bifet, Read and Xu, "Linear TreeShap" (2022).
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from sparkml_axnn.jit import hot_kernel, inlined
from sparkml_axnn.trees.nodes import LEAF, NO_ROWS, Nodes, Tiles, aligned_zeros, split_rows
from sparkml_axnn.trees.paths import Paths
from sparkml_axnn.trees.simd import TILE
from sparkml_axnn.vectors import bit_lanes, load, plus, splat, step, store

_BLOCK = 4  # tiles that walk a tree together
_LANES = 32  # rows whose sums fit in registers
_FLOOR = 1e-25  # for products, far below rounding noise: subnormal floats would stall some CPUs
# An edge's constants at each point: its factor and its credit, for rows that still meet its player or now miss it.
_MET_FACTOR, _MISSED_FACTOR, _MET_CREDIT, _MISSED_CREDIT, _CONSTANTS = range(5)


class _Stack(NamedTuple):
    """By depth."""

    terms: NDArray[np.float32]  # (depth, [products, sums], row chunk, point, lane); the last depth stays zero
    constants: NDArray[np.float32]  # (depth, point, constant)
    met: NDArray[np.uint64]  # (depth, tile): the rows that meet the player of the edge into this depth
    right: NDArray[np.uint64]


class CoverGame:
    def __init__(self, nodes: Nodes, paths: Paths, player_of: NDArray[np.int32]) -> None:
        self._trees = nodes, paths, player_of

    def add(self, first: int, last: int, tiles: Tiles, out: NDArray[np.float64]) -> None:
        """Add the whole trees in nodes `first:last` to `out[player, row]`, which has room for whole tiles."""
        nodes, paths, _ = self._trees
        n_points, depths = max(1, (paths.n_slots[first:last].max() + 1) // 2), nodes.depth[first:last].max() + 2
        points, weights = np.polynomial.legendre.leggauss(n_points)
        stack = _Stack(
            aligned_zeros((depths, 2, _BLOCK * TILE // _LANES, n_points, _LANES), np.float32),
            np.empty((depths, n_points, _CONSTANTS), np.float32),
            np.full((depths, _BLOCK), ~NO_ROWS),
            np.empty((depths, _BLOCK), np.uint64),
        )
        stack.terms[0, 0] = 1
        _walk(*self._trees, first, last, (points + 1) / 2, weights / 2, tiles, stack, out)


@hot_kernel
def _walk(
    nodes: Nodes,
    paths: Paths,
    player_of: NDArray[np.int32],
    first: int,
    last: int,
    points: NDArray[np.float64],
    weights: NDArray[np.float64],
    tiles: Tiles,
    stack: _Stack,
    out: NDArray[np.float64],
) -> None:
    for first_tile in range(0, len(tiles.values), _BLOCK):
        n_rows = min(_BLOCK * TILE, tiles.n_rows - first_tile * TILE)
        n_tiles, n_chunks = (n_rows + TILE - 1) // TILE, (n_rows + _LANES - 1) // _LANES
        for node in range(first, last):
            if nodes.depth[node]:
                _set_constants(nodes, paths, node, points, weights, stack)
                _descend(nodes, paths, node, n_tiles, n_chunks, stack)
            if nodes.column[node] != LEAF:
                split_rows(nodes, node, tiles, first_tile, n_tiles, stack.right[nodes.depth[node]])
                continue
            done = node
            while nodes.depth[done] and nodes.end[done] == node + 1:
                row = player_of[nodes.column[nodes.parent[done]]] * out.shape[1] + first_tile * TILE
                _ascend(nodes, paths, done, n_chunks, stack, out, row)
                done = nodes.parent[done]


@inlined
def _set_constants(
    nodes: Nodes, paths: Paths, node: int, points: NDArray[np.float64], weights: NDArray[np.float64], stack: _Stack
) -> None:
    constants = stack.constants[nodes.depth[node]]
    before, after = paths.met_share[paths.earlier[nodes.parent[node]]], paths.met_share[node]
    for point in range(len(points)):
        t, rest = points[point], 1 - points[point]
        undone, met = 1 / (before * rest + t), after * rest + t
        constants[point, _MET_FACTOR] = met * undone
        constants[point, _MISSED_FACTOR] = after * rest * undone
        constants[point, _MET_CREDIT] = weights[point] * ((1 - after) / met - (1 - before) * undone)
        constants[point, _MISSED_CREDIT] = weights[point] * (-1 / rest - (1 - before) * undone)


@inlined
def _descend(nodes: Nodes, paths: Paths, node: int, n_tiles: int, n_chunks: int, stack: _Stack) -> None:
    depth, parent, n_points = nodes.depth[node], nodes.parent[node], stack.terms.shape[3]
    earlier, flip = nodes.depth[paths.earlier[parent]], ~NO_ROWS if node == parent + 1 else NO_ROWS
    for tile in range(n_tiles):
        stack.met[depth, tile] = stack.met[earlier, tile] & (stack.right[depth - 1, tile] ^ flip)
    source, target, share = stack.terms[depth - 1, 0], stack.terms[depth, 0], np.float32(nodes.share[node])
    met_before, met, constants = stack.met[earlier], stack.met[depth], stack.constants[depth]
    for chunk in range(n_chunks):
        _multiply(source, target, met_before, met, chunk, constants, n_points, share)


@inlined
def _ascend(
    nodes: Nodes, paths: Paths, node: int, n_chunks: int, stack: _Stack, out: NDArray[np.float64], row: int
) -> None:
    depth, parent, n_points = nodes.depth[node], nodes.parent[node], stack.terms.shape[3]
    is_split = nodes.column[node] != LEAF
    source, scale = stack.terms[depth, np.int64(is_split)], np.float32(1 if is_split else nodes.value[node])
    target, sibling = (
        stack.terms[depth - 1, 1],
        stack.terms[len(stack.terms) - 1 if node == parent + 1 else depth - 1, 1],
    )
    met_before, met, constants = stack.met[nodes.depth[paths.earlier[parent]]], stack.met[depth], stack.constants[depth]
    for chunk in range(n_chunks):
        _credit(source, scale, sibling, target, met_before, met, chunk, constants, n_points, out, row)


def _lanes_of(builder: Any, masks: Any, chunk: Any) -> Any:
    words = builder.bitcast(masks, ir.IntType(_LANES).as_pointer())
    return bit_lanes(builder, builder.load(builder.gep(words, [chunk])))


def _constant(builder: Any, constants: Any, point: Any, which: int) -> Any:
    place = plus(builder, builder.mul(point, point.type(_CONSTANTS)), which)
    return splat(builder, builder.load(builder.gep(constants, [place])), _LANES)


def _offset(builder: Any, chunk: Any, n_points: Any, point: Any) -> Any:
    return builder.mul(builder.add(builder.mul(chunk, n_points), point), chunk.type(_LANES))


@step(types.void)
def _multiply(
    builder: Any,
    source: Any,
    target: Any,
    met_before: Any,
    met: Any,
    chunk: Any,
    constants: Any,
    n_points: Any,
    share: Any,
) -> None:
    """A child's products from its parent's. Rows that had already missed the player take the plain share."""
    met_before, met = _lanes_of(builder, met_before, chunk), _lanes_of(builder, met, chunk)
    shares, floor = splat(builder, share, _LANES), splat(builder, share.type(_FLOOR), _LANES)
    with cgutils.for_range(builder, n_points) as loop:
        offset = _offset(builder, chunk, n_points, loop.index)
        missed = builder.select(met_before, _constant(builder, constants, loop.index, _MISSED_FACTOR), shares)
        factor = builder.select(met, _constant(builder, constants, loop.index, _MET_FACTOR), missed)
        product = builder.fmul(load(builder, source, offset, _LANES), factor)
        store(builder, target, offset, builder.select(builder.fcmp_ordered(">", product, floor), product, floor))


@step(types.void)
def _credit(
    builder: Any, source: Any, scale: Any, sibling: Any, target: Any, met_before: Any, met: Any,
    chunk: Any, constants: Any, n_points: Any, out: Any, row: Any,
) -> None:  # fmt: skip
    """Pass a finished node's sums up to its parent, and add its edge's credit to `out[row:]`."""
    zeros, scales = splat(builder, scale.type(0), _LANES), splat(builder, scale, _LANES)
    credits = {which: cgutils.alloca_once_value(builder, zeros) for which in (_MET_CREDIT, _MISSED_CREDIT)}
    with cgutils.for_range(builder, n_points) as loop:
        offset = _offset(builder, chunk, n_points, loop.index)
        sums = builder.fmul(load(builder, source, offset, _LANES), scales)
        store(builder, target, offset, builder.fadd(load(builder, sibling, offset, _LANES), sums))
        for which, total in credits.items():
            term = builder.fmul(sums, _constant(builder, constants, loop.index, which))
            builder.store(builder.fadd(builder.load(total), term), total)
    missed = builder.select(_lanes_of(builder, met_before, chunk), builder.load(credits[_MISSED_CREDIT]), zeros)
    credit = builder.select(_lanes_of(builder, met, chunk), builder.load(credits[_MET_CREDIT]), missed)
    place = builder.add(row, builder.mul(chunk, chunk.type(_LANES)))
    old = load(builder, out, place, _LANES)
    store(builder, out, place, builder.fadd(old, builder.fpext(credit, old.type)))
