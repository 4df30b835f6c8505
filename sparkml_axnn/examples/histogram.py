"""The distribution of margins, in bounded space: enough for AUC, KS and a cutoff."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MAX_BINS = 1 << 16


@dataclass(frozen=True)
class MarginHistogram:
    """Each distinct margin has its own bin until there are too many; then the last bits of the floats are dropped.

    The bins that result depend on the set of margins alone, not on the order in which they merge.
    """

    low: NDArray[np.float64]  # the smallest margin in each bin, ascending
    high: NDArray[np.float64]
    weights: NDArray[np.float64]  # (bin, [good, bad, any other sums])
    dropped_bits: int = 0

    @classmethod
    def of(
        cls,
        margin: NDArray[np.float64],
        is_bad: NDArray[np.bool_],
        weight: NDArray[np.float64],
        *more: NDArray[np.float64],
    ) -> "MarginHistogram":
        return _binned(margin + 0.0, margin, np.column_stack([weight * ~is_bad, weight * is_bad, *more]), 0)

    def __add__(self, other: "MarginHistogram") -> "MarginHistogram":
        return _binned(
            np.concatenate([self.low, other.low]),
            np.concatenate([self.high, other.high]),
            np.concatenate([self.weights, other.weights]),
            max(self.dropped_bits, other.dropped_bits),
        )

    @property
    def by_outcome(self) -> NDArray[np.float64]:
        return self.weights[:, :2]

    def ranking_metrics(self) -> dict[str, float | None]:
        totals = self.by_outcome.sum(axis=0)
        if not totals.all():
            return dict.fromkeys(("auc", "gini", "ks"))
        good, bad = (self.by_outcome / totals).T
        auc = float(area_under_curve(self.by_outcome))
        return {"auc": auc, "gini": 2 * auc - 1, "ks": float(np.abs(np.cumsum(good - bad)).max())}

    def threshold(self, share: float, sign: int) -> float | None:
        """A margin with as much of the weight beyond it as `share` allows; None where ties leave none."""
        order = slice(None, None, -sign)  # from the adverse end
        inner, outer = (self.low[order], self.high[order]) if sign > 0 else (self.high, self.low)
        beyond = np.cumsum(self.by_outcome.sum(axis=1)[order])
        taken = min(int(np.searchsorted(beyond, share * beyond[-1] * (1 + 1e-12), side="right")), len(beyond) - 1)
        return float(inner[taken - 1] + outer[taken]) / 2 if taken else None


def area_under_curve(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """From (..., bin, [good, bad]) weights, with bins in the order of their margins. A tie counts as half."""
    good, bad = np.moveaxis(weights / weights.sum(axis=-2, keepdims=True), -1, 0)
    return np.asarray(np.sum(bad * (np.cumsum(good, axis=-1) - good / 2), axis=-1))


def _binned(
    low: NDArray[np.float64], high: NDArray[np.float64], weights: NDArray[np.float64], dropped_bits: int
) -> MarginHistogram:
    order = np.argsort(low, kind="stable")
    low = low[order]
    changed_bits = low[1:].view(np.uint64) ^ low[:-1].view(np.uint64)
    if len(changed_bits) >= MAX_BINS:
        dropped_bits = max(dropped_bits, int(np.partition(changed_bits, -MAX_BINS)[-MAX_BINS]).bit_length())
    starts = np.flatnonzero(np.concatenate([[True], changed_bits >> np.uint64(dropped_bits) > 0]))
    return MarginHistogram(
        low[starts], np.maximum.reduceat(high[order], starts), np.add.reduceat(weights[order], starts), dropped_bits
    )
