"""How well each feature predicts the target alone. One that nearly does was probably recorded after the outcome.

A feature's bins take their mean outcomes from half of the rows and are judged on the other half, both ways round, so
many small levels gain nothing by chance.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparkml_axnn.diagnostics.portfolio import Portfolio
from sparkml_axnn.diagnostics.response import recorded
from sparkml_axnn.examples.axes import Axis
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.examples.histogram import area_under_curve
from sparkml_axnn.features.hashing import mix

LEAKS = 0.9  # as an AUC, or as a share of the variance of the target's ranks
_CERTAIN_RATE, _CERTAIN_SHARE = 0.98, 0.25
_BINS, _FEWEST, _EXPECTED_BAD = 50, 20, 50


def single_feature_power(portfolio: Portfolio) -> pd.DataFrame:
    """`certain` is the share of the bad loans in bins where nearly all are bad, or of the good in one with none."""
    features, is_binary = portfolio.bundle.encoder.features, portfolio.bundle.config.data.task == "binary"
    axes = [portfolio.spread(feature).bins(_BINS) for feature in features]
    sums = portfolio.fold(partial(_sums, axes, None if is_binary else np.sort(portfolio.sample.label)))
    with np.errstate(all="ignore"):
        lines = [_ranking(own) if is_binary else (_explained(own), np.nan) for own in sums]
    table = pd.DataFrame(lines, columns=["power", "certain"]).assign(feature=features)
    bad_rows = sums[0][..., 3].sum() if is_binary else np.inf
    is_enough = min(bad_rows, portfolio.n_rows - bad_rows if is_binary else portfolio.n_rows) >= _FEWEST
    table["leaks"] = is_enough & ((table["power"] >= LEAKS) | (table["certain"] >= _CERTAIN_SHARE))
    table = table.sort_values(["leaks", "power"], ascending=False, kind="stable")
    return recorded(table, "auc" if is_binary else "r2 of ranks", portfolio.n_rows, "cross-fitted bins")


def _sums(axes: list[Axis], targets: NDArray[np.float64] | None, examples: Examples) -> tuple[NDArray[Any], ...]:
    """By feature: (half, cell, [weight, weighted outcome, weighted square, outcome])."""
    outcome = examples.label if targets is None else np.searchsorted(targets, examples.label) / len(targets)
    matrix, weight = np.asfortranarray(examples.matrix), examples.weight
    # Rows with equal inputs share a key, and still belong in both halves.
    half = (
        mix(examples.key, examples.label.view(np.uint64)) + np.arange(len(weight), dtype=np.uint64) * _repeats(examples)
    ) % 2
    terms, sums = (weight, weight * outcome, weight * outcome**2, outcome), []
    for axis in axes:
        cells = half.astype(np.int64) * (len(axis) + 1) + axis.cells(matrix)
        sums.append(np.transpose([np.bincount(cells, own, 2 * len(axis) + 2) for own in terms]).reshape(2, -1, 4))
    return tuple(sums)


def _repeats(examples: Examples) -> NDArray[np.bool_]:
    is_copy: NDArray[np.bool_] = examples.key[1:] == examples.key[:-1]
    return np.asarray(np.append(is_copy, False) | np.append(False, is_copy))


def _means(half: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(half[:, 0] > 0, half[:, 1] / half[:, 0], half[:, 1].sum() / half[:, 0].sum())


def _ranking(sums: NDArray[np.float64]) -> tuple[float, float]:
    areas = []
    for fitted, judged in (sums, sums[::-1]):
        rank = np.unique(_means(fitted), return_inverse=True)[1]
        areas.append(
            area_under_curve(
                np.transpose([np.bincount(rank, own) for own in (judged[:, 0] - judged[:, 1], judged[:, 1])])
            )
        )
    weight, bad, _, bad_rows = sums.sum(axis=0).T
    is_certain = (bad >= _CERTAIN_RATE * weight) & (bad_rows >= _FEWEST) & (bad.sum() <= weight.sum() / 2)
    is_spotless = (bad == 0) & (bad_rows.sum() * weight / weight.sum() >= _EXPECTED_BAD)
    certain = max(bad[is_certain].sum() / bad.sum(), weight[is_spotless].max(initial=0) / (weight - bad).sum())
    return float(np.mean(areas)), float(certain)


def _explained(sums: NDArray[np.float64]) -> float:
    means = np.array([_means(half) for half in sums[::-1]])
    errors = (sums[..., 2] - 2 * means * sums[..., 1] + means**2 * sums[..., 0]).sum()
    weight, total, squares, _ = sums.sum(axis=(0, 1))
    return float(1 - errors / (squares - total**2 / weight))
