"""Measure the models in two passes over the rows: first the scores' distributions, then what depends on those."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.summaries import Keyed, Sums
from sparkml_axnn.errors import InputError
from sparkml_axnn.reasons.no_score import SCORABLE
from sparkml_axnn.training.metrics import Performance
from sparkml_axnn.validation.fairness import with_impact
from sparkml_axnn.validation.grouping import Grouping
from sparkml_axnn.validation.intervals import Intervals
from sparkml_axnn.validation.panel import BATCH_BYTES, NO_PART, Loans, Panel
from sparkml_axnn.validation.ranking import cutoffs, deciles, roc_curve
from sparkml_axnn.validation.rates import by_cell, described, measured, rates, terms
from sparkml_axnn.validation.segments import Segments

Tables = dict[str, pd.DataFrame]
_FEWEST_SHOWN = 5  # The figures of fewer loans would be their own data.


@dataclass(frozen=True)
class Measurement:
    panel: Panel
    segments: Segments
    groups: list[Grouping]
    periods: Grouping | None

    def tables(self, rows: Rows) -> Tables:
        panel, grouped = self.panel, [own.column for own in (*self.groups, self.periods) if own]
        found = rows.select(panel.columns + grouped).fold(self._first_pass, BATCH_BYTES) or Keyed()
        if ("judged", 0) not in found:
            raise InputError(
                "No row is held out by every model, so they cannot be compared fairly. "
                "Report on them apart, or on new data with --holdout."
            )
        judged = [found["judged", model] for model in range(len(panel.names))]
        if panel.is_binary and not judged[0].margins.by_outcome.sum(axis=0).all():
            raise InputError(
                f"All {judged[0].rows:,} {panel.standing} rows have one outcome, so they cannot judge a model."
            )
        intervals, chosen = Intervals.of(panel, judged), self.segments.weakest(found["segments"])
        later = rows.select(panel.columns).fold(partial(self._second_pass, intervals, chosen), BATCH_BYTES)
        assert later is not None
        by_model = list(zip(panel.names, panel.bundles, judged, strict=True))
        whole = [
            {"model": name, **described(Sums((own, own.margins.weights[:, 2:].sum(axis=0))), bundle)}
            for name, bundle, own in by_model
        ]
        tables = {
            "comparison": pd.DataFrame(whole).assign(sample=panel.standing).join(intervals.table(later[0])),
            "parts": pd.DataFrame(self._parts(found)),
            "deciles": pd.concat(deciles(own.margins, bundle).assign(model=name) for name, bundle, own in by_model),
            "cutoffs": pd.concat(cutoffs(own.margins, bundle).assign(model=name) for name, bundle, own in by_model),
            "segments": pd.DataFrame(self._segments(chosen, later[1])),
            "groups": with_impact(pd.DataFrame(self._groups(found))),
        }
        if panel.is_binary:
            tables["roc"] = pd.concat(roc_curve(own.margins).assign(model=name) for name, _, own in by_model)
        if self.periods:
            tables["periods"] = pd.concat(self._periods(self.periods, found))
        return {name: table for name, table in tables.items() if len(table)}

    def _first_pass(self, batch: pa.RecordBatch) -> Keyed:
        loans = self.panel.score(batch)
        found = Keyed(segments=self.segments.screen(loans))
        for model, bundle in enumerate(self.panel.bundles):
            for part in set(np.unique(loans.parts[model]).tolist()) - {NO_PART}:
                found["part", model, part] = Performance.of(bundle, *loans.of_model(model, loans.parts[model] == part))
            if loans.judged.any():
                own = loans.of_model(model, loans.judged)
                found["judged", model] = Performance.of(bundle, *own, *terms(bundle, *own))
        if self.periods:
            found.update(self._period_sums(self.periods, loans))
        for grouping in self.groups:
            found.update(self._group_sums(grouping, batch, loans))
        return found

    def _period_sums(self, periods: Grouping, loans: Loans) -> Iterator[tuple[Any, Any]]:
        cells = 2 * periods.cells(loans.batch) + loans.judged
        for model, bundle in enumerate(self.panel.bundles):
            scored = loans.parts[model] != NO_PART
            yield (
                ("periods", model),
                by_cell(cells[scored], 2 * len(periods.labels), terms(bundle, *loans.of_model(model, scored))),
            )

    def _group_sums(self, grouping: Grouping, batch: pa.RecordBatch, loans: Loans) -> Iterator[tuple[Any, Any]]:
        everyone, cells, size = (
            grouping.cells(batch),
            np.where(loans.judged, grouping.cells(loans.batch), -1),
            len(grouping.labels),
        )
        members = {cell: np.flatnonzero(cells == cell) for cell in np.unique(cells[loans.judged]).tolist()}
        for model, bundle in enumerate(self.panel.bundles):
            counted = np.array([np.ones(len(batch)), bundle.rules.first_met(batch) != SCORABLE])
            yield ("no_score", grouping.column, model), by_cell(everyone, size, counted)
            for cell, rows in members.items():
                yield ("group", grouping.column, model, cell), measured(bundle, *loans.of_model(model, rows))

    def _second_pass(self, intervals: Intervals, chosen: list[dict[str, Any]], batch: pa.RecordBatch) -> Sums:
        loans = self.panel.score(batch, only_judged=True)
        return Sums((intervals.sums(loans), self.segments.measure(chosen, self.panel, loans)))

    def _parts(self, found: Keyed) -> Iterator[dict[str, Any]]:
        task = self.panel.champion.config.data.task
        for _, model, part in sorted(key for key in found if key[0] == "part"):
            if name := self.panel.placements[model].part_name(part):
                yield {"model": self.panel.names[model], "part": name, **found["part", model, part].metrics(task)}

    def _segments(self, chosen: list[dict[str, Any]], found: Keyed) -> Iterator[dict[str, Any]]:
        for place, model in sorted(found):
            naming = {key: chosen[place][key] for key in ("feature", "segment", "chosen_for")}
            yield {
                "model": self.panel.names[model],
                **naming,
                **described(found[place, model], self.panel.bundles[model]),
            }

    def _groups(self, found: Keyed) -> Iterator[dict[str, Any]]:
        for model, (name, bundle) in enumerate(zip(self.panel.names, self.panel.bundles, strict=True)):
            for grouping in self.groups:
                counts = zip(grouping.labels, found["no_score", grouping.column, model], strict=True)
                for cell, (label, (everyone, unscored)) in enumerate(counts):
                    summary: Any = found.get(("group", grouping.column, model, cell))
                    if everyone:
                        count = summary[0].rows if summary else 0
                        figures = (
                            described(summary, bundle) if count >= _FEWEST_SHOWN else {"rows": count, "small": True}
                        )
                        naming = {"model": name, "column": grouping.column, "group": label}
                        yield naming | figures | {"all_rows": int(everyone), "no_score_rate": unscored / everyone}

    def _periods(self, periods: Grouping, found: Keyed) -> Iterator[pd.DataFrame]:
        for model, (name, bundle) in enumerate(zip(self.panel.names, self.panel.bundles, strict=True)):
            table = rates(found["periods", model], bundle).assign(model=name, period=np.repeat(periods.labels, 2))
            yield table.assign(sample=["other", self.panel.standing] * len(periods.labels)).query(
                f"rows >= {_FEWEST_SHOWN}"
            )
