"""The figures of `monitor`: one pass over a portfolio, set beside the profile that training saved."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.bundle.prepared import prepared
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.summaries import Keyed
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.axes import Axis, range_labels
from sparkml_axnn.examples.carrying import check_inputs
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.examples.outcomes import read_outcomes, read_weights
from sparkml_axnn.examples.profile import TrainingProfile, decision_basis, saved_profile, usual_scored_share
from sparkml_axnn.examples.reason_mix import ReasonMix, mix_sums, stratified_mix
from sparkml_axnn.examples.sampling import Nearest, effective_rows
from sparkml_axnn.features.bins import bins_of
from sparkml_axnn.features.hashing import hash_matrix, mix
from sparkml_axnn.features.matching import MISSING
from sparkml_axnn.validation.panel import BATCH_BYTES
from sparkml_axnn.validation.rates import Vector, described, measured
from sparkml_axnn.validation.stability import shift

_DRAWN_ROWS, _SLOW_ROWS = 10_000, 1000


@dataclass(frozen=True)
class Drift:
    bundle: Bundle
    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame]


@dataclass(frozen=True)
class _Observer:
    bundle: Bundle
    axes: list[Axis]
    edges: Vector
    has_target: bool
    is_slow: bool

    def __call__(self, batch: pa.RecordBatch) -> Keyed:
        bundle, data = self.bundle, self.bundle.config.data
        found = Keyed(rows=len(batch), set_aside=bundle.rules.count_by_column(bundle.rules.first_met(batch)))
        batch = bundle.rules.scorable(batch)
        found["scored"], weight = len(batch), read_weights(batch, data)
        if not weight.any():
            return found
        batch, weight = batch.filter(weight > 0), weight[weight > 0]
        encoded = bundle.encoder.encode(batch)
        matrix, margin = encoded.matrix, bundle.predictor.predict(encoded.matrix)
        score, features = bundle.to_score(margin), np.array([source.feature for source in bundle.encoder.inputs])
        found["totals"] = np.array(
            [len(weight), weight.sum(), weight @ weight, weight @ score, weight @ bundle.is_adverse(score)]
        )
        found["scores"] = np.bincount(bins_of(margin, self.edges), weight, len(self.edges) + 1)
        for axis in self.axes:
            own = features == axis.feature
            found["cells", axis.feature] = np.bincount(axis.cells(matrix), weight, len(axis) + 1)
            found["gaps", axis.feature] = np.array(
                [weight @ np.all(encoded.states[own] == MISSING, axis=0), encoded.unseen[own].sum()]
            )
        if self.is_slow:
            key = hash_matrix(matrix)
            lot = mix(key, np.arange(len(key), dtype=np.uint64))  # Equal rows must not share a lot.
            examples = Examples(key, np.zeros(len(key), np.int8), margin, weight, matrix)
            found["drawn"] = Nearest.by_priority(examples, weight > 0, lot, _DRAWN_ROWS)
        else:
            found["mix"] = mix_sums(bundle, matrix, weight)
        if self.has_target and (known := ~np.isnan(label := read_outcomes(batch, data))).any():
            found["outcomes"] = measured(bundle, margin[known], label[known], weight[known])
        return found


def measure_drift(rows: Rows, bundle: Bundle) -> Drift:
    """A portfolio with no weight column counts each row once."""
    profile, data = saved_profile(bundle), bundle.config.data
    if profile is None:
        raise InputError(
            "This model has no profile of its training data. `revise` adds one, given the development data."
        )
    check_inputs(rows, bundle)
    weight, has_target = data.weight if data.weight and rows.has(data.weight) else None, rows.has(data.target)
    light = replace(bundle.for_workers(), config=bundle.config.with_data(weight=weight))
    axes = [own.axis(name) for name, own in profile.features.items()]
    observer = _Observer(light, axes, np.array(profile.score.edges, np.float64), has_target, prepared(light).is_slow)
    found = rows.select([*bundle.inputs, *filter(None, [weight, data.target * has_target])]).fold(observer, BATCH_BYTES)
    if found is None:
        raise InputError("The data has no rows to monitor.")
    set_aside: Counter[str] = found["set_aside"]
    usual = usual_scored_share(bundle)
    summary = {
        "rows": found["rows"],
        "scored": found["scored"],
        "weighted": weight is not None,
        "no_score": dict(set_aside),
        "no_score_rate": {"training": None if usual is None else 1 - usual, "now": 1 - found["scored"] / found["rows"]},
    }
    if "totals" not in found:
        return Drift(bundle, summary, {})
    count, total, squares, score, adverse = found["totals"]
    is_current, size = profile.decisions.basis == decision_basis(bundle), effective_rows(total, squares)
    summary |= {
        "effective_rows": size,
        "score": shift(profile.score.shares, profile.score.effective_rows, found["scores"] / total, size)._asdict(),
        "mean_score": {"training": profile.score.mean, "now": score / total},
    }
    if bundle.cutoff is not None:
        summary["adverse_rate"] = {
            "training": profile.decisions.adverse_rate if is_current else None,
            "now": adverse / total,
        }
    if "outcomes" in found:
        summary["outcomes"] = described(found["outcomes"], light)
    score_labels = range_labels(np.array([float(f"{edge:.3g}") for edge in bundle.to_score(observer.edges)]))
    tables = {
        "score": pd.DataFrame({"bin": score_labels, "training": profile.score.shares, "now": found["scores"] / total}),
        "features": pd.DataFrame(_features(profile, found, count, total, size)).sort_values(
            "psi", ascending=False, kind="stable"
        ),
        "bins": pd.concat(_bins(profile, axes, found, total)).query("training > 0 or now > 0"),
    }
    now = ReasonMix.of(found["mix"]) if "mix" in found else stratified_mix(light, found["drawn"].sample(), _SLOW_ROWS)
    then = profile.decisions.reasons if is_current else None
    if then and then.effective_explained and now.effective_explained:
        moved = shift(then.first, then.effective_explained, now.first, now.effective_explained)
        summary["reasons"] = moved._asdict() | {"effective_rows": now.effective_explained}
    tables["reasons"] = _reasons(bundle, then, now)
    return Drift(bundle, summary, {name: table.reset_index(drop=True) for name, table in tables.items()})


def _features(
    profile: TrainingProfile, found: Keyed, count: float, total: float, size: float
) -> Iterator[dict[str, Any]]:
    for name, then in profile.features.items():
        missing, unseen = found["gaps", name]
        moved = shift(then.shares, profile.effective_rows, found["cells", name] / total, size)
        yield {
            "feature": name,
            **moved._asdict(),
            "missing_training": then.missing,
            "missing": missing / total,
            "unseen_training": then.unseen,
            "unseen": unseen / count,
        }


def _bins(profile: TrainingProfile, axes: list[Axis], found: Keyed, total: float) -> Iterator[pd.DataFrame]:
    for axis in axes:
        shares = {"training": profile.features[axis.feature].shares, "now": found["cells", axis.feature] / total}
        yield pd.DataFrame({"feature": axis.feature, "bin": axis.cell_labels(), **shares})


def _reasons(bundle: Bundle, then: ReasonMix | None, now: ReasonMix) -> pd.DataFrame:
    """The codes' `shift`s sum to the change in the mean margin."""
    table = pd.DataFrame({"code": [own.code for own in bundle.wordings], "text": [own.text for own in bundle.wordings]})
    table = table.assign(first=now.first[:-1], given=now.given[:-1], mean_contribution=now.means)
    if then is None:
        return table.sort_values("given", ascending=False, kind="stable")
    error = np.sqrt(np.divide(then.variances, then.effective_rows) + np.divide(now.variances, now.effective_rows))
    table = table.assign(
        first_training=then.first[:-1],
        given_training=then.given[:-1],
        shift=np.subtract(now.means, then.means),
        error=error,
    )
    return table.sort_values("shift", key=np.abs, ascending=False, kind="stable")
