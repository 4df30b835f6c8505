"""Let float32 trees decide as a model in double precision does.

Each of a column's edges gets its own float32 *stand-in*, in the same order. A value is rounded to float32, and
then held between the stand-ins of the edges around it, so rounding never carries it across a split.
"""

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.features.bins import bins_of

LARGEST = 1e37  # Infinities stop here: beyond real values, with room left for XGBoost's last bin edge.


def rounded_up(values: NDArray[np.floating]) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
        return np.where(single < values, np.nextafter(single, np.float32(np.inf)), single)


def stand_ins(edges: NDArray[np.float64]) -> NDArray[np.float32]:
    """Where two edges round to one float32, the later takes the next."""
    bits = rounded_up(np.clip(edges, -LARGEST, LARGEST)).view(np.int32).astype(np.int64)
    rank, place = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits), np.arange(len(bits))
    rank = np.maximum.accumulate(rank - place) + place
    return np.copysign(np.abs(rank).astype(np.int32).view(np.float32), rank.astype(np.float32))


class Narrowing:
    """`edges` are the least doubles that go right at a column's splits, ascending."""

    def __init__(self, edges: list[float]) -> None:
        self._edges, infinity = np.array(edges), np.float32(np.inf)
        limits = stand_ins(self._edges)
        self._lowest = np.r_[-infinity, limits, -infinity]  # by bin; the last is for NaN
        self._highest = np.r_[np.nextafter(limits, -infinity), infinity, infinity]

    def hold(self, numbers: NDArray[np.floating], rounded: NDArray[np.float32]) -> None:
        bins = bins_of(numbers.astype(np.float64), self._edges)
        np.clip(rounded, self._lowest[bins], self._highest[bins], out=rounded)
