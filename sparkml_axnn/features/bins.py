"""Cut a numeric column into bins. A bin holds the values from one edge up to, but not at, the next."""

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.jit import kernel


def bin_edges(values: NDArray[np.float32], weights: NDArray[np.float64], max_bins: int) -> NDArray[np.float32]:
    """A bin for each distinct value or, where there are too many, bins of about equal weight."""
    distinct = np.unique(values)
    if len(distinct) <= max_bins:
        return distinct[1:]
    tops = np.quantile(values, np.arange(1, max_bins) / max_bins, weights=weights, method="inverted_cdf")
    # A bin ends after a tied value, unless that value is the largest: then one ends before it.
    return np.unique(distinct[np.minimum(np.searchsorted(distinct, tops, side="right"), len(distinct) - 1)])


@kernel
def bins_of(values: NDArray[np.floating], edges: NDArray[np.floating]) -> NDArray[np.uint32]:
    """Each value's bin, and one past the last for NaN. With no branch to mispredict, it far outruns `searchsorted`."""
    bins, span = np.zeros(len(values), np.uint32), len(edges) + 1
    while span > 1:
        half = np.uint32(span // 2)
        for row in range(len(values)):
            bins[row] += half * np.uint32(values[row] >= edges[bins[row] + half - np.uint32(1)])
        span -= span // 2
    for row in range(len(values)):
        if np.isnan(values[row]):
            bins[row] = len(edges) + 1
    return bins
