"""The page of `monitor`."""

from collections.abc import Iterator, Mapping

import pandas as pd

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.engine import Rows
from sparkml_axnn.plots.bars import code_names
from sparkml_axnn.plots.performance import distributions, shares
from sparkml_axnn.reporting.blocks import Block, Columns, Section, chart, note, side_by_side, table, three
from sparkml_axnn.reporting.document import Monitoring
from sparkml_axnn.reporting.report.columns import METRICS, columns
from sparkml_axnn.validation.alerts import alerts, developed_performance
from sparkml_axnn.validation.drift import Drift, measure_drift
from sparkml_axnn.validation.finding import amount, percent

_BARS, _PANELS = 20, 4


def make_monitoring(rows: Rows, name: str, bundle: Bundle, source: Mapping[str, str | None]) -> Monitoring:
    drift = measure_drift(rows, bundle)
    found, limits, summary = alerts(drift), bundle.config.monitoring.model_dump(), drift.summary
    problems = sum(finding.level == "problem" for finding in found)
    parts = {"Score": _score, "Features": _features, "Reasons": _reasons, "Outcomes": _outcomes} if drift.tables else {}
    shown_limits = {
        key: ", ".join(value) if isinstance(value, list) else value for key, value in limits.items() if value
    }
    return Monitoring(
        title=f"Monitoring: {name}",
        subtitle=f"Model {bundle.model_id}. {summary['rows']:,} rows of {source['path'] or 'a data frame'}"
        + f" where {source['where']}" * bool(source["where"])
        + f", of which {summary['scored']:,} get a score.",
        verdict=f"{problems} {'check is' if problems == 1 else 'checks are'} past the limits."
        if problems
        else "No check is past its limit.",
        findings=found,
        tables=drift.tables,
        facts={"model_id": bundle.model_id, "input": dict(source), "limits": limits, **summary},
        sections=[
            *(Section(title, list(blocks(drift))) for title, blocks in parts.items()),
            Section("Limits", [side_by_side("", {"In the model's monitoring section": shown_limits})]),
        ],
    )


def _score(drift: Drift) -> Iterator[Block]:
    summary, show = drift.summary, percent if drift.bundle.config.data.task == "binary" else amount
    lines = {
        "Mean score": ("mean_score", show),
        "Adverse": ("adverse_rate", percent),
        "No score": ("no_score_rate", percent),
    }
    yield side_by_side(
        "",
        {
            when.capitalize(): {
                title: how(summary[key][when])
                for title, (key, how) in lines.items()
                if summary.get(key, {}).get(when) is not None
            }
            for when in ("training", "now")
        },
    )
    yield chart(distributions({f"Score: PSI {summary['score']['psi']:.3f}": drift.tables["score"]}))


def _features(drift: Drift) -> Iterator[Block]:
    lines, bins, limits = drift.tables["features"], drift.tables["bins"], drift.bundle.config.monitoring
    is_watched = ~lines["feature"].isin(limits.ignore)
    largest = lines[is_watched].head(_BARS).set_index("feature")[["psi"]]
    if len(largest):
        yield chart(
            shares(
                "The largest shifts",
                largest,
                "PSI",
                "The dashed line is the limit.",
                mark=limits.feature_psi,
                as_percent=False,
            )
        )
        yield chart(
            distributions(
                {
                    f"{name}: PSI {psi:.3f}": bins[bins["feature"] == name]
                    for name, psi in largest["psi"].head(_PANELS).items()
                }
            )
        )
    headings = {
        "feature": ("Feature", str),
        "psi": ("PSI", three),
        "missing_training": ("Missing in training", percent),
        "missing": ("Missing now", percent),
        "unseen": ("Unseen values", percent),
    }
    named = lines.assign(feature=lines["feature"].where(is_watched, lines["feature"] + " (ignored)"))
    yield table(
        "Every feature", named, headings, is_watched & lines["beyond_chance"] & (lines["psi"] > limits.feature_psi)
    )
    yield note("An unseen value is missing to the model, so it lies in that bin.")


def _reasons(drift: Drift) -> Iterator[Block]:
    lines = drift.tables["reasons"]
    named = lines.set_index(code_names(lines))
    first = named.filter(["first_training", "first"]).rename(columns={"first_training": "training", "first": "now"})
    yield chart(
        shares(
            "The first reason",
            first.loc[first.max(axis=1).nlargest(_BARS).index],
            "Share of the loans that get reasons",
        )
    )
    if "shift" in lines:
        total = f"All codes' changes sum to that of the mean margin, {lines['shift'].sum():+.3g}."
        yield chart(
            shares(
                "What moved the mean margin",
                named[["shift"]].head(_BARS),
                "Change in mean contribution",
                total,
                as_percent=False,
            )
        )
    headings: Columns = {
        "code": ("Code", str),
        "text": ("Wording", str),
        "given_training": ("A reason in training", percent),
        "given": ("A reason now", percent),
        "shift": ("Change in mean contribution", "{:+.3g}".format),
        "error": ("Its standard error", "{:.2g}".format),
    }
    yield table("Every code", lines, headings)


def _outcomes(drift: Drift) -> Iterator[Block]:
    if "outcomes" not in drift.summary:
        yield f"No row has a value of {drift.bundle.config.data.target}."
        return
    part, then = developed_performance(drift)
    lines = pd.DataFrame(
        [then | {"sample": f"{part}, at training"}, drift.summary["outcomes"] | {"sample": "now"}]
    ).drop(columns="small")
    headings = columns(
        "sample",
        "rows",
        *METRICS,
        "mean_score",
        "bad_rate",
        "mean_target",
        is_binary=drift.bundle.config.data.task == "binary",
    )
    yield table("", lines, headings)
    yield note(
        "Bad outcomes often arrive before good ones, and declined loans have none. Either can skew these figures."
    )
