"""Lay out trees that are given by child links as `Nodes`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparkml_axnn.trees.nodes import LEAF, Nodes


class LinkedTrees(NamedTuple):
    """All trees' nodes in any order. Links index the whole arrays, and are negative at leaves."""

    roots: NDArray[np.int64]
    left: NDArray[np.int64]
    right: NDArray[np.int64]
    column: NDArray[np.int64]
    threshold: NDArray[np.floating]  # float32, by the time that they are laid out
    missing_right: NDArray[np.bool_]
    value: NDArray[np.floating]
    cover: NDArray[np.float64]
    right_categories: Mapping[int, ArrayLike]  # by categorical split


def join_trees(parts: Sequence[LinkedTrees]) -> LinkedTrees:
    starts = np.cumsum([0, *(len(part.left) for part in parts[:-1])]).tolist()
    moved = [
        part._replace(
            roots=part.roots + start,
            left=np.where(part.left < 0, -1, part.left + start),
            right=np.where(part.left < 0, -1, part.right + start),
            right_categories={node + start: codes for node, codes in part.right_categories.items()},
        )
        for part, start in zip(parts, starts, strict=True)
    ]
    *arrays, categories = zip(*moved, strict=True)
    merged = {node: codes for own in categories for node, codes in own.items()}
    return LinkedTrees._make([*map(np.concatenate, arrays), merged])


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
        int(place[node]): np.asarray(codes, np.int64)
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


def _bit_sets(sets: Mapping[int, NDArray[np.int64]], n_nodes: int) -> tuple[NDArray[np.int32], NDArray[np.uint32]]:
    words = np.zeros(n_nodes + 1, np.int32)
    for node, codes in sets.items():
        words[node + 1] = codes.max(initial=0) // 32 + 1
    start = np.cumsum(words, dtype=np.int32)
    members = np.zeros(start[-1], np.uint32)
    for node, codes in sets.items():
        np.bitwise_or.at(members, start[node] + codes // 32, (1 << codes % 32).astype(np.uint32))
    return start, members
