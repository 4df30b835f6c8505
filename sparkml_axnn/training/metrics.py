"""Weighted metrics for each part of the split, from summaries that merge."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.summaries import Keyed
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.examples.histogram import MarginHistogram
from sparkml_axnn.examples.split import PARTS, TRAIN

UNSPLIT = "development"  # the one part of an import whose split is unknown


@dataclass(frozen=True)
class Performance:
    rows: int
    weight: float
    means: NDArray[np.float64]  # of label, score, squared error, absolute error and log-loss
    label_variance: float
    margins: MarginHistogram

    @classmethod
    def of(
        cls,
        bundle: Bundle,
        margin: NDArray[np.float64],
        label: NDArray[np.float64],
        weight: NDArray[np.float64],
        *more: NDArray[np.float64],
    ) -> "Performance":
        """The histogram sums `more` too."""
        score, log_loss = bundle.to_score(margin), bundle.log_loss(margin, label)
        means = np.average(
            [label, score, (score - label) ** 2, np.abs(score - label), log_loss], axis=1, weights=weight
        )
        variance = np.average((label - means[0]) ** 2, weights=weight)
        return cls(
            len(label),
            float(weight.sum()),
            means,
            float(variance),
            MarginHistogram.of(margin, label == 1, weight, *more),
        )

    def __add__(self, other: "Performance") -> "Performance":
        weight = self.weight + other.weight
        ours, theirs = self.weight / weight, other.weight / weight
        # Pooled, since sums of squares would cancel for a large mean.
        variance = (
            ours * self.label_variance
            + theirs * other.label_variance
            + ours * theirs * (self.means[0] - other.means[0]) ** 2
        )
        return Performance(
            self.rows + other.rows,
            weight,
            ours * self.means + theirs * other.means,
            variance,
            self.margins + other.margins,
        )

    def metrics(self, task: str) -> dict[str, Any]:
        label, score, squared, absolute, log_loss = self.means.tolist()
        if task == "binary":
            ranking = self.margins.ranking_metrics()
            return {
                "rows": self.rows,
                **ranking,
                "log_loss": log_loss,
                "brier": squared,
                "bad_rate": label,
                "mean_score": score,
            }
        r2 = float(1 - squared / self.label_variance) if self.label_variance else None
        return {
            "rows": self.rows,
            "mse": squared,
            "rmse": squared**0.5,
            "mae": absolute,
            "r2": r2,
            "mean_target": label,
            "mean_score": score,
        }


class Evaluation(Keyed):
    """A Performance by part; a part with no rows is absent."""

    def metrics(self, task: str) -> dict[str, dict[str, Any]]:
        return {part: performance.metrics(task) for part, performance in self.items()}


def evaluate(examples: Rows, bundle: Bundle, *, is_split: bool = True, only: int | None = None) -> Evaluation:
    evaluation = examples.fold(partial(_evaluate, bundle.for_workers(), only))
    if evaluation is None:
        raise InputError("The data has no rows that can be scored.")
    if not is_split:
        return Evaluation({UNSPLIT: evaluation[PARTS[TRAIN]]})
    return Evaluation({part: evaluation[part] for part in PARTS if part in evaluation})


def _evaluate(bundle: Bundle, only: int | None, batch: pa.RecordBatch) -> Evaluation:
    examples = Examples.of(batch)
    examples = examples if only is None else examples.take(examples.part == only)
    columns = (bundle.predictor.predict(examples.matrix), examples.label, examples.weight)
    return Evaluation(
        {
            PARTS[part]: Performance.of(bundle, *(column[examples.part == part] for column in columns))
            for part in np.unique(examples.part)
        }
    )
