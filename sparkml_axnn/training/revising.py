"""The `revise` job: new cutoff, codes or wording around the same predictor."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.config import Config
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.summaries import Sums
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.encoded import encoded_examples, needed_columns, select_rows
from sparkml_axnn.examples.identity import identity_of
from sparkml_axnn.examples.profile import decision_basis, rules_basis, saved_profile, usual_scored_share
from sparkml_axnn.examples.split import Splitter, saved_splitter
from sparkml_axnn.features.roles import check_ignored
from sparkml_axnn.reasons.codebook import word_codes
from sparkml_axnn.reasons.no_score import SCORABLE, Rules
from sparkml_axnn.training.finishing import developed_on, fix_cutoff, read_reference_file, with_reference
from sparkml_axnn.training.metrics import Evaluation, evaluate
from sparkml_axnn.training.profiling import with_profile
from sparkml_axnn.version import provenance

log = logging.getLogger(__name__)

_OUTCOMES = ("pass", "adverse", "no_score")


@dataclass(frozen=True)
class Impact:
    """What a revision moves."""

    decisions: bool
    cutoff: bool  # one that `adverse_rate` fixes
    reference: bool  # one that is drawn from the development rows

    @classmethod
    def of(cls, old: Config, new: Config) -> "Impact":
        before, after = ([(rule.column, rule.values) for rule in config.decision.no_score] for config in (old, new))
        terms = [(own.fixed_cutoff, own.adverse_rate, own.adverse) for own in (old.decision, new.decision)]
        decisions = before != after or terms[0] != terms[1]
        redrawn = (
            before != after
            or old.reference != new.reference
            or old.reasons.reference_rows != new.reasons.reference_rows
        )
        return cls(
            decisions=decisions,
            cutoff=decisions and new.decision.adverse_rate is not None,
            reference=new.draws_reference and (redrawn or (decisions and new.reference == "cutoff")),
        )

    @property
    def needs_data(self) -> bool:
        return self.cutoff or self.reference


def revise_bundle(bundle: Bundle, config: Config, names_reference: bool, rows: Rows | None) -> Bundle:
    """Given rows, it also counts the loans whose decision changes."""
    impact = Impact.of(bundle.config, config)
    cutoff = bundle.cutoff if config.decision.adverse_rate else config.decision.fixed_cutoff
    new = replace(bundle, config=config, wordings=word_codes(config, bundle.encoder), cutoff=cutoff)
    check_ignored(bundle.encoder.features, config)
    if rows is not None:
        rows, _ = select_rows(rows, config, bundle.inputs)
    if names_reference and not config.draws_reference:
        new = with_reference(new, None, read_reference_file(config, bundle.encoder.names))
    if impact.needs_data:
        new = _refit(bundle, new, _development_rows(rows, bundle), impact)
    elif not _has_current_profile(new):
        if rows is not None and rows.has(config.data.target) and rows.count() == developed_on(bundle):
            new = _refit(bundle, new, rows, impact)
        else:
            log.warning("`monitor` cannot follow all of this model until `revise` is given the development data.")
    revision = provenance() | {"from_model_id": bundle.model_id, "from_cutoff": bundle.cutoff}
    revision["decisions"] = None if rows is None else _count_changes(bundle.for_workers(), new.for_workers(), rows)
    return replace(new, history=bundle.history | {"revision": revision})


def _has_current_profile(bundle: Bundle) -> bool:
    profile = saved_profile(bundle)
    return profile is not None and (profile.decisions.basis, profile.rules) == (
        decision_basis(bundle),
        rules_basis(bundle),
    )


def _development_rows(rows: Rows | None, bundle: Bundle) -> Rows:
    """A portfolio that is waiting to be scored has no outcomes, and must never become the reference."""
    target = bundle.config.data.target
    if rows is None or not rows.has(target):
        raise InputError(
            "This change moves the cutoff or the reference, which come from the development data. "
            f"Pass that data, with its target '{target}', as --data (in Python, df)."
        )
    if (count := rows.count()) != (then := developed_on(bundle)):
        log.warning("Rebuilding from %s rows, but the model was developed on %s.", f"{count:,}", f"{then:,}")
    return rows


def _refit(old: Bundle, bundle: Bundle, rows: Rows, impact: Impact) -> Bundle:
    config, splitter = bundle.config, saved_splitter(bundle)
    if splitter and not impact.cutoff and not all(map(rows.has, splitter.columns)):
        splitter = None
    rows = rows.respelled(needed_columns(config, [], splitter))
    with encoded_examples(rows, config, bundle.encoder, splitter) as examples:
        evaluation = evaluate(examples, bundle, is_split=splitter is not None)
        if impact.cutoff:
            bundle = replace(bundle, cutoff=fix_cutoff(bundle, evaluation))
        if impact.reference:
            bundle = with_reference(bundle, examples, None)
        counts = rows.select(bundle.inputs).fold(partial(_scored_rows, bundle.rules))
        assert counts is not None
        is_development = usual_scored_share(bundle) is None and _is_development(old, rows, splitter, evaluation)
        return with_profile(bundle, examples, evaluation, counts[0] / counts[1], is_development=is_development)


def _scored_rows(rules: Rules, batch: pa.RecordBatch) -> Sums:
    return Sums((int(np.sum(rules.first_met(batch) == SCORABLE)), len(batch)))


def _is_development(old: Bundle, rows: Rows, splitter: Splitter | None, evaluation: Evaluation) -> bool:
    """By the fingerprints under the old rules. A model with no profile has only its metrics to go by."""
    if (profile := saved_profile(old)) is None:
        pairs = (
            (own, old.history["metrics"].get(part, {}))
            for part, own in evaluation.metrics(old.config.data.task).items()
        )
        return all(
            own["rows"] == then.get("rows") and np.isclose(own["mean_score"], then["mean_score"], 1e-9, 0)
            for own, then in pairs
        )
    with encoded_examples(rows, old.config, old.encoder, splitter) as examples:
        return identity_of(examples).printed == profile.fingerprints


def _count_changes(old: Bundle, new: Bundle, rows: Rows) -> dict[str, int]:
    moves = rows.select(old.inputs + new.inputs).fold(partial(_moves, old, new)) or Counter()
    changed = {f"{before}_to_{after}": count for (before, after), count in sorted(moves.items()) if before != after}
    return {"rows": moves.total(), "changed": sum(changed.values()), **changed}


def _moves(old: Bundle, new: Bundle, batch: pa.RecordBatch) -> Counter[tuple[str, str]]:
    was_scored, is_scored = (bundle.rules.first_met(batch) == SCORABLE for bundle in (old, new))
    either, score = was_scored | is_scored, np.zeros(len(batch))
    score[either] = new.scores(new.encoder.encode(batch.filter(either)).matrix)
    outcomes = np.where(was_scored, old.is_adverse(score), 2), np.where(is_scored, new.is_adverse(score), 2)
    pairs, counts = np.unique(outcomes, axis=1, return_counts=True)
    return Counter(
        {(_OUTCOMES[before], _OUTCOMES[after]): int(count) for before, after, count in zip(*pairs, counts, strict=True)}
    )
