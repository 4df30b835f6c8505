"""Outcomes and errors by protected group."""

from collections.abc import Iterator

from sparkml_axnn.reporting.blocks import Block, note, table, two
from sparkml_axnn.reporting.report.columns import columns
from sparkml_axnn.reporting.report.performance import SMALL
from sparkml_axnn.validation.findings import FOUR_FIFTHS
from sparkml_axnn.validation.job import Validation
from sparkml_axnn.validation.rates import FEWEST_OUTCOMES

_FIGURES = (
    "approval_rate",
    "impact_ratio",
    "good_declined",
    "bad_approved",
    "predicted",
    "actual",
    "auc",
    "rmse",
    "no_score_rate",
)


def blocks(validation: Validation) -> Iterator[Block]:
    panel, groups = validation.panel, validation.tables.get("groups")
    if groups is None:
        yield "No column was examined. List the protected columns under data.protected."
        return
    text = f"On the {panel.standing} rows of {panel.names[0]}, but for the share with no score, which is of all rows. "
    if "impact_ratio" in groups:
        text += (
            "The adverse impact ratio is a group's approval rate over the highest of any large group. "
            f"Under {FOUR_FIFTHS}, it is in bold. "
        )
    yield text + "These are screens, and no legal test."
    for column, lines in groups.groupby("column", sort=False):
        own = lines[lines["model"] == panel.names[0]].dropna(axis=1, how="all").reset_index(drop=True)
        own = own.drop(columns=[] if panel.champion.config.decision.no_score else ["no_score_rate"])
        if "few_outcomes" in own:
            own["group"] += [
                " ‡" * (few is True and not small) for few, small in zip(own["few_outcomes"], own["small"], strict=True)
            ]
        headings = dict(columns("group", "rows", *_FIGURES, is_binary=panel.is_binary))
        for name, other in lines.groupby("model", sort=False):
            if name != panel.names[0] and "impact_ratio" in other:
                own[f" {name}"], headings[f" {name}"] = (
                    other["impact_ratio"].to_numpy(),
                    (f"Impact ratio of {name}", two),
                )
        yield table(str(column), own, headings, own["impact_ratio"] < FOUR_FIFTHS if "impact_ratio" in own else None)
    yield note(
        SMALL
        + f" ‡ Fewer than {FEWEST_OUTCOMES} good or bad loans: the error rates and AUC are rough." * panel.is_binary
    )
