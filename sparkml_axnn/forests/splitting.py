"""Histograms of a batch of nodes, their best splits, and the rows' move to the children.

A *bag* has a line for each row that a tree drew: 1, its weight, its weight times its label, and its number. The first
three are whole numbers, so their sums are exact in any order. For a 0/1 label, squared error ranks splits as Gini does.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from sparkml_axnn.jit import hot_kernel, inlined, kernel
from sparkml_axnn.trees.nodes import LEAF
from sparkml_axnn.trees.simd import prefetch
from sparkml_axnn.vectors import load, step, store

COUNT, WEIGHT, TOTAL, ROW = range(4)
LINE = 4  # its width
_COMMON_LEVEL = 20  # rows
_AHEAD = 12  # rows between a prefetch and its use


class Columns(NamedTuple):
    n_bins: NDArray[np.int64]  # the last of them is for missing values
    is_category: NDArray[np.bool_]
    sign: NDArray[np.int64]  # 1 or -1 under a monotone constraint


class Open(NamedTuple):
    """Nodes that may split."""

    start: NDArray[np.int64]  # of this worker's lines in the bag
    stop: NDArray[np.int64]
    sums: NDArray[np.float64]  # (node, LINE), over all workers
    bounds: NDArray[np.float64]  # (node, [low, high]) for the mean label, from monotone splits above


class Candidates(NamedTuple):
    """The columns that each node may split on."""

    first: NDArray[np.int64]  # by node, and one more
    column: NDArray[np.int64]
    offset: NDArray[np.int64]  # by candidate, and one more: its first bin in the histograms


class Splits(NamedTuple):
    column: NDArray[np.int64]  # LEAF for none
    varies: NDArray[np.bool_]  # whether any candidate had two values
    gain: NDArray[np.float64]  # the fall in weighted squared error
    left: NDArray[np.float64]  # (node, LINE)
    first_right: NDArray[np.int64]  # of a numeric split's bins
    goes_right: NDArray[np.bool_]  # (node, bin)


@step(types.void)
def _add_line(builder: Any, sums: Any, target: Any, lines: Any, source: Any) -> None:
    store(builder, sums, target, builder.fadd(load(builder, sums, target, LINE), load(builder, lines, source, LINE)))


@step(types.void)
def _copy_line(builder: Any, copies: Any, target: Any, lines: Any, source: Any) -> None:
    store(builder, copies, target, load(builder, lines, source, LINE))


@hot_kernel
def add_histograms(
    bins: NDArray[np.unsignedinteger],
    bag: NDArray[np.float64],
    nodes: Open,
    tried: Candidates,
    sums: NDArray[np.float64],
) -> None:
    for node in range(len(nodes.start)):
        first, last = tried.first[node], tried.first[node + 1]
        columns, offsets, stop = tried.column[first:last], tried.offset[first:last], nodes.stop[node]
        for line in range(nodes.start[node], stop):
            ahead = np.int64(bag[np.uint64(min(line + _AHEAD, stop - 1)), ROW]) * bins.shape[1]
            prefetch(bins, ahead + columns[0])
            prefetch(bins, ahead + columns[len(columns) - 1])
            row = bins[np.uint64(np.int64(bag[np.uint64(line), ROW]))]
            for place in range(len(columns)):
                _add_line(sums, (offsets[place] + row[np.uint64(columns[place])]) * LINE, bag, line * LINE)


@kernel
def best_splits(
    histograms: NDArray[np.float64],
    nodes: Open,
    tried: Candidates,
    columns: Columns,
    least_rows: int,
) -> Splits:
    size, most_bins = len(nodes.start), columns.n_bins[tried.column].max()
    splits = Splits(
        np.full(size, LEAF), np.zeros(size, np.bool_), np.zeros(size), np.zeros((size, LINE)),
        np.zeros(size, np.int64), np.zeros((size, most_bins), np.bool_),
    )  # fmt: skip
    filled, pooled = np.empty(most_bins, np.uint64), np.empty(most_bins, np.uint64)
    for node in range(size):
        for place in range(tried.first[node], tried.first[node + 1]):
            column, histogram = tried.column[place], histograms[tried.offset[place] : tried.offset[place + 1]]
            rare = _pool_rare(histogram, min(least_rows, _COMMON_LEVEL) if columns.is_category[column] else 0, pooled)
            order = _filled_bins(histogram, columns.is_category[column], filled)
            has_missing = not columns.is_category[column] and histogram[-1, COUNT] > 0
            splits.varies[node] |= len(order) + has_missing > 1
            for missing_left in range(1 + has_missing):
                cut = _best_cut(histogram, order, missing_left, columns.sign[column], least_rows, nodes, node, splits)
                if cut >= 0:
                    splits.column[node] = column
                    _route(histogram, order, cut, missing_left, columns.is_category[column], nodes, node, splits)
                    for index in rare:
                        splits.goes_right[node, index] = splits.goes_right[node, rare[0]]
    return splits


@kernel
def _pool_rare(histogram: NDArray[np.float64], least: int, pooled: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Move the sums of the levels with too few rows to the first of them, and return those levels.

    Sorted one by one, rare levels always offer a split that fits their noise.
    """
    count = 0
    for index in range(len(histogram) if least > 1 else 0):
        if 0 < histogram[index, COUNT] < least:
            pooled[count], count = index, count + 1
    for index in pooled[1:count]:
        for place in range(LINE):
            histogram[pooled[0], place] += histogram[index, place]
            histogram[index, place] = 0
    return pooled[:count]


@kernel
def _filled_bins(histogram: NDArray[np.float64], is_category: bool, filled: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A number's bins in order, less missing; or a category's by mean label, where its best split is a cut."""
    count = np.uint64(0)
    for index in range(len(histogram) - (not is_category)):
        filled[count] = index
        count += np.uint64(histogram[index, COUNT] > 0)
    order = filled[:count]
    if is_category:
        return order[np.argsort(histogram[:, TOTAL][order] / histogram[:, WEIGHT][order], kind="mergesort")]
    return order


@inlined
def _best_cut(
    histogram: NDArray[np.float64], order: NDArray[np.uint64], missing_left: int, sign: int, least_rows: int,
    nodes: Open, node: int, splits: Splits,
) -> int:  # fmt: skip
    """How many of the bins in `order` to send left, if that beats the node's best so far; else -1."""
    rows, weight, total = nodes.sums[node, COUNT], nodes.sums[node, WEIGHT], nodes.sums[node, TOTAL]
    low, high, missing = nodes.bounds[node, 0], nodes.bounds[node, 1], histogram[len(histogram) - 1]
    left_rows, left_weight = missing_left * missing[COUNT], missing_left * missing[WEIGHT]
    left_total, best, cut = missing_left * missing[TOTAL], splits.gain[node] * weight, -1
    for place in range(len(order) - missing_left):
        line = histogram[order[place]]
        left_rows, left_weight, left_total = (
            left_rows + line[COUNT],
            left_weight + line[WEIGHT],
            left_total + line[TOTAL],
        )
        right_weight, lean = weight - left_weight, total * left_weight - left_total * weight
        if lean * lean <= best * left_weight * right_weight or min(left_rows, rows - left_rows) < least_rows:
            continue
        left_mean, right_mean = left_total / left_weight, (total - left_total) / right_weight
        rise = min(max(right_mean, low), high) - min(max(left_mean, low), high)
        rounding = 2 * (left_rows / left_weight + (rows - left_rows) / right_weight)
        parts_off_missing = place == len(order) - 1  # which no monotone constraint orders
        if (sign * rise if sign and not parts_off_missing else abs(rise)) > rounding:
            best, cut = lean * lean / (left_weight * right_weight), place + 1
            splits.gain[node] = best / weight
            splits.left[node, COUNT], splits.left[node, WEIGHT], splits.left[node, TOTAL] = (
                left_rows,
                left_weight,
                left_total,
            )
    return cut


@kernel
def _route(
    histogram: NDArray[np.float64], order: NDArray[np.uint64], cut: int, missing_left: int, is_category: bool,
    nodes: Open, node: int, splits: Splits,
) -> None:  # fmt: skip
    """Set each bin's side. Missing values and levels that the node has not met join its heavier child."""
    goes_right, missing = splits.goes_right[node], len(histogram) - 1
    is_right_heavier = 2 * splits.left[node, WEIGHT] < nodes.sums[node, WEIGHT]
    goes_right[:], splits.first_right[node] = False, 0
    if is_category:
        for index in order[:cut] if is_right_heavier else order[cut:]:
            goes_right[index] = True
        if is_right_heavier:  # The sides swap, so that the set to keep is the smaller.
            splits.left[node] = nodes.sums[node] - splits.left[node]
        return
    first_right = np.int64(order[cut - 1] + order[cut]) // 2 + 1 if cut < len(order) else missing
    splits.first_right[node], goes_right[first_right:missing] = first_right, True
    goes_right[missing] = not missing_left if histogram[missing, COUNT] else is_right_heavier


@hot_kernel
def partition(
    bins: NDArray[np.unsignedinteger], bag: NDArray[np.float64], spare: NDArray[np.float64],
    nodes: Open, splits: Splits, middle: NDArray[np.int64],
) -> None:  # fmt: skip
    """Put each split node's left lines before its right ones, which then start at `middle`."""
    for node in range(len(nodes.start)):
        column, goes_right, stop = splits.column[node], splits.goes_right[node], nodes.stop[node]
        if column == LEAF:
            continue
        left, right = nodes.start[node], 0
        for line in range(nodes.start[node], stop):
            prefetch(bins, np.int64(bag[np.uint64(min(line + 2 * _AHEAD, stop - 1)), ROW]) * bins.shape[1] + column)
            is_right = goes_right[bins[np.uint64(np.int64(bag[np.uint64(line), ROW])), np.uint64(column)]]
            _copy_line(spare, right * LINE, bag, line * LINE)
            _copy_line(bag, left * LINE, bag, line * LINE)
            left, right = left + 1 - is_right, right + is_right
        middle[node] = left
        for line in range(right):
            _copy_line(bag, (left + line) * LINE, spare, line * LINE)
