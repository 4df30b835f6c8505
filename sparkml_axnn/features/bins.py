"""Cut a numeric column into bins. A bin holds the values from one edge up to, but not at, the next."""

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.jit import inlined, kernel

_SCANNED_EDGES = 32  # Up to here, a vector pass for each edge beats a binary search for each row.


def bin_edges(values: NDArray[np.float32], weights: NDArray[np.float64], max_bins: int) -> NDArray[np.float32]:
    """A bin for each distinct value or, where there are too many, bins of about equal weight."""
    distinct = np.unique(values)
    if len(distinct) <= max_bins:
        return distinct[1:]
    tops = np.quantile(values, np.arange(1, max_bins) / max_bins, weights=weights, method="inverted_cdf")
    # A bin ends after a tied value, unless that value is the largest: then one ends before it.
    return np.unique(distinct[np.minimum(np.searchsorted(distinct, tops, side="right"), len(distinct) - 1)])


def parting_edges(margins: NDArray[np.float64], weights: NDArray[np.float64], max_bins: int) -> NDArray[np.float64]:
    """As `bin_edges`, but halfway between margins, so that rounding never parts the rows that tie."""
    order = np.argsort(margins)
    margins, at_most = margins[order], np.cumsum(weights[order])
    gaps = np.flatnonzero(np.diff(margins) > 1e-6 * np.abs(margins).max())
    if len(gaps) >= max_bins:
        wanted = np.arange(1, max_bins) / max_bins * at_most[-1] * (1 - 1e-12)
        gaps = np.unique(gaps[np.searchsorted(at_most[gaps[:-1]], wanted)])
    return np.asarray((margins[gaps] + margins[gaps + 1]) / 2)


@inlined
def find_pieces(
    lower: NDArray[np.floating], first: int, last: int, values: NDArray[np.floating], pieces: NDArray[np.int32]
) -> None:
    """Each value's piece among `first:last`; NaN gets the first. With no branch to mispredict, it is quick."""
    for row in range(len(values)):
        pieces[row] = first
    if last - first <= _SCANNED_EDGES:
        for piece in range(first + 1, last):
            edge = lower[piece]
            for row in range(len(values)):
                pieces[row] += values[row] >= edge
        return
    remaining = last - first
    while remaining > 1:
        half = remaining // 2
        for row in range(len(values)):
            pieces[row] += half * (values[row] >= lower[np.uint64(pieces[row] + half)])
        remaining -= half


@kernel
def bins_of(values: NDArray[np.floating], edges: NDArray[np.floating]) -> NDArray[np.uint32]:
    """Each value's bin, and one past the last for NaN."""
    pieces = np.empty(len(values), np.int32)
    find_pieces(edges, -1, len(edges), values, pieces)  # The first piece's lower end is never read.
    for row in range(len(values)):
        pieces[row] = len(edges) + 1 if np.isnan(values[row]) else pieces[row] + 1
    return pieces.view(np.uint32)
