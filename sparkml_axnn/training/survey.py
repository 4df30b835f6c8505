"""The first pass over the development data: counts, outcomes, and the training split's columns."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.config import Config
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.features.matching import find
from sparkml_axnn.features.numbers import is_text
from sparkml_axnn.features.profile import Profile, profile
from sparkml_axnn.reasons.no_score import scorable
from sparkml_axnn.training.development import needed_columns
from sparkml_axnn.training.outcomes import read_labels, read_weights
from sparkml_axnn.training.split import PARTS, TEST, TRAIN, VALIDATION, Splitter

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Survey:
    no_score: int
    zero_weight: int
    rows: NDArray[np.int64]  # by part
    bad_rows: NDArray[np.int64]  # by part
    outcomes: Profile
    profiles: dict[str, Profile]

    def __add__(self, other: "Survey") -> "Survey":
        profiles = {name: seen + other.profiles[name] for name, seen in self.profiles.items()}
        return Survey(
            self.no_score + other.no_score,
            self.zero_weight + other.zero_weight,
            self.rows + other.rows,
            self.bad_rows + other.bad_rows,
            self.outcomes + other.outcomes,
            profiles,
        )

    def counts(self) -> dict[str, int]:
        return {
            "no_score": self.no_score,
            "zero_weight": self.zero_weight,
            **dict(zip(PARTS, self.rows.tolist(), strict=True)),
        }


def take_survey(rows: Rows, config: Config, features: Sequence[str], splitter: Splitter | None) -> Survey:
    needed = rows.select(needed_columns(config, features, splitter, labelled=True))
    survey = needed.fold(partial(_survey, config, features, splitter, rows.untyped))
    if survey is None:
        raise InputError("The data has no rows" + (f" where {config.data.where}." if config.data.where else "."))
    if not survey.rows.any():
        raise InputError(
            f"No row is left: {survey.no_score:,} meet a no_score rule, and {survey.zero_weight:,} have no weight."
        )
    _check_outcomes(survey, config)
    return survey


def _survey(
    config: Config, features: Sequence[str], splitter: Splitter | None, untyped: bool, batch: pa.RecordBatch
) -> Survey:
    data, scored = config.data, scorable(batch, config.decision.no_score)
    parts = splitter.parts(scored) if splitter else np.full(len(scored), TRAIN, np.int8)
    has_weight, labels = read_weights(scored, data) > 0, read_labels(scored, data)
    training = scored.select(features).filter(has_weight & (parts == TRAIN))
    profiles = {
        name: profile(
            column,
            name,
            data.specials(name),
            categorical=name in data.categorical or _is_category(column.type, untyped),
        )
        for name, column in zip(features, training.columns, strict=True)
    }
    return Survey(
        no_score=len(batch) - len(scored),
        zero_weight=int(np.count_nonzero(~has_weight)),
        rows=np.bincount(parts[has_weight], minlength=len(PARTS)),
        bad_rows=np.bincount(parts[has_weight & (labels == 1)], minlength=len(PARTS)),
        outcomes=profile(scored[data.target], data.target, [], categorical=True) if data.bad else Profile(None),
        profiles=profiles,
    )


def _is_category(kind: pa.DataType, untyped: bool) -> bool:
    return is_text(kind) and not untyped


def _check_outcomes(survey: Survey, config: Config) -> None:
    data, levels = config.data, survey.outcomes.levels
    if levels is None:
        return
    values, places = np.array(levels.to_pylist()), find(levels, data.target, data.bad)
    if absent := [value for place, value in enumerate(data.bad) if place not in places]:
        raise InputError(
            f"data.bad lists {listing(absent)}, which the target '{data.target}' never holds. "
            f"It holds {listing(sorted(values))}."
        )
    log.info("Outcomes taken as good: %s.", listing(sorted(values[places < 0])))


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
