"""How closely features move together. Where two do, setting one alone asks the model about loans that do not exist.

Two numbers get Spearman's correlation, a number and a category the correlation ratio of its ranks, and two categories
Cramér's V. All three are the size of one block of the same matrix of whitened columns.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparkml_axnn.diagnostics.axes import Axis
from sparkml_axnn.diagnostics.portfolio import Portfolio
from sparkml_axnn.diagnostics.response import recorded

TOO_CORRELATED = 0.7
_RANKS = 50


def correlation_matrix(portfolio: Portfolio) -> NDArray[np.float64]:
    sample, axes = portfolio.sample, portfolio.axes(portfolio.bundle.encoder.features, _RANKS)
    shares = sample.weight / sample.weight.sum()
    blocks, freedom = zip(*(_whitened(axis, axis.cells(sample.matrix), shares) for axis in axes), strict=True)
    starts, columns = np.cumsum([0, *map(len, blocks[:-1])]), np.vstack(blocks) * np.sqrt(shares).astype(np.float32)
    products = (columns @ columns.T).astype(np.float64)
    squares = np.add.reduceat(np.add.reduceat(products**2, starts, axis=0), starts, axis=1)
    sizes = np.sqrt(squares / np.maximum(1, np.minimum.outer(freedom, freedom))).clip(max=1)
    is_number = np.array([len(axis.numbers) > 0 for axis in axes])
    return np.where(np.outer(is_number, is_number), products[np.ix_(starts, starts)].clip(-1, 1), sizes)


def _whitened(axis: Axis, cells: NDArray[np.uint32], shares: NDArray[np.float64]) -> tuple[NDArray[np.float32], int]:
    """(columns, rows), and how many of them are free. A number's missing and special values take its mean rank."""
    mass = np.bincount(cells, shares, len(axis) + 1)
    if size := len(axis.numbers):
        ranks = np.zeros(len(mass))
        ranks[:size] = np.cumsum(mass[:size]) - mass[:size] / 2 - mass[:size].sum() / 2
        return (ranks / ((mass @ ranks**2) ** 0.5 or 1)).astype(np.float32)[None, cells], 1
    held = np.flatnonzero(mass)
    return ((cells == held[:, None]) / np.sqrt(mass[held, None]) - np.sqrt(mass[held, None])).astype(np.float32), len(
        held
    ) - 1


def correlations(portfolio: Portfolio) -> pd.DataFrame:
    features, matrix = np.array(portfolio.bundle.encoder.features, object), correlation_matrix(portfolio)
    first, second = np.triu_indices(len(features), 1)
    table = pd.DataFrame(
        {"feature_1": features[first], "feature_2": features[second], "correlation": matrix[first, second]}
    )
    table["too_correlated"] = table["correlation"].abs() >= TOO_CORRELATED
    table = table.sort_values("correlation", key=np.abs, ascending=False, kind="stable")
    return recorded(table, "correlation", len(portfolio.sample.key), "Spearman, correlation ratio or Cramér's V")


def too_correlated_with(portfolio: Portfolio) -> dict[str, str | None]:
    """By feature: its closest partner, where that is too close."""
    features, sizes = portfolio.bundle.encoder.features, np.abs(correlation_matrix(portfolio))
    np.fill_diagonal(sizes, 0)
    return {
        name: features[own.argmax()] if own.max() >= TOO_CORRELATED else None
        for name, own in zip(features, sizes, strict=True)
    }
