"""How closely features move together. Where they do, setting one alone asks the model about loans that do not exist.

Two numbers get Spearman's correlation, a number and a category the correlation ratio of its ranks, and two categories
Cramér's V. All three are the size of one block of the products of the same whitened columns.
"""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparkml_axnn.diagnostics.portfolio import Portfolio
from sparkml_axnn.diagnostics.response import recorded
from sparkml_axnn.examples.axes import Axis

TOO_CORRELATED = 0.7
_TOO_PREDICTABLE = 0.8  # R-squared from all the other numbers: a variance inflation factor of 5
_RANKS, _PARTNERS_NAMED = 50, 3


def _matrix(portfolio: Portfolio) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Every pair's correlation, and which features are numbers."""
    matrix, numbers = portfolio.examples.once("correlations", None, partial(_measured, portfolio))
    return matrix.copy(), numbers


def _measured(portfolio: Portfolio) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    sample, axes = portfolio.sample, portfolio.axes(portfolio.bundle.encoder.features, _RANKS)
    shares, by_column = sample.weight / sample.weight.sum(), np.asfortranarray(sample.matrix)
    blocks, freedom = zip(*(_whitened(axis, axis.cells(by_column), shares) for axis in axes), strict=True)
    starts, columns = np.cumsum([0, *map(len, blocks[:-1])]), np.vstack(blocks) * np.sqrt(shares).astype(np.float32)
    products = (columns @ columns.T).astype(np.float64)
    squares = np.add.reduceat(np.add.reduceat(products**2, starts, axis=0), starts, axis=1)
    sizes = np.sqrt(squares / np.maximum(1, np.minimum.outer(freedom, freedom))).clip(max=1)
    numbers = np.flatnonzero([len(axis.numbers) for axis in axes])
    sizes[np.ix_(numbers, numbers)] = products[np.ix_(starts[numbers], starts[numbers])].clip(-1, 1)
    return sizes, numbers


def _whitened(axis: Axis, cells: NDArray[np.uint32], shares: NDArray[np.float64]) -> tuple[NDArray[np.float32], int]:
    """(columns, rows), and how many of them are free. A number's missing and special values take its mean rank."""
    mass = np.bincount(cells, shares, len(axis) + 1)
    if size := len(axis.numbers):
        ranks = np.zeros(len(mass))
        ranks[:size] = np.cumsum(mass[:size]) - mass[:size] / 2 - mass[:size].sum() / 2
        return (ranks / ((mass @ ranks**2) ** 0.5 or 1)).astype(np.float32)[None, cells], 1
    held = np.flatnonzero(mass)
    root = np.sqrt(mass[held, None]).astype(np.float32)
    return (cells == held[:, None]) / root - root, len(held) - 1


def correlations(portfolio: Portfolio) -> pd.DataFrame:
    features, (matrix, _) = np.array(portfolio.bundle.encoder.features, object), _matrix(portfolio)
    first, second = np.triu_indices(len(features), 1)
    table = pd.DataFrame(
        {"feature_1": features[first], "feature_2": features[second], "correlation": matrix[first, second]}
    )
    table = table.sort_values("correlation", key=np.abs, ascending=False, kind="stable")
    return recorded(table, "correlation", len(portfolio.sample.key), "Spearman, correlation ratio or Cramér's V")


def pair_correlations(portfolio: Portfolio, table: pd.DataFrame) -> NDArray[np.float64]:
    """For each line's `feature_1` and `feature_2`."""
    features = pd.Index(portfolio.bundle.encoder.features)
    return np.asarray(
        _matrix(portfolio)[0][features.get_indexer(table["feature_1"]), features.get_indexer(table["feature_2"])]
    )


def too_correlated_with(portfolio: Portfolio) -> dict[str, str | None]:
    """By feature: those that each follow it closely, or else that together all but fix it, as a ratio's parts do."""
    features, (matrix, numbers) = portfolio.bundle.encoder.features, _matrix(portfolio)
    np.fill_diagonal(matrix, 1 + 1e-4)  # so that copies of a column can be inverted
    precision, strength = np.linalg.inv(matrix[np.ix_(numbers, numbers)]), np.abs(matrix)
    strength[strength < TOO_CORRELATED] = 0
    np.fill_diagonal(strength, 0)
    freedom = max(0, 1 - len(numbers) / len(portfolio.sample.key))  # With few rows, any fit looks good.
    for place, (number, own) in enumerate(zip(numbers, np.abs(precision), strict=True)):
        if own[place] * freedom * (1 - _TOO_PREDICTABLE) >= 1 and not strength[number].any():
            own[place] = 0
            strength[number, numbers] = own * (own >= own.max() / 3)
    partners = [np.argsort(-own, kind="stable")[: min(_PARTNERS_NAMED, np.count_nonzero(own))] for own in strength]
    return {
        name: ", ".join(features[other] for other in own) or None for name, own in zip(features, partners, strict=True)
    }
