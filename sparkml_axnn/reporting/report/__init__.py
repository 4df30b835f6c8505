"""The validation report."""

from collections.abc import Mapping
from dataclasses import asdict

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.engine import Rows
from sparkml_axnn.reporting.blocks import Section
from sparkml_axnn.reporting.document import Report
from sparkml_axnn.reporting.report import drivers, fairness, origins, performance, reasons
from sparkml_axnn.validation.findings import findings
from sparkml_axnn.validation.job import validate
from sparkml_axnn.validation.settings import ReportSettings

_SECTIONS = {
    "Data and models": origins.blocks,
    "Performance": performance.blocks,
    "What drives the scores": drivers.blocks,
    "Reason codes": reasons.blocks,
    "Protected groups": fairness.blocks,
}


def make_report(
    rows: Rows, bundles: Mapping[str, Bundle], settings: ReportSettings, source: Mapping[str, str | None]
) -> Report:
    """`source` has the data's `path` and the condition `where` that chose its rows."""
    validation = validate(rows, bundles, settings)
    found, (champion, *challengers) = findings(validation), bundles
    counts = {level: len({own.text for own in found if own.level == level}) for level in ("problem", "caution")}
    tally = " and ".join(f"{count} {level}{'s' * (count > 1)}" for level, count in counts.items() if count)
    conditions = " and ".join(filter(None, [source["where"], *validation.conditions]))
    return Report(
        title=f"Validation report: {champion}",
        subtitle=f"Against {', '.join(challengers)}. " * bool(challengers)
        + f"{validation.rows:,} rows of {source['path'] or 'a data frame'}{f' where {conditions}' * bool(conditions)}."
        + " This page holds customers' data." * ("loans" in validation.tables),
        verdict=f"The checks raise {tally}." if tally else "The checks raise nothing.",
        findings=found,
        tables=validation.tables,
        facts={
            "input": {**source, "conditions": validation.conditions, "rows": validation.rows},
            "settings": asdict(settings) | {"period": validation.period},
            "sample": validation.panel.standing,
            "models": origins.records(validation),
        },
        sections=[Section(title, list(blocks(validation))) for title, blocks in _SECTIONS.items()],
    )
