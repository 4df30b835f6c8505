"""Tables read off a histogram of margins whose bins also hold the sums of `rates.terms`."""

import numpy as np
import pandas as pd

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.examples.histogram import MarginHistogram
from sparkml_axnn.validation.rates import Vector, by_cell, rates

_ROC_POINTS = 200
_ADVERSE_SHARES = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7)


def _worst_first(margins: MarginHistogram, bundle: Bundle) -> tuple[Vector, Vector]:
    """Each bin's share of the weight, and its sums."""
    order, weight = slice(None, None, -bundle.config.decision.sign), margins.by_outcome.sum(axis=1)
    return weight[order] / weight.sum(), margins.weights[order, 2:]


def roc_curve(margins: MarginHistogram) -> pd.DataFrame:
    """Points of the curve, evenly spaced along it."""
    shares = np.vstack([[0, 0], np.cumsum(margins.by_outcome[::-1], axis=0)]) / margins.by_outcome.sum(axis=0)
    along = shares.sum(axis=1)
    after = np.searchsorted(along, np.linspace(0, along[-1], _ROC_POINTS))
    kept = np.unique(np.append(after, np.maximum(after - 1, 0)))
    return pd.DataFrame(shares[kept], columns=["false_positive_rate", "true_positive_rate"])


def deciles(margins: MarginHistogram, bundle: Bundle) -> pd.DataFrame:
    """The worst tenth of the weight is 1. Loans with one score stay together, in the tenth that holds their middle."""
    shares, sums = _worst_first(margins, bundle)
    tenth = np.minimum(9, 10 * (np.cumsum(shares) - shares / 2)).astype(np.int64)
    table = rates(by_cell(tenth, 10, sums.T), bundle).assign(decile=range(1, 11)).query("rows > 0")
    totals = table["actual"] * table["weight"]
    if bundle.config.data.task == "regression" and not (table["actual"] >= 0).all():
        return table
    return table.assign(
        lift=table["actual"] / (totals.sum() / table["weight"].sum()), captured=totals.cumsum() / totals.sum()
    )


def cutoffs(margins: MarginHistogram, bundle: Bundle) -> pd.DataFrame:
    """What each of a range of cutoffs would approve, and the model's own."""
    sign, scores, lines = bundle.config.decision.sign, bundle.to_score(margins.low), []
    thresholds = {margins.threshold(share, sign) for share in _ADVERSE_SHARES} - {None}
    for cutoff in bundle.to_score(np.array(list(thresholds), np.float64)):
        approved = rates(margins.weights[sign * (scores - cutoff) <= 0, 2:].sum(axis=0, keepdims=True), bundle).iloc[0]
        lines.append((cutoff, approved["weight"] / margins.by_outcome.sum(), approved["actual"], False))
    if bundle.cutoff is not None:
        own = rates(margins.weights[:, 2:].sum(axis=0, keepdims=True), bundle).iloc[0]
        lines.append((bundle.cutoff, own["approval_rate"], own["actual_approved"], True))
    table = pd.DataFrame(lines, columns=["cutoff", "approval_rate", "actual_approved", "in_use"])
    if bundle.config.decision.points:
        table["points"] = bundle.to_points(table["cutoff"].to_numpy(np.float64))
    return table.sort_values("approval_rate", ascending=False, kind="stable")
