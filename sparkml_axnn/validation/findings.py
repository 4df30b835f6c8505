"""Read the report's tables as a validator would. A gap is raised only where it is both large and beyond chance."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.errors import listing
from sparkml_axnn.validation.chance import BEYOND_CHANCE, BEYOND_CHANCE_OF_MANY, gap_in_errors, is_miscalibrated
from sparkml_axnn.validation.finding import LEVELS, Finding, Level, amount, outcome_against_score, percent
from sparkml_axnn.validation.job import Validation
from sparkml_axnn.validation.placing import HOLDOUT, UNVERIFIED, Placement
from sparkml_axnn.validation.rates import FEWEST_ROWS
from sparkml_axnn.validation.reason_checks import ANOTHER_SAMPLE

FOUR_FIFTHS = 0.8
_OFF_OVERALL, _OFF_IN_PART = 0.1, 0.25  # of the predicted rate, or of a regression's RMSE
_AUC_GAP, _MSE_GAP, _FEW_EVENTS = 0.05, 1.5, 30
_STABLE, _WRONG_TREND, _DECLINED_RATIO = 0.7, -0.05, 1.5
_Note = tuple[Level, str]


@dataclass(frozen=True)
class _Model:
    """One model's lines of the tables."""

    validation: Validation
    name: str
    bundle: Bundle
    placement: Placement

    def table(self, key: str) -> pd.DataFrame:
        table = self.validation.tables.get(key, pd.DataFrame(columns=["model"]))
        return table[table["model"] == self.name]

    def lines(self, key: str) -> list[Any]:
        return list(self.table(key).itertuples())

    @property
    def whole(self) -> Any:
        return self.lines("comparison")[0]

    @property
    def is_binary(self) -> bool:
        return self.validation.panel.is_binary

    def is_off(self, line: Any) -> bool:
        """Whether a part's outcomes stray from its scores by more than the whole sample's do."""
        whole, gap = self.whole, line.actual - line.predicted
        if self.is_binary:
            rate = min(line.predicted, 1 - line.predicted)
            usual, size = (
                (whole.actual - whole.predicted) * rate / max(min(whole.predicted, 1 - whole.predicted), 1e-12),
                rate,
            )
        else:
            usual, size = whole.actual - whole.predicted, whole.rmse
        least = max(_OFF_IN_PART * size, BEYOND_CHANCE_OF_MANY * line.error)
        return bool(not line.small and min(abs(gap), abs(gap - usual)) > least)

    def against(self, line: Any) -> str:
        return outcome_against_score(line.actual, line.predicted, is_binary=self.is_binary)


def _sample(model: _Model) -> Iterator[_Note]:
    placement = model.placement
    if placement.doubt:
        yield "problem" if placement.standing == UNVERIFIED else "caution", placement.doubt
    if placement.standing == "train":
        yield "problem", "No row of this data is held out, so its figures are from training rows and flatter it."
    if placement.standing == "validation":
        yield "caution", "There are no test rows. It is judged on validation rows, which helped to choose it."
    if placement.standing == HOLDOUT:
        yield "fact", "All rows are taken as new to it, on the word of whoever ran this report."


def _power(model: _Model) -> Iterator[_Note]:
    whole, champion = model.whole, model.validation.panel.names[0]
    metric, value, shown = ("AUC", whole.auc, "{:.3f}".format) if model.is_binary else ("MSE", whole.mse, amount)
    text = f"{metric} is {shown(value)}"
    text += f" (95% interval {shown(whole.low)} to {shown(whole.high)})" * bool(np.isfinite(whole.low))
    text += f" on {whole.rows:,} {whole.sample} rows"
    if model.name == champion:
        text += f". There, {model.against(whole)}"
    elif whole.difference_low > 0 or whole.difference_high < 0:
        verdict = "better" if (whole.difference > 0) == model.is_binary else "worse"
        text += f": {verdict} than {champion} by {abs(whole.difference):.2g}, which is beyond chance"
    else:
        text += f": no clear difference from {champion}"
    yield "fact", f"{text}."
    if whole.low <= 0.5 if model.is_binary else not (whole.r2 or 0) > 0:
        yield "problem", "It cannot be shown to do better than chance."
    if (
        model.is_binary
        and model.name == champion
        and (events := min(whole.bad_rows, whole.rows - whole.bad_rows)) < _FEW_EVENTS
    ):
        yield "caution", f"Only {events} of the {whole.sample} rows have the rarer outcome, so every figure is rough."


def _overfitting(model: _Model) -> Iterator[_Note]:
    trained, whole = model.bundle.history["metrics"].get("train"), model.whole
    if trained is None or trained.get("auc", 0) is None:
        return
    if model.is_binary:
        if trained["auc"] - whole.auc > max(_AUC_GAP, BEYOND_CHANCE * whole.standard_error):
            yield "caution", f"AUC falls from {trained['auc']:.3f} on its training rows to {whole.auc:.3f} here."
    elif whole.mse > max(_MSE_GAP * trained["mse"], trained["mse"] + BEYOND_CHANCE * whole.standard_error):
        yield "caution", f"MSE rises from {amount(trained['mse'])} on its training rows to {amount(whole.mse)} here."


def _calibration(model: _Model) -> Iterator[_Note]:
    whole = model.whole
    if is_miscalibrated(whole, _OFF_OVERALL, is_binary=model.is_binary):
        yield (
            "problem",
            f"Its scores are too {'low' if whole.actual > whole.predicted else 'high'}: {model.against(whole)}.",
        )
    periods = [line for line in model.lines("periods") if line.sample == whole.sample]
    segments = {(line.feature, line.segment): line for line in model.lines("segments")}.values()
    parts: list[tuple[str, list[Any], Callable[[Any], str]]] = [
        ("deciles", model.lines("deciles"), lambda line: f"In decile {line.decile}"),
        ("periods", periods, lambda line: f"In {line.period}"),
        ("segments", list(segments), lambda line: f"Where {line.feature} is {line.segment}"),
    ]
    for kind, lines, place in parts:
        if off := sorted(filter(model.is_off, lines), key=lambda line: -abs(line.actual - line.predicted) / line.error):
            yield (
                "caution",
                f"{place(off[0])}, {model.against(off[0])}." + f" In all, {len(off)} {kind} are off." * (len(off) > 1),
            )


def _leakage(model: _Model) -> Iterator[_Note]:
    for line in model.lines("leakage"):
        if line.leaks:
            evidence = (
                f"an AUC of {line.power:.3f}" if model.is_binary else f"{line.power:.0%} of the variance of its ranks"
            )
            evidence += f", and values that mark {line.certain:.0%} of one outcome almost surely" * (line.certain > 0)
            yield (
                "problem",
                (
                    f"'{line.feature}' alone nearly gives away the target, with {evidence}. "
                    "Check that it is known at the time of the decision."
                ),
            )


def _monotony(model: _Model) -> Iterator[_Note]:
    lines = model.lines("monotone")
    for line in lines:
        if line.constrained and not line.holds:
            yield (
                "problem",
                (
                    f"Risk should be {line.direction} in '{line.feature}', "
                    f"but is not for {percent(line.against)} of the loans tried."
                ),
            )
    if wrong := [line.feature for line in lines if not line.constrained and line.trend < _WRONG_TREND]:
        yield (
            "caution",
            (
                f"On average it moves risk against the direction that another model is held to, in {listing(wrong)}. "
                "Its reasons there may mislead."
            ),
        )
    if (constrained := [line for line in lines if line.constrained]) and all(line.holds for line in constrained):
        yield (
            "fact",
            "Its monotone constraint holds."
            if len(constrained) == 1
            else f"All {len(constrained)} of its monotone constraints hold.",
        )


def _reasons(model: _Model) -> Iterator[_Note]:
    for line in model.lines("reasons"):
        if line.code is None and line.first and model.bundle.cutoff is not None:
            yield (
                "problem",
                (
                    f"{percent(line.first)} of the adverse loans get no reason. "
                    "The `cutoff` reference leaves each one a reason."
                ),
            )
    for line in model.lines("reason_stability"):
        if line.comparison == ANOTHER_SAMPLE and line.same_first < _STABLE:
            yield (
                "caution",
                (
                    f"With another reference sample, only {line.same_first:.0%} of loans keep their first reason. "
                    "Raise reasons.reference_rows, or give related features one code."
                ),
            )


def _fairness(model: _Model) -> Iterator[_Note]:
    table = model.table("groups")
    for column, groups in table.groupby("column", sort=False) if len(table) else ():
        large = groups[~groups["small"]]
        if "impact_ratio" in groups and groups["impact_ratio"].notna().any():
            yield from _impact(str(column), groups, large)
        for line in filter(model.is_off, large.itertuples()):
            yield "problem", f"Where {column} is {line.group}, {model.against(line)}."
        sizeable = groups[groups["all_rows"] >= FEWEST_ROWS].sort_values("no_score_rate")
        for best, line in product(sizeable[:1].itertuples(), sizeable[1:].itertuples()):
            gap = gap_in_errors(line.no_score_rate, line.all_rows, best.no_score_rate, best.all_rows)
            if 1 - line.no_score_rate < FOUR_FIFTHS * (1 - best.no_score_rate) and gap > _chance_among(len(sizeable)):
                text = f"Where {column} is {line.group}, {percent(line.no_score_rate)} get no score"
                yield "problem", f"{text}, against {percent(best.no_score_rate)} for {best.group}."


def _chance_among(n_groups: int) -> float:
    """Standard errors that the widest gap between so many groups passes as seldom as one pair's passes three."""
    return float(-ndtri(ndtr(-BEYOND_CHANCE) / max(1, n_groups * (n_groups - 1) / 2)))


def _impact(column: str, groups: pd.DataFrame, large: pd.DataFrame) -> Iterator[_Note]:
    best = groups[groups["group"] == groups["benchmark"]].iloc[0]
    below = large[large["impact_ratio"] < FOUR_FIFTHS]
    for line in below.itertuples():
        text = (
            f"Where {column} is {line.group}, {percent(line.approval_rate)} are approved, against "
            f"{percent(best['approval_rate'])} for {best['group']}: an adverse impact ratio of {line.impact_ratio:.2f}"
        )
        yield (
            ("problem", f"{text}.")
            if line.impact_z > _chance_among(len(large))
            else ("fact", f"{text}, on too few rows to be sure.")
        )
    if len(doubtful := groups[groups["small"] & (groups["impact_ratio"] < FOUR_FIFTHS)]):
        yield (
            "fact",
            (
                f"In {column}, the ratio is under {FOUR_FIFTHS} for {listing(doubtful['group'])}, "
                "on too few rows to judge."
            ),
        )
    if "good_declined" in groups:
        goods = groups["effective_rows"] * (1 - groups["actual"])
        gaps = gap_in_errors(groups["good_declined"], goods, best["good_declined"], goods[best.name])
        is_raised = (gaps > BEYOND_CHANCE_OF_MANY) & (groups["good_declined"] > _DECLINED_RATIO * best["good_declined"])
        for line in groups[is_raised & ~groups["small"] & ~groups.index.isin(below.index)].itertuples():
            yield (
                "caution",
                (
                    f"Where {column} is {line.group}, {percent(line.good_declined)} of good loans are declined, "
                    f"against {percent(best['good_declined'])} for {best['group']}."
                ),
            )


_CHECKS: dict[str, Callable[[_Model], Iterator[_Note]]] = {
    "sample": _sample,
    "leakage": _leakage,
    "discrimination": _power,
    "overfitting": _overfitting,
    "calibration": _calibration,
    "monotony": _monotony,
    "reasons": _reasons,
    "fairness": _fairness,
}


def findings(validation: Validation) -> list[Finding]:
    """The gravest first."""
    found = []
    for (name, bundle), placement in zip(validation.bundles.items(), validation.panel.placements, strict=True):
        model = _Model(validation, name, bundle, placement)
        found += [Finding(level, topic, text, name) for topic, check in _CHECKS.items() for level, text in check(model)]
    found += [
        Finding("caution", "fairness", f"The protected column '{name}' {why}, so it was not examined.")
        for name, why in validation.ungrouped.items()
    ]
    groups = validation.tables.get("groups", pd.DataFrame())
    if "impact_ratio" in groups and len(large := groups[~groups["small"]].dropna(subset="impact_ratio")):
        for line in large.loc[large.groupby("model", sort=False)["impact_ratio"].idxmin()].itertuples():
            if line.impact_ratio >= FOUR_FIFTHS and line.model == validation.panel.names[0]:
                text = (
                    f"No group that is large enough to judge has an adverse impact ratio under {FOUR_FIFTHS}. "
                    f"The lowest is {line.impact_ratio:.2f}, where {line.column} is {line.group}."
                )
                found.append(Finding("fact", "fairness", text, line.model))
    return sorted(found, key=lambda finding: (LEVELS.index(finding.level), list(_CHECKS).index(finding.topic)))
