"""The first pass over the development data: counts, outcomes, and the training split's columns."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.config import Config
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.summaries import Keyed
from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.examples.encoded import needed_columns
from sparkml_axnn.examples.outcomes import read_labels, read_weights, with_outcomes
from sparkml_axnn.examples.split import PARTS, TEST, TRAIN, VALIDATION, Splitter
from sparkml_axnn.features.matching import find, merged_spellings
from sparkml_axnn.features.numbers import MISSING_WORDS
from sparkml_axnn.features.profile import Profile, profile
from sparkml_axnn.reasons.no_score import SCORABLE, Rules

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Survey:
    no_score: NDArray[np.int64]  # by rule
    no_outcome: int
    zero_weight: int
    rows: NDArray[np.int64]  # by part
    bad_rows: NDArray[np.int64]  # by part
    training_weight: NDArray[np.float64]  # good, bad
    outcomes: Profile
    profiles: Keyed  # of Profile, by feature

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))

    def unused_rows(self) -> dict[str, int]:
        return {"no_score": int(self.no_score.sum()), "no_outcome": self.no_outcome, "zero_weight": self.zero_weight}

    def settle(self, config: Config) -> Config:
        """Name the one good outcome, so that a later `Current` is not taken for it."""
        good = _others(self, config)
        return config.settled(good=good) if good and not config.data.good else config


def take_survey(rows: Rows, config: Config, features: Sequence[str], splitter: Splitter | None) -> Survey:
    needed = rows.select(needed_columns(config, features, splitter))
    rules = Rules(config.decision.no_score, {} if rows.untyped else dict.fromkeys(features, MISSING_WORDS))
    survey = needed.fold(partial(_survey, config, features, splitter, rules))
    if survey is None:
        raise InputError("The data has no rows" + (f" where {config.data.where}." if config.data.where else "."))
    if not survey.rows.any():
        raise InputError(
            f"No row is left: {survey.no_score.sum():,} meet a no_score rule, "
            f"{survey.no_outcome:,} have an outcome that is left out, and {survey.zero_weight:,} have no weight."
        )
    _check_outcomes(survey, config)
    for rule, count in zip(rules.rules, survey.no_score, strict=True):
        if not count:
            log.warning("No development row meets the no_score rule %s. Check its values.", rule.code)
    return survey


def _survey(
    config: Config, features: Sequence[str], splitter: Splitter | None, rules: Rules, batch: pa.RecordBatch
) -> Survey:
    data, met = config.data, rules.first_met(batch)
    scored = with_outcomes(batch.filter(met == SCORABLE), data)
    parts = splitter.parts(scored) if splitter else np.full(len(scored), TRAIN, np.int8)
    weights, is_bad = read_weights(scored, data), read_labels(scored, data) == 1
    trains = (weights > 0) & (parts == TRAIN)
    profiles = {
        name: profile(scored[name].filter(trains), name, data.specials(name), categorical=name in data.categorical)
        for name in features
    }
    return Survey(
        no_score=np.bincount(met[met != SCORABLE], minlength=len(rules.rules)),
        no_outcome=int(np.sum(met == SCORABLE)) - len(scored),
        zero_weight=int(np.count_nonzero(weights == 0)),
        rows=np.bincount(parts[weights > 0], minlength=len(PARTS)),
        bad_rows=np.bincount(parts[(weights > 0) & is_bad], minlength=len(PARTS)),
        training_weight=np.array([weights[trains & ~is_bad].sum(), weights[trains & is_bad].sum()]),
        outcomes=profile(scored[data.target], data.target, [], categorical=True) if data.bad else Profile(None),
        profiles=Keyed(profiles),
    )


def _check_outcomes(survey: Survey, config: Config) -> None:
    data, levels = config.data, survey.outcomes.levels
    if levels is None:
        if data.bad:
            raise InputError(f"The target '{data.target}' has too many different values to be a good or bad outcome.")
        return
    values, places = np.array(levels.to_pylist()), find(levels, data.target, data.bad)
    if absent := [value for place, value in enumerate(data.bad) if place not in places]:
        raise InputError(
            f"data.bad lists {listing(absent)}, which the target '{data.target}' never holds. "
            f"It holds {listing(sorted(values))}."
        )
    if len(others := _others(survey, config)) > 1 and not data.good:
        raise InputError(
            f"Beside its bad values, the target '{data.target}' holds {listing(others)}. "
            "Say which are good, and which have no outcome yet, with lines like these under `data:`\n"
            f"  good: {json.dumps(others[:20], ensure_ascii=False)}\n  leave_out: []"
        )


def _others(survey: Survey, config: Config) -> list[str]:
    levels, data = survey.outcomes.levels, config.data
    return (
        [] if levels is None else merged_spellings(levels.filter(find(levels, data.target, data.bad) < 0).to_pylist())
    )


def check_parts(survey: Survey, config: Config) -> None:
    """Each part that the split promises has rows, and there is something to learn."""
    split = config.split
    promised = {TRAIN: True, VALIDATION: split.validation_from, TEST: split.test_from}
    for part, is_promised in promised.items():
        if is_promised and not survey.rows[part]:
            raise InputError(
                f"The split leaves no {PARTS[part]} rows, out of {survey.rows.sum():,}. Check the `split` section."
            )
    if config.data.task == "binary" and survey.bad_rows[TRAIN] in (0, survey.rows[TRAIN]):
        outcome = "bad" if survey.bad_rows[TRAIN] else "good"
        raise InputError(
            f"All {survey.rows[TRAIN]:,} training rows are {outcome}, so there is nothing to learn. "
            "Check data.target and data.bad."
        )
