"""Make the profile that `monitor`, the score gates and `report` compare later data with."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.bundle.files import PROFILE
from sparkml_axnn.bundle.prepared import prepared
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.batches import Batches
from sparkml_axnn.engine.summaries import Sums
from sparkml_axnn.examples.axes import Spread
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.examples.identity import Identity
from sparkml_axnn.examples.profile import (
    DecisionProfile,
    FeatureProfile,
    ScoreProfile,
    TrainingProfile,
    decision_basis,
    rules_basis,
    saved_profile,
)
from sparkml_axnn.examples.reason_mix import stratified_mix
from sparkml_axnn.examples.sampling import effective_rows, with_lots
from sparkml_axnn.examples.split import TEST, TRAIN, VALIDATION
from sparkml_axnn.features.bins import bins_of, parting_edges
from sparkml_axnn.features.encoder import Encoder
from sparkml_axnn.features.hashing import uniform
from sparkml_axnn.training.metrics import Evaluation

_SAMPLE_ROWS, _EXPLAINED_ROWS, _SLOWLY_EXPLAINED_ROWS = 40_000, 10_000, 300
_BINS, _FEWEST_HELD_OUT, _FEW_LEVELS = 10, 200, 20
_RARE_LEVEL = 0.005


def with_profile(
    bundle: Bundle, examples: Rows, evaluation: Evaluation, scored_share: float, *, is_development: bool = True
) -> Bundle:
    """A model that has a profile keeps the parts that no revision has outdated."""
    identity, sample = _draw(examples, evaluation, bundle.config.seed)
    is_held_out = sample.part != TRAIN  # A model can be surer of its training rows than it will be of any other.
    held_out, old = sample.take(is_held_out) if is_held_out.sum() >= _FEWEST_HELD_OUT else sample, saved_profile(bundle)
    changes: dict[str, Any] = {"decisions": _decisions(bundle, held_out)}
    if old is None or old.rules != rules_basis(bundle):
        changes |= {
            "rules": rules_basis(bundle),
            "scored_share": scored_share,
            "effective_rows": effective_rows(sample.weight.sum(), (sample.weight**2).sum()),
            "features": _features(bundle.encoder, sample),
            "score": _score(bundle, held_out),
        }
        if is_development:
            changes["fingerprints"] = identity.printed
    known = {
        "fingerprints": [""] * len(identity.printed),
        "least_keys": [identity.least_keys[part].astype(">u8").tobytes().hex() for part in (TRAIN, VALIDATION)],
        "chance_matches": identity.matches(identity.least_keys[TRAIN], [VALIDATION, TEST]),
    }
    profile = TrainingProfile.model_validate(known | dict(old or {}) | changes)
    return replace(bundle, native_files=bundle.native_files | {PROFILE: profile.model_dump_json().encode()})


def _draw(examples: Rows, evaluation: Evaluation, seed: int) -> tuple[Identity, Examples]:
    """Each row is drawn on its own, so all partitions together send the driver only about _SAMPLE_ROWS."""
    rows, weight = np.sum([(own.rows, own.weight) for own in evaluation.values()], axis=0)
    # Rounded, since the order of summing moves last bits.
    least_weight = float(np.float32(weight / _SAMPLE_ROWS)) * (rows > _SAMPLE_ROWS)
    drawn = examples.fold_partitions(partial(_drawn, least_weight, seed))
    assert drawn is not None
    identity, pieces, lots = drawn
    sample = Examples.joined(pieces).take(np.argsort(np.concatenate(lots)))
    return identity, sample._replace(weight=np.maximum(sample.weight, least_weight))


def _drawn(least_weight: float, seed: int, batches: Batches) -> Iterator[Sums]:
    for examples, lot in with_lots(batches, seed):
        chosen = uniform(lot) * least_weight < examples.weight
        yield Sums((Identity.of(examples), [examples.take(chosen)], [lot[chosen]]))


def _features(encoder: Encoder, sample: Examples) -> dict[str, FeatureProfile]:
    nulls = pa.record_batch({name: pa.nulls(1, pa.string()) for name in encoder.names})
    null_row = encoder.model_copy(update={"complete_columns": []}).encode(nulls).matrix
    matrix, shares, profiles = np.asfortranarray(sample.matrix), sample.weight / sample.weight.sum(), {}
    varied, is_new = (
        {source.feature for source in encoder.inputs if len(source.levels) > _FEW_LEVELS},
        sample.part != TRAIN,
    )
    for feature in encoder.features:
        axis = Spread(encoder, feature, matrix, shares).bins(_BINS)
        if feature in varied:  # Rare levels share a cell, since their shares are mostly noise.
            is_common = np.bincount(axis.cells(matrix), shares, len(axis)) >= _RARE_LEVEL
            axis = replace(
                axis,
                states=[own for own, kept in zip(axis.states, is_common, strict=False) if kept or own.value is None],
            )
        cells, null_cell, unseen = axis.cells(matrix), axis.cells(null_row)[0], 0.0
        totals = np.bincount(cells, shares, len(axis) + 1)
        missing = totals[null_cell]
        if feature in varied and is_new.any() and not is_new.all():  # Only held-out rows can hold an unseen level.
            missing, later = (np.average(cells[rows] == null_cell, weights=shares[rows]) for rows in (~is_new, is_new))
            unseen, totals[null_cell] = max(0, later - missing), 0
            totals *= (1 - missing - unseen) / (totals.sum() or 1)
            totals[null_cell] = missing + unseen
        profiles[feature] = FeatureProfile.of(axis, totals, min(1, missing), unseen)
    return profiles


def _score(bundle: Bundle, sample: Examples) -> ScoreProfile:
    margin, shares = bundle.predictor.predict(sample.matrix), sample.weight / sample.weight.sum()
    edges = parting_edges(margin, shares, _BINS)
    return ScoreProfile(
        effective_rows=effective_rows(1, shares @ shares),
        edges=edges.tolist(),
        shares=np.bincount(bins_of(margin, edges), shares, len(edges) + 1).tolist(),
        mean=float(bundle.to_score(margin) @ shares),
    )


def _decisions(bundle: Bundle, sample: Examples) -> DecisionProfile:
    adverse = bundle.is_adverse(bundle.scores(sample.matrix))
    size = _SLOWLY_EXPLAINED_ROWS if prepared(bundle).is_slow else _EXPLAINED_ROWS
    return DecisionProfile(
        basis=decision_basis(bundle),
        adverse_rate=None if bundle.cutoff is None else float(np.average(adverse, weights=sample.weight)),
        reasons=stratified_mix(bundle, sample, size),
    )
