"""Find where the champion is weakest: the fifths of each number, and each level, special value and null."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.diagnostics.portfolio import Portfolio
from sparkml_axnn.engine.summaries import Keyed, Sums
from sparkml_axnn.examples.axes import Axis
from sparkml_axnn.examples.histogram import area_under_curve
from sparkml_axnn.features.bins import bins_of, parting_edges
from sparkml_axnn.validation.panel import Loans, Panel
from sparkml_axnn.validation.rates import Vector, by_cell, measured, rates, terms

_BINS, _RANKS, _SHOWN = 5, 64, 5


@dataclass(frozen=True)
class Segments:
    """All are screened on coarse ranks of the score, and the weakest are then measured exactly."""

    champion: Bundle
    axes: list[Axis]
    edges: Vector

    @classmethod
    def of(cls, portfolio: Portfolio) -> "Segments":
        bundle, sample = portfolio.bundle, portfolio.sample
        axes = [portfolio.spread(feature).bins(_BINS) for feature in bundle.encoder.features]
        return cls(bundle, axes, parting_edges(bundle.predictor.predict(sample.matrix), sample.weight, _RANKS))

    def screen(self, loans: Loans) -> Sums:
        margin, label, weight = loans.of_model(0, loans.judged)
        matrix, row_terms = np.asfortranarray(loans.matrix[loans.judged]), terms(self.champion, margin, label, weight)
        rank, sums, ranked = 2 * bins_of(margin, self.edges) + (label == 1), [], []
        for axis in self.axes:
            cells, size = axis.cells(matrix).astype(np.int64), len(axis) + 1
            sums.append(by_cell(cells, size, row_terms))
            ranked.append(np.bincount(cells * 2 * _RANKS + rank, weight, size * 2 * _RANKS).reshape(size, _RANKS, 2))
        return Sums((np.concatenate(sums), np.concatenate(ranked)))

    def weakest(self, screened: Sums) -> list[dict[str, Any]]:
        """Those that are ranked worst, then those whose outcomes stray furthest from their scores."""
        table = rates(screened[0], self.champion)
        table[["axis", "cell"]] = [
            (place, cell) for place, axis in enumerate(self.axes) for cell in range(len(axis) + 1)
        ]
        whole = table[table["axis"] == 0].query("rows > 0")
        usual_gap = np.average(whole["actual"] - whole["predicted"], weights=whole["weight"])
        table["stray"] = ((table["actual"] - table["predicted"] - usual_gap) / table["error"]).abs()
        if "rmse" in table:
            table["weakness"] = table["rmse"]
        else:
            with np.errstate(all="ignore"):
                table["weakness"] = np.where(table["few_outcomes"], np.nan, -area_under_curve(screened[1]))
        table = table[~table["small"] & (table["rows"] < whole["rows"].sum())]
        picks = {"largest error" if "rmse" in table else "lowest AUC": "weakness", "furthest from prediction": "stray"}
        chosen = pd.concat(
            table.dropna(subset=key).nlargest(_SHOWN, key).assign(chosen_for=why) for why, key in picks.items()
        )
        return [
            {"axis": line.axis, "cell": line.cell, "feature": self.axes[line.axis].feature,
             "segment": self.axes[line.axis].cell_labels()[line.cell], "chosen_for": line.chosen_for}
            for line in chosen.itertuples()
        ]  # fmt: skip

    def measure(self, chosen: list[dict[str, Any]], panel: Panel, loans: Loans) -> Keyed:
        """By place among the `chosen`, and model."""
        found = Keyed()
        for place, segment in enumerate(chosen):
            if len(rows := np.flatnonzero(self.axes[segment["axis"]].cells(loans.matrix) == segment["cell"])):
                for model, bundle in enumerate(panel.bundles):
                    found[place, model] = measured(bundle, *loans.of_model(model, rows))
        return found
