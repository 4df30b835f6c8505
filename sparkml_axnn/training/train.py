"""The `train` job."""

import logging
from contextlib import nullcontext
from dataclasses import dataclass

import pyarrow as pa

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.config import Config
from sparkml_axnn.config.kinds import trainer_class
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.encoded import encoded_examples, needed_columns, select_rows
from sparkml_axnn.examples.split import PARTS, TRAIN, VALIDATION, Splitter
from sparkml_axnn.features import roles
from sparkml_axnn.features.encoder import Encoder
from sparkml_axnn.features.numbers import is_text, to_numbers
from sparkml_axnn.features.profile import fit_encoder
from sparkml_axnn.reasons.codebook import Wording, word_codes
from sparkml_axnn.training.finishing import finish, read_reference_file
from sparkml_axnn.training.fitting import Trainer
from sparkml_axnn.training.survey import Survey, check_parts, take_survey

log = logging.getLogger(__name__)

_ROWS_PER_WORKER = 10_000  # With fewer, the all-reduce costs more than another worker saves.


def new_trainer(config: Config, encoder: Encoder, survey: Survey) -> Trainer:
    trainer: type[Trainer] = trainer_class(config.model.kind)
    return trainer(config, encoder, survey)


@dataclass(frozen=True)
class Development:
    """The rows, and all that is settled about them before a fit."""

    rows: Rows
    splitter: Splitter
    survey: Survey
    encoder: Encoder
    wordings: list[Wording]
    unused: dict[str, int]
    reference_file: pa.Table | None
    workers: int

    def train(self, config: Config, examples: Rows | None = None) -> Bundle:
        """`config` may differ from the one that was prepared in its `model` settings. Rows are encoded unless given."""
        encoder, trainer = self.encoder, new_trainer(config, self.encoder, self.survey)
        log.info("Training %s on %d features; workers: %d.", config.model.kind, len(encoder.features), self.workers)
        with (
            nullcontext(examples)
            if examples is not None
            else encoded_examples(self.rows, config, encoder, self.splitter, self.workers) as rows
        ):
            predictor, record, native_files = trainer.fit(rows)
            log.info("Evaluating, and freezing the reference.")
            history = {"training": record | {"workers": self.workers}}
            bundle = Bundle(
                self.survey.settle(config), encoder, predictor, self.wordings, None, None, history, native_files
            )
            return finish(bundle, rows, self.splitter, self.unused, self.reference_file)


def train_bundle(rows: Rows, config: Config) -> Bundle:
    if config.tuning.model_fields_set:
        log.warning("The `tuning` section is for `tune`. This run trains the `model` section as it stands.")
        config = config.untuned()
    return prepare(rows, config, is_searched=False).train(config)


def prepare(rows: Rows, config: Config, *, is_searched: bool) -> Development:
    """A search's folds may hash columns that the fit does not read, so its rows stay as they are."""
    if config.import_.model_fields_set:
        raise InputError("The config has an `import` section, which training does not use. Remove it, or run `import`.")
    rows.check_cluster(config)
    rows, left_out = select_rows(rows, config, roles.spellings(config, rows.columns))
    features = roles.choose_features(rows.columns, config)
    splitter = Splitter.of(config, rows, features)
    reference_file = read_reference_file(config, features)
    suspects = _suspects_by_name(rows, config, features)
    if not (is_searched or suspects) and config.compute.workers in ("auto", 1):
        rows = rows.for_passes(needed_columns(config, features, splitter))
    survey = _survey_features(rows, config, features, splitter, suspects)
    unused = {"left_out": left_out, **survey.unused_rows()}
    counts = dict(zip(PARTS, survey.rows, strict=True)) | unused
    log.info("Rows: %s.", ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if count))

    encoder = fit_encoder(survey.profiles, config, untyped=rows.untyped)
    wordings = word_codes(config, encoder)
    workers = rows.plan_workers(config.compute, int(survey.rows[TRAIN]) // _ROWS_PER_WORKER)
    return Development(rows, splitter, survey, encoder, wordings, unused, reference_file, workers)


def _suspects_by_name(rows: Rows, config: Config, features: list[str]) -> dict[str, str]:
    roles.check_feature_settings(features, config)
    by_default, schema = config.data.features is None, rows.select(features).schema
    suspects = roles.suspects_by_name(schema, config) if by_default else {}
    for field in schema:  # A type that is no feature's is refused here, and not in a task.
        if field.name not in suspects and not is_text(field.type):
            to_numbers(pa.array([], field.type), field.name)
    return suspects


def _survey_features(
    rows: Rows, config: Config, features: list[str], splitter: Splitter, suspects: dict[str, str]
) -> Survey:
    survey = take_survey(
        rows, config, [name for name in features if name not in suspects], None if suspects else splitter
    )
    if config.data.features is None:
        roles.refuse_suspects(suspects | roles.suspects_by_value(survey.profiles, config), features, config)
    check_parts(survey, config)
    if config.decision.adverse_rate and not survey.rows[VALIDATION]:
        raise InputError("decision.adverse_rate fixes its cutoff on validation rows, and the split has none.")
    return survey
