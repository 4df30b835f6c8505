"""The flat form of an ensemble, and the one rule that sends rows left or right."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sparkml_axnn.jit import inlined
from sparkml_axnn.trees.simd import TILE, at_least, in_set

LEAF = -1
NO_ROWS = np.uint64(0)
SUMMED_NODES = 1 << 12  # Contributions are summed in float32 over about so many nodes, and in float64 across those.
_WORDS_WORTH_VECTORS = 4  # Past 128 categories, a look-up for each row beats a pass for each word.


class Nodes(NamedTuple):
    """Every tree's nodes in preorder: a split's children are `node + 1` and `end[node + 1]`.

    A row goes right where its value is >= `threshold`, or, at a categorical split, where its code
    is in the bit set `members[set_start[node]:set_start[node + 1]]`. NaN follows `missing_right`.
    """

    column: NDArray[np.int32]  # LEAF for a leaf
    threshold: NDArray[np.float32]
    missing_right: NDArray[np.bool_]
    set_start: NDArray[np.int32]
    members: NDArray[np.uint32]
    value: NDArray[np.floating]  # zero for a split
    share: NDArray[np.float64]  # of the parent's training cover
    parent: NDArray[np.int32]  # -1 for a root
    end: NDArray[np.int32]  # one past the node's subtree
    depth: NDArray[np.int32]


class Tiles(NamedTuple):
    """A matrix cut into tiles of 64 rows, the last one padded with zeros."""

    values: NDArray[np.float32]  # (tile, column, row)
    missing: NDArray[np.uint64]  # (tile, column) masks
    n_rows: int


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    skip = -raw.ctypes.data % 64
    return raw[skip : skip + size].view(dtype).reshape(shape)


def to_tiles(matrix: NDArray[np.float32]) -> Tiles:
    n_rows, n_columns = matrix.shape
    whole, rest = divmod(n_rows, TILE)
    values = aligned_zeros((whole + bool(rest), n_columns, TILE), np.float32)
    values[:whole] = matrix[: whole * TILE].reshape(whole, TILE, n_columns).transpose(0, 2, 1)
    values[whole:, :, :rest] = matrix[whole * TILE :].T
    missing = np.packbits(np.isnan(values).ravel(), bitorder="little").view(np.uint64)
    return Tiles(values, missing.reshape(len(values), n_columns), n_rows)


@inlined
def split_rows(nodes: Nodes, node: int, tiles: Tiles, first: int, count: int, right: NDArray[np.uint64]) -> None:
    """Fill `right[:count]` with the masks of the rows that go right, for tiles from `first` on."""
    column = nodes.column[node]
    stride = tiles.values.shape[1] * TILE
    offset = first * stride + column * TILE
    start = nodes.set_start[node]
    n_words = nodes.set_start[node + 1] - start
    if n_words == 0:
        threshold = nodes.threshold[node]
        for tile in range(count):
            right[tile] = at_least(tiles.values, offset + tile * stride, threshold)
    else:
        for tile in range(count):
            right[tile] = _in_category_set(nodes.members, start, n_words, tiles.values, first + tile, column)
    if nodes.missing_right[node]:
        for tile in range(count):
            right[tile] |= tiles.missing[np.uint64(first + tile), np.uint64(column)]


@inlined
def _in_category_set(
    members: NDArray[np.uint32], start: int, n_words: int, values: NDArray[np.float32], tile: int, column: int
) -> np.uint64:
    mask = NO_ROWS
    if n_words <= _WORDS_WORTH_VECTORS:
        offset = (tile * values.shape[1] + column) * TILE
        for word in range(n_words):
            mask |= in_set(values, offset, np.float32(32 * word), members[start + word])
    else:
        for row in range(TILE):
            mask |= np.uint64(is_member(members, start, start + n_words, values[tile, column, row])) << np.uint64(row)
    return mask


@inlined
def is_member(members: NDArray[np.uint32], start: int, stop: int, code: np.float32) -> bool:
    if not 0 <= code < 32 * (stop - start):
        return False
    return bool(members[start + (int(code) >> 5)] >> (int(code) & 31) & 1)
