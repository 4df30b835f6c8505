"""Whether a gap is more than chance would give."""

from typing import Any

import numpy as np

BEYOND_CHANCE, BEYOND_CHANCE_OF_MANY = 3, 4  # standard errors


def is_miscalibrated(figures: Any, limit: float, *, is_binary: bool) -> bool:
    """`limit` is a share of the predicted rate, or of a regression's RMSE."""
    size = min(figures.predicted, 1 - figures.predicted) if is_binary else figures.rmse
    return bool(abs(figures.actual - figures.predicted) > max(limit * size, BEYOND_CHANCE * figures.error))


def gap_in_errors(first: Any, n_first: Any, second: Any, n_second: Any) -> Any:
    """The two-sample z of one share less another."""
    with np.errstate(all="ignore"):
        pooled = np.divide(first * n_first + second * n_second, n_first + n_second)
        return (first - second) / np.sqrt(pooled * (1 - pooled) * (np.divide(1, n_first) + np.divide(1, n_second)))
