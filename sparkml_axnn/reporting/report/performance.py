"""Ranking, calibration, cutoffs, periods and segments."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from sparkml_axnn.plots import performance as charts
from sparkml_axnn.reporting.blocks import Block, chart, note, table, three
from sparkml_axnn.reporting.report.columns import METRICS, columns
from sparkml_axnn.validation.finding import amount
from sparkml_axnn.validation.job import Validation
from sparkml_axnn.validation.rates import FEWEST_ROWS

SMALL = f"† Fewer than {FEWEST_ROWS} rows: too few to judge."


def blocks(validation: Validation) -> Iterator[Block]:
    tables, panel, champion = validation.tables, validation.panel, validation.panel.names[0]
    shown, whole = partial(columns, is_binary=panel.is_binary), tables["comparison"]
    judged = f"{whole['rows'].iloc[0]:,} {panel.standing} rows"

    def own(name: str) -> pd.DataFrame:
        return tables[name][tables[name]["model"] == champion]

    yield from _comparison(validation, judged)
    yield from _parts(validation)
    yield chart(charts.ranking(tables.get("roc"), tables["deciles"], f"{judged}."))
    yield table(
        f"Deciles of {champion}, worst scores first",
        own("deciles"),
        shown("decile", "rows", "predicted", "actual", "lift", "captured"),
    )
    if own("deciles")["small"].any():
        yield note(SMALL)
    if "cutoffs" in tables:
        yield chart(charts.strategy(tables["cutoffs"], f"{judged}.", is_binary=panel.is_binary))
        cutoffs = own("cutoffs").dropna(axis=1, how="all")
        yield table(
            f"Cutoffs of {champion}",
            cutoffs,
            shown("cutoff", "points", "approval_rate", "actual_approved"),
            cutoffs["in_use"],
        )
        yield note(
            "The cutoff in use is in bold. " * bool(cutoffs["in_use"].any())
            + "Only loans with a known outcome are counted."
        )
    if "periods" in tables:
        yield chart(charts.over_time(tables["periods"], panel.standing, is_binary=panel.is_binary))
        periods = own("periods").query("sample != 'other'")
        yield table(
            f"The {panel.standing} rows of {champion}, by {validation.period}",
            periods,
            shown("period", "rows", "predicted", "actual"),
        )
        if periods["small"].any():
            yield note(SMALL)
    else:
        yield note("There is no table by period. --period names a column of dates for one.")
    if "segments" in tables:
        figure = "auc" if panel.is_binary else "rmse"
        segments = own("segments").reset_index(drop=True)
        others = {
            f" {name}": lines[figure].to_numpy()
            for name, lines in tables["segments"].groupby("model", sort=False)
            if name != champion
        }
        headings = {**shown("feature", "segment", "chosen_for", "rows", "predicted", "actual", figure)}
        headings |= {name: (f"{headings[figure][0]} of{name}", headings[figure][1]) for name in others}
        yield table(f"The weakest segments of {champion}", segments.assign(**others), headings)
        yield note(
            "Of each feature's fifths, levels, "
            f"special values and nulls with at least {FEWEST_ROWS} {panel.standing} rows. "
            "The worst of many looks worse than it is"
            + ", and holding a strong feature fixed lowers AUC." * panel.is_binary
            + "." * (not panel.is_binary)
        )


def _comparison(validation: Validation, judged: str) -> Iterator[Block]:
    whole, is_binary = validation.tables["comparison"], validation.panel.is_binary
    metric, show = ("AUC", three) if is_binary else ("MSE", amount)
    signed = "{:+.4f}".format if is_binary else "{:+.3g}".format
    lines = whole.drop(columns="small").assign(
        interval=[f"{show(low)} to {show(high)}" for low, high in zip(whole["low"], whole["high"], strict=True)],
        change=[None]
        + [
            f"{signed(own.difference)} ({signed(own.difference_low)} to {signed(own.difference_high)})"
            for own in whole[1:].itertuples()
        ],
    )
    first, *rest = (name for name in METRICS if name in whole)
    headings = {**columns("model", first, is_binary=is_binary), "interval": ("95% interval", "{}".format)}
    headings |= {"change": (f"{metric} less the champion's", "{}".format)} if len(whole) > 1 else {}
    yield table(
        f"On the same {judged}" if len(whole) > 1 else f"On the {judged}",
        lines,
        headings | dict(columns(*rest, "predicted", "actual", is_binary=is_binary)),
    )
    yield note(
        "Intervals"
        + " are DeLong's, and" * is_binary
        + " take the rows as independent. Several rows of one loan make them too narrow."
    )


def _parts(validation: Validation) -> Iterator[Block]:
    is_binary, parts = validation.panel.is_binary, validation.tables["parts"]
    figure = "auc" if is_binary else "rmse"
    recorded = {
        name: bundle.history["metrics"].get("train", {}).get(figure) for name, bundle in validation.bundles.items()
    }
    gap = (parts[figure].astype(float) - parts["model"].map(recorded).astype(float)).where(parts["part"] != "train")
    headings = dict(
        columns("model", "part", "rows", *METRICS, "mean_score", "bad_rate", "mean_target", is_binary=is_binary)
    )
    headings["gap"] = (f"{headings[figure][0]} less train's", "{:+.3f}".format if is_binary else "{:+.3g}".format)
    yield table("Each model on its own split", parts.assign(gap=gap), headings)
