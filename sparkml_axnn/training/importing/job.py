"""The `import` job."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.config import Config
from sparkml_axnn.config.sections import Compute
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.examples.encoded import encoded_examples, select_rows
from sparkml_axnn.examples.split import Splitter
from sparkml_axnn.features import roles
from sparkml_axnn.features.encoder import Input
from sparkml_axnn.features.names import folded_name
from sparkml_axnn.reasons.codebook import word_codes
from sparkml_axnn.training.finishing import finish, read_reference_file
from sparkml_axnn.training.importing.checks import check_against_source, check_direction, check_scores
from sparkml_axnn.training.importing.foreign import Foreign
from sparkml_axnn.training.importing.inputs import check_not_codes, checked_against_data, column_names, plan_inputs
from sparkml_axnn.training.importing.sources import read_model
from sparkml_axnn.training.survey import take_survey


def import_bundle(fitted: Any, rows: Rows, config: Config) -> Bundle:
    foreign = read_model(fitted, config)
    _check_settings(foreign, config)
    columns = column_names(foreign, config, rows.columns)
    inputs = plan_inputs(foreign, columns, config, rows.columns)
    names = [source.name for source in inputs]
    _check_roles(inputs, columns, config)
    rows, left_out = select_rows(rows, config, roles.named_columns(config) + names)
    splitter = Splitter.of(config, rows, names) if _names_its_split(config) else None
    reference_file = read_reference_file(config, names)

    leveled = [source.name for source in inputs if source.kind != "numeric" or source.feature != source.name]
    doubted = [
        source for source in inputs if source.feature == source.name and source.columns[0] in foreign.possible_codes
    ]
    leveled += [source.name for source in doubted]
    survey = take_survey(rows, config.with_data(categorical=leveled), leveled, None)
    for source in doubted:
        check_not_codes(source, survey.profiles[source.name], foreign.possible_codes[source.columns[0]], foreign)
    inputs = [checked_against_data(source, survey.profiles, config, untyped=rows.untyped) for source in inputs]
    encoder = foreign.encoder(inputs, columns)
    predictor = foreign.ensemble.negated() if config.import_.predicts == "good" else foreign.ensemble
    predictor = replace(predictor, offset=predictor.offset + config.import_.margin_offset)
    bundle = Bundle(survey.settle(config), encoder, predictor, word_codes(config, encoder), None, None)
    record: dict[str, Any] = {"source": foreign.source, "rounds": foreign.rounds, "check": check_scores(rows, bundle)}

    with encoded_examples(rows, config, encoder, splitter) as examples:
        record["source_check"] = check_against_source(foreign, examples, encoder)
        check_direction(examples, bundle, survey)
        bundle = replace(bundle, history={"import": record}, native_files=foreign.native_files)
        return finish(bundle, examples, splitter, {"left_out": left_out, **survey.unused_rows()}, reference_file)


def _names_its_split(config: Config) -> bool:
    return bool(config.split.column or config.split.time)


def _check_settings(foreign: Foreign, config: Config) -> None:
    if foreign.task != config.data.task:
        raise InputError(f"The model's objective is for a {foreign.task} task, but data.task is {config.data.task}.")
    if foreign.task == "binary" and config.import_.predicts is None:
        raise InputError(
            "Set import.predicts to `bad` or `good`: which outcome the model gives the probability of. "
            "Its file does not say."
        )
    if foreign.task == "regression" and config.import_.predicts:
        raise InputError(
            "import.predicts applies to binary models only. "
            "For a regression, decision.adverse says which end is adverse."
        )
    if config.import_.margin_offset and foreign.ensemble.is_probability:
        raise InputError(
            f"import.margin_offset is in log-odds, but {foreign.source} averages probabilities, so it cannot be added."
        )
    if "kind" in config.model.model_fields_set and config.model.kind != foreign.kind:
        raise InputError(f"The model is from {foreign.source}, but model.kind is {config.model.kind}. Remove it.")
    if stray := sorted(config.model.model_fields_set - {"kind"}):
        raise InputError(f"An imported model is not trained here, so `model` cannot set {listing(stray)}.")
    if config.compute != Compute() or config.tuning.model_fields_set:
        raise InputError("`compute` and `tuning` are about training, so remove them from an import's config.")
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
