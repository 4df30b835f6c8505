"""The population stability index, and whether chance could explain it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import chi2

_LEAST_SHARE = 1e-4  # An empty bin would make the index infinite.
_UNLIKELY = 1e-4  # small, since many features are tested every night


class Shift(NamedTuple):
    psi: float
    beyond_chance: bool


def shift(then: ArrayLike, rows_then: float, now: ArrayLike, rows_now: float) -> Shift:
    """Of two samples' shares of the same bins. Chance is judged by Pearson's test that they have one source."""
    old, new = np.asarray(then, np.float64), np.asarray(now, np.float64)
    floored_old, floored_new = np.where(old > 0, old, _LEAST_SHARE), np.where(new > 0, new, _LEAST_SHARE)
    psi = float((floored_new - floored_old) @ np.log(floored_new / floored_old))
    pooled = (rows_then * old + rows_now * new) / (rows_then + rows_now)
    # Bins that expect under five rows are joined, or one stray row would pass for proof.
    is_rare = pooled * min(rows_then, rows_now) < 5
    gaps, shares = (np.append(own[~is_rare], own[is_rare].sum()) for own in (new - old, pooled))
    statistic = (gaps**2 / np.maximum(shares, 5 / min(rows_then, rows_now))).sum() / (1 / rows_then + 1 / rows_now)
    return Shift(psi, bool(chi2.sf(statistic, max(1, np.count_nonzero(shares) - 1)) < _UNLIKELY))
