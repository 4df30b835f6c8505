"""How a set of loans fared against its scores, from sums that merge."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.engine.summaries import Sums
from sparkml_axnn.examples.sampling import effective_rows
from sparkml_axnn.training.metrics import Performance

Vector = NDArray[np.float64]
FEWEST_ROWS, FEWEST_OUTCOMES = 100, 10  # With fewer, a set is marked small, and raises no finding.


def terms(bundle: Bundle, margin: Vector, label: Vector, weight: Vector) -> Vector:
    """(term, row), in the order that `rates` reads their sums."""
    score, is_binary = bundle.to_score(margin), bundle.config.data.task == "binary"
    squared, adverse = (label - score) ** 2, weight * bundle.is_adverse(score)
    noises = weight**2 * squared, weight**2 * score * (1 - score) * is_binary
    weighted = weight, weight**2, weight * label, weight * score, weight * squared
    return np.array([np.ones(len(label)), label == 1, *weighted, *noises, adverse, adverse * label])


def by_cell(cells: NDArray[Any], n_cells: int, row_terms: Vector) -> Vector:
    """(cell, term)."""
    return np.transpose([np.bincount(cells, own, n_cells) for own in row_terms]).astype(np.float64)


def rates(sums: Vector, bundle: Bundle) -> pd.DataFrame:
    """A line for each line of sums. `error` is the standard error of `actual` less `predicted`."""
    rows, bad_rows, weight, squares, label, score, squared, seen, expected, adverse, adverse_label = sums.T
    with np.errstate(all="ignore"):
        table = pd.DataFrame(
            {
                "rows": rows.astype(np.int64),
                "weight": weight,
                "effective_rows": effective_rows(weight, squares),
                "actual": label / weight,
                "predicted": score / weight,
                # Either variance alone is too small for rare events: with none seen, or with more than expected.
                "error": np.sqrt(np.maximum(seen, expected)) / weight,
                "small": rows < FEWEST_ROWS,
            }
        )
        if bundle.cutoff is not None:
            table["approval_rate"] = 1 - adverse / weight
            table["actual_approved"] = (label - adverse_label) / (weight - adverse)
        if bundle.config.data.task == "regression":
            return table.assign(rmse=np.sqrt(squared / weight))
        table["bad_rows"] = bad_rows.astype(np.int64)
        table["few_outcomes"] = np.minimum(bad_rows, rows - bad_rows) < FEWEST_OUTCOMES
        if bundle.cutoff is not None:
            table["good_declined"] = np.where(bad_rows < rows, (adverse - adverse_label) / (weight - label), np.nan)
            table["bad_approved"] = 1 - adverse_label / label
    return table


def measured(bundle: Bundle, margin: Vector, label: Vector, weight: Vector) -> Sums:
    return Sums((Performance.of(bundle, margin, label, weight), terms(bundle, margin, label, weight).sum(axis=1)))


def described(summary: Sums, bundle: Bundle) -> dict[str, Any]:
    """The rates and metrics of what was `measured`."""
    performance, sums = summary
    return {**rates(sums[None], bundle).to_dict("records")[0], **performance.metrics(bundle.config.data.task)}
