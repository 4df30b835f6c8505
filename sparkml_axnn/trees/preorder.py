"""Lay out trees that are given by child links as `Nodes`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.trees.nodes import LEAF, Nodes


class LinkedTrees(NamedTuple):
    """All trees' nodes in any order. Links index the whole arrays, and are negative at leaves."""

    roots: NDArray[np.int64]
    left: NDArray[np.int64]
    right: NDArray[np.int64]
    column: NDArray[np.int64]
    threshold: NDArray[np.float32]
    missing_right: NDArray[np.bool_]
    value: NDArray[np.floating]
    cover: NDArray[np.float64]
    right_categories: Mapping[int, Sequence[int]]  # by categorical split


def to_preorder(trees: LinkedTrees) -> Nodes:
    """Nodes that no root leads to, such as pruned ones, are dropped."""
    left, right = trees.left, trees.right
    levels = []  # the splits at each depth
    level = trees.roots
    while len(level := level[left[level] >= 0]):
        levels.append(level)
        level = np.concatenate([left[level], right[level]])

    size = np.ones(len(left), np.int64)
    for splits in reversed(levels):
        size[splits] += size[left[splits]] + size[right[splits]]

    place, parent = np.full(len(left), -1), np.full(len(left), -1)
    depth, share = np.zeros(len(left), np.int32), np.ones(len(left))
    place[trees.roots] = np.cumsum(size[trees.roots]) - size[trees.roots]
    for splits in levels:
        place[left[splits]] = place[splits] + 1
        place[right[splits]] = place[splits] + 1 + size[left[splits]]
        cover = trees.cover[left[splits]] + trees.cover[right[splits]]
        for child in (left[splits], right[splits]):
            parent[child], depth[child] = place[splits], depth[splits] + 1
            share[child] = np.divide(trees.cover[child], cover, out=np.full(len(cover), 0.5), where=cover > 0)

    order = np.argsort(place)[np.count_nonzero(place < 0) :]
    is_leaf = left[order] < 0
    category_sets = {
        int(place[node]): codes
        for node, codes in trees.right_categories.items()
        if place[node] >= 0 and left[node] >= 0
    }
    set_start, members = _bit_sets(category_sets, len(order))
    return Nodes(
        column=np.where(is_leaf, LEAF, trees.column[order]).astype(np.int32),
        threshold=np.where(is_leaf | (np.diff(set_start) > 0), np.float32(0), trees.threshold[order]),
        missing_right=trees.missing_right[order] & ~is_leaf,
        set_start=set_start,
        members=members,
        value=np.where(is_leaf, trees.value[order], 0),
        share=share[order],
        parent=parent[order].astype(np.int32),
        end=(place + size)[order].astype(np.int32),
        depth=depth[order],
    )


def _bit_sets(sets: Mapping[int, Sequence[int]], n_nodes: int) -> tuple[NDArray[np.int32], NDArray[np.uint32]]:
    words = np.zeros(n_nodes + 1, np.int32)
    for node, codes in sets.items():
        words[node + 1] = max(codes, default=0) // 32 + 1
    start = np.cumsum(words, dtype=np.int32)
    bits = np.zeros(32 * int(start[-1]), np.bool_)
    for node, codes in sets.items():
        bits[32 * int(start[node]) :][list(codes)] = True
    return start, np.packbits(bits, bitorder="little").view(np.uint32)
