"""Hold the drift against the limits in the `monitoring` section. A shift that chance could explain passes."""

from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np

from sparkml_axnn.validation.chance import BEYOND_CHANCE, BEYOND_CHANCE_OF_MANY, gap_in_errors, is_miscalibrated
from sparkml_axnn.validation.drift import Drift
from sparkml_axnn.validation.finding import LEVELS, Finding, Level, amount, code_name, outcome_against_score, percent

_WATCHED = 0.4  # of a PSI limit: 0.1 under the usual 0.25


def alerts(drift: Drift) -> list[Finding]:
    """The gravest first. A `problem` is a limit that was passed."""
    limits, summary = drift.bundle.config.monitoring, drift.summary
    found = list(_no_score(drift)) if summary["rows"] >= limits.min_rows else []
    if summary["scored"] < limits.min_rows or not drift.tables:
        text = f"{summary['scored']:,} rows were scored. The checks on them need {limits.min_rows:,} that have weight."
        return [*found, Finding("caution", "sample", text)]
    if (weight := drift.bundle.config.data.weight) and not summary["weighted"]:
        text = f"The data has no '{weight}', so each row counts once, against training's weighted rows."
        found.append(
            Finding("fact", "sample", f"{text} That suits a sampling weight. For an exposure, add the column.")
        )
    found += [*_score(drift), *_features(drift), *_reasons(drift), *_outcomes(drift)]
    return sorted(found, key=lambda finding: LEVELS.index(finding.level))


def _level(psi: float, beyond_chance: bool, limit: float) -> Level:
    if not beyond_chance or psi <= _WATCHED * limit:
        return "fact"
    return "problem" if psi > limit else "caution"


def _has_risen(then: float, now: float, rows: float, limit: float, drift: Drift) -> bool:
    gap = gap_in_errors(now, rows, then, sum(own["rows"] for own in drift.bundle.history["metrics"].values()))
    return bool(now - then > limit and gap > BEYOND_CHANCE_OF_MANY)


def _no_score(drift: Drift) -> Iterator[Finding]:
    limits, summary = drift.bundle.config.monitoring, drift.summary
    ruled = {name: count for name, count in summary["no_score"].items() if name not in limits.ignore}
    then, now = summary["no_score_rate"]["training"], sum(ruled.values()) / summary["rows"]
    if then is None:
        text = "Its no_score rules were revised without the development data, so shifts may be their doing."
        yield Finding("caution", "sample", f"{text} Give `revise` that data.")
    elif _has_risen(then, now, summary["rows"], limits.missing_rise, drift):
        column = max(ruled, key=ruled.__getitem__)
        yield Finding(
            "problem",
            "features",
            f"{percent(now)} of rows get no score, mostly for '{column}', against {percent(then)} in training.",
        )


def _score(drift: Drift) -> Iterator[Finding]:
    limit, summary = drift.bundle.config.monitoring.score_psi, drift.summary
    shown, level = (
        percent if drift.bundle.config.data.task == "binary" else amount,
        _level(**summary["score"], limit=limit),
    )
    text = (
        f"The score has {'not shifted much' if level == 'fact' else 'shifted'}: "
        f"its PSI is {summary['score']['psi']:.3f}, and the limit is {limit:g}."
    )
    text += f" Its mean went from {shown(summary['mean_score']['training'])} to {shown(summary['mean_score']['now'])}"
    if (rate := summary.get("adverse_rate")) and rate["training"] is not None:
        text += f", and the adverse rate from {percent(rate['training'])} to {percent(rate['now'])}"
    yield Finding(level, "score", f"{text}.")


def _features(drift: Drift) -> Iterator[Finding]:
    limits, bins, rows = drift.bundle.config.monitoring, drift.tables["bins"], drift.summary["effective_rows"]
    for line in drift.tables["features"].itertuples():
        if line.feature in limits.ignore:
            continue
        if (level := _level(line.psi, line.beyond_chance, limits.feature_psi)) != "fact":
            own = bins[bins["feature"] == line.feature]
            most = own.loc[(own["now"] - own["training"]).idxmax()]
            text = f"'{line.feature}' has shifted, with a PSI of {line.psi:.2f}. The share that is {most['bin']}"
            yield Finding(level, "features", f"{text} went from {percent(most['training'])} to {percent(most['now'])}.")
        if _has_risen(line.missing_training, line.missing, rows, limits.missing_rise, drift):
            text = (
                f"'{line.feature}' is missing in {percent(line.missing)} of loans, "
                f"against {percent(line.missing_training)} in training."
            )
            yield Finding("problem", "features", text)
        if _has_risen(line.unseen_training, line.unseen, rows, limits.unseen_rise, drift):
            yield Finding(
                "problem",
                "features",
                f"'{line.feature}' holds values that training never saw in {percent(line.unseen)} of rows.",
            )


def _reasons(drift: Drift) -> Iterator[Finding]:
    limits, table, moved = drift.bundle.config.monitoring, drift.tables["reasons"], drift.summary.get("reasons")
    if "shift" not in table:
        text = "The model was revised without its development data, so its reasons have nothing to be compared with."
        yield Finding("caution", "reasons", f"{text} Give `revise` that data.")
        return
    if moved and (level := _level(moved["psi"], moved["beyond_chance"], limits.reasons_psi)) != "fact":
        most = table.loc[(table["first"] - table["first_training"]).abs().idxmax()]
        text = (
            f"The mix of first reasons has shifted, with a PSI of {moved['psi']:.2f}. "
            f"{code_name(most['code'], most['text'])}"
        )
        yield Finding(
            level, "reasons", f"{text} went from {percent(most['first_training'])} to {percent(most['first'])}."
        )
    sizes = table["shift"].abs()
    if len(clear := table[(sizes > BEYOND_CHANCE_OF_MANY * table["error"]) & (sizes > sizes.max() / 10)].head(3)):
        causes = ", ".join(f"{code_name(line.code, line.text)} by {line.shift:+.2g}" for line in clear.itertuples())
        yield Finding(
            "fact",
            "reasons",
            f"The mean margin moved by {table['shift'].sum():+.2g}. The codes that moved it most: {causes}.",
        )


def developed_performance(drift: Drift) -> tuple[str, dict[str, float]]:
    """On the part of the split that the model knew least."""
    part, metrics = list(drift.bundle.history["metrics"].items())[-1]
    return part, metrics


def _outcomes(drift: Drift) -> Iterator[Finding]:
    limits, now, is_binary = (
        drift.bundle.config.monitoring,
        drift.summary.get("outcomes"),
        drift.bundle.config.data.task == "binary",
    )
    if not now or now["rows"] < limits.min_rows:
        arrived = f"Outcomes have arrived for {now['rows']:,} loans: too few" if now else "No outcomes have arrived"
        yield Finding("fact", "outcomes", f"{arrived} to judge performance.")
        return
    (part, then), loans = developed_performance(drift), f"On the {now['rows']:,} loans with outcomes"
    if not is_binary:
        chance = BEYOND_CHANCE * now["mse"] * np.sqrt(2 / now["effective_rows"] + 2 / then["rows"])
        is_worse = now["mse"] - then["mse"] > max(limits.mse_rise * then["mse"], chance)
        text = f"{loans}, MSE is {amount(now['mse'])}, against {amount(then['mse'])} on the {part} rows."
    elif now["few_outcomes"]:
        is_worse, text = False, f"{loans}, {now['bad_rows']:,} are bad, so their ranking cannot be judged."
    elif then["auc"] is None:
        is_worse, text = False, f"{loans}, AUC is {now['auc']:.3f}."
    else:
        variance = _auc_variance(now["auc"], now["effective_rows"], now["actual"]) + _auc_variance(
            then["auc"], then["rows"], then["bad_rate"]
        )
        is_worse = then["auc"] - now["auc"] > max(limits.auc_drop, BEYOND_CHANCE * np.sqrt(variance))
        text = f"{loans}, AUC is {now['auc']:.3f}, against {then['auc']:.3f} on the {part} rows."
    if is_worse and part not in ("validation", "test"):
        yield Finding("caution", "outcomes", f"{text} The model may have been fitted on those, so no limit applies.")
    else:
        yield Finding("problem" if is_worse else "fact", "outcomes", text)
    is_off = is_miscalibrated(SimpleNamespace(**now), limits.calibration, is_binary=is_binary)
    text = f"{loans}, {outcome_against_score(now['actual'], now['predicted'], is_binary=is_binary)}."
    if is_binary and now["bad_rows"] == now["rows"]:
        yield Finding("caution", "outcomes", f"{text} Perhaps only bad outcomes have arrived, so no limit applies.")
    else:
        yield Finding("problem" if is_off else "fact", "outcomes", text)


def _auc_variance(auc: float, rows: float, bad_rate: float) -> float:
    """Hanley and McNeil's, which needs no second pass."""
    bad, good = rows * bad_rate, rows * (1 - bad_rate)
    return (auc * (1 - auc) + bad * (auc / (2 - auc) - auc**2) + good * (2 * auc**2 / (1 + auc) - auc**2)) / (
        bad * good
    )
