"""Confidence intervals of AUC (DeLong's) or MSE, and of each challenger's difference from the champion.

Either figure is a weighted mean of a value of each loan: its placement among the other outcome's loans, or its squared
error. So one covariance of those values, within each outcome, serves both. Loans are taken as independent.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from sparkml_axnn.engine.summaries import Sums
from sparkml_axnn.examples.sampling import effective_rows
from sparkml_axnn.training.metrics import Performance
from sparkml_axnn.validation.panel import Loans, Panel
from sparkml_axnn.validation.rates import Vector

_Z = float(ndtri(0.975))


@dataclass(frozen=True)
class Intervals:
    panel: Panel
    figures: Vector  # by model
    placements: list[tuple[Vector, Vector]]  # by model: where its bins start, and ([good, bad], bin) values

    @classmethod
    def of(cls, panel: Panel, judged: list[Performance]) -> "Intervals":
        task, placements = panel.champion.config.data.task, []
        for performance in judged if panel.is_binary else []:
            shares = performance.margins.by_outcome / performance.margins.by_outcome.sum(axis=0)
            goods_below, bads_below = (np.cumsum(shares, axis=0) - shares / 2).T
            placements.append((performance.margins.low, np.array([1 - bads_below, goods_below])))
        return cls(
            panel, np.array([own.metrics(task)["auc" if panel.is_binary else "mse"] for own in judged]), placements
        )

    def sums(self, loans: Loans) -> Sums:
        stratum = (loans.label * self.panel.is_binary).astype(np.int64)
        if self.panel.is_binary:
            pairs = zip(self.placements, loans.margins, strict=True)
            values = np.array(
                [by_bin[stratum, np.searchsorted(starts, own, "right") - 1] for (starts, by_bin), own in pairs]
            )
        else:
            values = (loans.margins - loans.label) ** 2
        gaps, masks = (
            (values - self.figures[:, None]) * loans.weight,
            [stratum == own for own in range(1 + self.panel.is_binary)],
        )
        weights = np.array([[(loans.weight[mask] ** power).sum() for power in (1, 2)] for mask in masks])
        return Sums((weights, np.array([gaps[:, mask] @ gaps[:, mask].T for mask in masks])))

    def table(self, sums: Sums) -> pd.DataFrame:
        """By model, at 95%."""
        (weights, products), limit = sums, 1 if self.panel.is_binary else np.inf
        counts = effective_rows(*weights.T)
        with np.errstate(all="ignore"):
            covariance = np.tensordot(
                np.where(counts > 1 + 1e-9, counts / (counts - 1), np.nan) / weights[:, 0] ** 2, products, 1
            )
        variance, difference = np.diag(covariance), self.figures - self.figures[0]
        error, paired = np.sqrt(variance), np.sqrt(np.maximum(0, variance + variance[0] - 2 * covariance[0]))
        return pd.DataFrame(
            {
                "standard_error": error,
                "low": np.maximum(0, self.figures - _Z * error),
                "high": np.minimum(limit, self.figures + _Z * error),
                "difference": difference,
                "difference_low": difference - _Z * paired,
                "difference_high": difference + _Z * paired,
            }
        )
