"""The `import` job."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.bundle.files import BOOSTER
from sparkml_axnn.config import Config
from sparkml_axnn.config.sections import Compute
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError, QualityError, listing
from sparkml_axnn.features import roles
from sparkml_axnn.features.encoder import Encoder, Input
from sparkml_axnn.features.names import folded_name
from sparkml_axnn.features.numbers import to_numbers
from sparkml_axnn.reasons.codebook import word_codes
from sparkml_axnn.training import foreign
from sparkml_axnn.training.development import encoded_examples, select_rows
from sparkml_axnn.training.finishing import finish, read_reference_file
from sparkml_axnn.training.foreign_inputs import checked_against_data, column_names, plan_inputs
from sparkml_axnn.training.metrics import evaluate
from sparkml_axnn.training.split import Splitter
from sparkml_axnn.training.survey import Survey, take_survey
from sparkml_axnn.trees.xgboost_format import ParsedBooster, parse_booster

log = logging.getLogger(__name__)


def import_bundle(fitted: Any, rows: Rows, config: Config) -> Bundle:
    saved = foreign.booster_json(fitted)
    booster = parse_booster(saved, config.import_.rounds)
    _check_settings(booster, config)
    columns = column_names(booster, config)
    inputs = plan_inputs(booster, columns, config, rows.columns)
    names = [source.name for source in inputs]
    _check_roles(inputs, columns, config)
    rows, left_out = select_rows(rows, config, roles.named_columns(config) + names)
    splitter = Splitter.of(config, rows, names) if _names_its_split(config) else None
    reference_file = read_reference_file(config, names)

    leveled = [source.name for source in inputs if source.kind != "numeric" or source.feature != source.name]
    as_levels = config.model_copy(update={"data": config.data.model_copy(update={"categorical": leveled})})
    survey = take_survey(rows, as_levels, leveled, None)
    inputs = [checked_against_data(source, survey.profiles, config) for source in inputs]
    encoder = Encoder(inputs=inputs, column_names=columns, missing_value=foreign.missing_value(fitted, config))
    predictor = booster.ensemble.negated() if config.import_.predicts == "good" else booster.ensemble
    predictor = replace(predictor, offset=config.import_.margin_offset)
    bundle = Bundle(config, encoder, predictor, word_codes(config, encoder), None, None)
    history = {"import": {"rounds": booster.rounds, "check": _check_scores(rows, bundle)}}

    with encoded_examples(rows, config, encoder, splitter) as examples:
        _check_direction(examples, bundle, survey)
        bundle = replace(bundle, history=history, native_files={BOOSTER: saved})
        return finish(bundle, examples, splitter, {"left_out": left_out, **survey.unused_rows()}, reference_file)


def _names_its_split(config: Config) -> bool:
    return bool(config.split.column or config.split.time)


def _check_settings(booster: ParsedBooster, config: Config) -> None:
    if booster.task != config.data.task:
        raise InputError(f"The model's objective is for a {booster.task} task, but data.task is {config.data.task}.")
    if booster.task == "binary" and config.import_.predicts is None:
        raise InputError(
            "Set import.predicts to `bad` or `good`: which outcome the model gives the probability of. "
            "Its file does not say."
        )
    if booster.task == "regression" and config.import_.predicts:
        raise InputError(
            "import.predicts applies to binary models only. "
            "For a regression, decision.adverse says which end is adverse."
        )
    if config.model.kind != "xgboost":
        raise InputError(f"The model is XGBoost's, but model.kind is {config.model.kind}.")
    if stray := sorted(config.model.model_fields_set - {"kind"}):
        raise InputError(f"An imported model is not trained here, so `model` cannot set {listing(stray)}.")
    if config.compute != Compute():
        raise InputError("`compute` is about training, so remove it from an import's config.")
    if config.split.model_fields_set and not _names_its_split(config):
        raise InputError(
            "The model was not trained on our hash split, so its test figure would be false. "
            "Name its real split by `column` or `time`, or remove `split`."
        )


def _check_roles(inputs: Sequence[Input], columns: Sequence[str], config: Config) -> None:
    data = config.data
    features = list(dict.fromkeys(source.feature for source in inputs))
    read = set(map(folded_name, (*features, *columns)))
    read |= {name for name in map(folded_name, data.protected) if any(column.startswith(f"{name}_") for column in read)}
    for role, names in data.never_inputs.items():
        if clash := [name for name in names if folded_name(name) in read]:
            raise InputError(f"The model reads {listing(clash)}, which data.{role} says is never an input.")
    if data.csv.decimal and not data.features and read & set(map(folded_name, data.keep)):
        raise InputError(
            "data.csv.decimal skips `keep` columns, and the model reads one. List its inputs under data.features."
        )
    if data.features and set(data.features) not in (set(features), set(columns)):
        raise InputError(
            "data.features differs from what the model reads, "
            f"in {listing(sorted(set(data.features) ^ set(features)))}."
        )
    roles.check_feature_settings(features, config)
    if numeric := [source.name for source in inputs if source.kind == "numeric" and source.name in data.categorical]:
        raise InputError(f"data.categorical names {listing(numeric)}, which the model reads as numbers.")


def _check_direction(examples: Rows, bundle: Bundle, survey: Survey) -> None:
    """The wrong `predicts` would turn every reason around."""
    config, bad = bundle.config, int(survey.bad_rows.sum())
    rarer = min(bad, int(survey.rows.sum()) - bad)
    if config.data.task != "binary" or not rarer:
        return
    first, *others = evaluate(examples, bundle).values()
    auc = sum(others, first).margins.ranking_metrics()["auc"]
    if auc is not None and auc < 0.5 - 1 / rarer**0.5:  # about three standard errors of a coin's AUC
        raise InputError(
            f"With `predicts: {config.import_.predicts}`, the model ranks loans backwards (AUC {auc:.3f}). "
            "Check import.predicts and data.bad."
        )


@dataclass(frozen=True)
class _Agreement:
    rows: int = 0
    beyond_tolerance: int = 0
    largest_difference: float = 0.0

    def __add__(self, other: "_Agreement") -> "_Agreement":
        return _Agreement(
            self.rows + other.rows,
            self.beyond_tolerance + other.beyond_tolerance,
            max(self.largest_difference, other.largest_difference),
        )


def _check_scores(rows: Rows, bundle: Bundle) -> dict[str, Any] | None:
    settings = bundle.config.import_
    if settings.check_column is None:
        return None
    found = (
        rows.select([*bundle.inputs, settings.check_column]).fold(partial(_compare, bundle, settings.check_column))
        or _Agreement()
    )
    if not found.rows:
        raise InputError(f"import.check_column '{settings.check_column}' has no values to compare with.")
    if found.beyond_tolerance:
        raise QualityError(
            f"The import does not match '{settings.check_column}': "
            f"{found.beyond_tolerance:,} of {found.rows:,} scores differ, by up to "
            f"{found.largest_difference:.3g}. Check import.predicts, missing, "
            "margin_offset and rounds; for rounded scores, raise import.check_tolerance."
        )
    log.info("All %s scores match '%s'.", f"{found.rows:,}", settings.check_column)
    return {"column": settings.check_column, "rows": found.rows, "largest_difference": found.largest_difference}


def _compare(bundle: Bundle, column: str, batch: pa.RecordBatch) -> _Agreement:
    """Production scores are the probability of whatever the model `predicts`."""
    config = bundle.config
    batch = bundle.rules.scorable(batch)
    ours = bundle.to_score(bundle.predictor.predict(bundle.encoder.encode(batch).matrix))
    if config.import_.predicts == "good":
        ours = 1 - ours
    theirs = to_numbers(batch[column], column)
    difference = (np.abs(ours - theirs) / np.maximum(1, np.abs(ours)))[~np.isnan(theirs)]
    return _Agreement(
        len(difference), int(np.sum(difference > config.import_.check_tolerance)), float(difference.max(initial=0))
    )
