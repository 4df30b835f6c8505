"""The `revise` job: new cutoff, codes or wording around the same predictor."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from sparkml_axnn.bundle import Bundle, to_score
from sparkml_axnn.config import Config
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError
from sparkml_axnn.reasons.codebook import word_codes
from sparkml_axnn.reasons.no_score import SCORABLE, first_rule
from sparkml_axnn.training.development import encoded_examples, needed_columns, select_rows
from sparkml_axnn.training.finishing import fix_cutoff, provenance, read_reference_file, with_reference
from sparkml_axnn.training.metrics import evaluate
from sparkml_axnn.training.split import Splitter

_OUTCOMES = ("pass", "adverse", "no_score")


def changes_decisions(bundle: Bundle, config: Config) -> bool:
    return _policy(bundle.config) != _policy(config)


def _policy(config: Config) -> tuple[Any, ...]:
    decision = config.decision
    return decision.cutoff, decision.adverse_rate, decision.adverse, _rules(config)


def _rules(config: Config) -> list[tuple[str, list[str | None]]]:
    return [(rule.column, rule.values) for rule in config.decision.no_score]


def _needs_new_cutoff(bundle: Bundle, config: Config) -> bool:
    return config.decision.adverse_rate is not None and changes_decisions(bundle, config)


def _needs_new_sample(bundle: Bundle, config: Config) -> bool:
    old = bundle.config
    if config.reference not in ("cutoff", "population"):
        return False
    if (old.reference, old.reasons.reference_rows, _rules(old)) != (
        config.reference,
        config.reasons.reference_rows,
        _rules(config),
    ):
        return True
    return config.reference == "cutoff" and changes_decisions(bundle, config)


def needs_data(bundle: Bundle, config: Config) -> bool:
    return _needs_new_cutoff(bundle, config) or _needs_new_sample(bundle, config)


def revise_bundle(bundle: Bundle, config: Config, names_reference: bool, rows: Rows | None) -> Bundle:
    """Given rows, it also counts the loans whose decision changes."""
    old = replace(bundle, history={}, native_files={})
    cutoff = bundle.cutoff if config.decision.adverse_rate else config.decision.cutoff
    new = replace(old, config=config, wordings=word_codes(config, bundle.encoder), cutoff=cutoff)
    if rows is None and needs_data(bundle, config):
        raise InputError(
            "This change moves the cutoff or the reference, which come from the development data. "
            "Pass it with --data (in Python, df)."
        )
    if rows is not None:
        rows, _ = select_rows(
            rows,
            config,
            [*old.inputs, *(needed_columns(config, [], None, labelled=False) if needs_data(bundle, config) else [])],
        )
        if needs_data(bundle, config):
            new = _refit(old, new, rows, has_split="development" not in bundle.history["metrics"])
    if names_reference and config.reference not in ("cutoff", "population"):
        new = with_reference(new, None, read_reference_file(config, bundle.encoder.names))
    revision = provenance() | {"from_model_id": bundle.model_id, "from_cutoff": bundle.cutoff}
    revision["decisions"] = None if rows is None else _count_changes(old, new, rows)
    return replace(new, history=bundle.history | {"revision": revision}, native_files=bundle.native_files)


def _refit(old: Bundle, new: Bundle, rows: Rows, *, has_split: bool) -> Bundle:
    config, new_cutoff = new.config, _needs_new_cutoff(old, new.config)
    splitter = Splitter.of(config, rows, new.encoder.names) if new_cutoff and has_split else None
    with encoded_examples(rows, config, new.encoder, splitter, labelled=False) as examples:
        if new_cutoff:
            new = replace(
                new,
                cutoff=fix_cutoff(
                    config, evaluate(examples, new.predictor, config), "validation" if splitter else "train"
                ),
            )
        return with_reference(new, examples, None) if _needs_new_sample(old, config) else new


def _count_changes(old: Bundle, new: Bundle, rows: Rows) -> dict[str, int]:
    moves = rows.select(old.inputs + new.inputs).fold(partial(_moves, old, new)) or Counter()
    changed = {f"{before}_to_{after}": count for (before, after), count in sorted(moves.items()) if before != after}
    return {"rows": moves.total(), "changed": sum(changed.values()), **changed}


def _moves(old: Bundle, new: Bundle, batch: pa.RecordBatch) -> Counter[tuple[str, str]]:
    scorable = [first_rule(batch, bundle.config.decision.no_score) == SCORABLE for bundle in (old, new)]
    either, score = scorable[0] | scorable[1], np.zeros(len(batch))
    score[either] = to_score(new.predictor.predict(new.encoder.encode(batch.filter(either)).matrix), new.config)
    outcomes = [
        np.where(is_scored, bundle.is_adverse(score), 2) for bundle, is_scored in zip((old, new), scorable, strict=True)
    ]
    counts = np.bincount(3 * outcomes[0] + outcomes[1], minlength=9).reshape(3, 3)
    return +Counter(
        {(_OUTCOMES[before], _OUTCOMES[after]): int(count) for (before, after), count in np.ndenumerate(counts)}
    )
