"""The `train` job."""

import logging

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.bundle.files import BOOSTER
from sparkml_axnn.config import Config
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError
from sparkml_axnn.features import roles
from sparkml_axnn.features.profile import fit_encoder
from sparkml_axnn.reasons.codebook import word_codes
from sparkml_axnn.training.boosting import booster_settings, fit_booster
from sparkml_axnn.training.development import encoded_examples, select_rows
from sparkml_axnn.training.finishing import finish, read_reference_file
from sparkml_axnn.training.split import PARTS, TRAIN, VALIDATION, Splitter
from sparkml_axnn.training.survey import Survey, check_parts, take_survey
from sparkml_axnn.trees.xgboost_format import parse_booster

log = logging.getLogger(__name__)

_ROWS_PER_WORKER = 10_000  # With fewer, the all-reduce costs more than another worker saves.


def train_bundle(rows: Rows, config: Config) -> Bundle:
    if config.import_.model_fields_set:
        raise InputError("The config has an `import` section, which training does not use. Remove it, or run `import`.")
    rows, left_out = select_rows(rows, config, roles.named_columns(config) + (config.data.features or []))
    features = roles.choose_features(rows.columns, config)
    splitter = Splitter.of(config, rows, features)
    reference_file = read_reference_file(config, features)
    survey = _survey_features(rows, config, features, splitter)
    unused = {"left_out": left_out, **survey.unused_rows()}
    counts = dict(zip(PARTS, survey.rows, strict=True)) | unused
    log.info("Rows: %s.", ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if count))

    encoder = fit_encoder(survey.profiles, config, untyped=rows.untyped)
    wordings = word_codes(config, encoder)
    settings = booster_settings(config, encoder, survey)
    workers = rows.plan_workers(config.compute, int(survey.rows[TRAIN]) // _ROWS_PER_WORKER)
    log.info("Training XGBoost on %d features; workers: %d.", len(features), workers)
    with encoded_examples(rows, config, encoder, splitter, workers) as examples:
        saved = fit_booster(examples, encoder, settings, config.compute.device)
        booster = parse_booster(saved)
        log.info("Kept %d rounds. Evaluating, and freezing the reference.", booster.rounds)
        if not booster.ensemble.max_depth:
            log.warning("No tree found a split, so every loan gets the same score and no reasons.")
        history = {"training": {"rounds": booster.rounds, "workers": workers, "settings": settings}}
        bundle = Bundle(config, encoder, booster.ensemble, wordings, None, None, history, {BOOSTER: saved})
        return finish(bundle, examples, splitter, unused, reference_file)


def _survey_features(rows: Rows, config: Config, features: list[str], splitter: Splitter) -> Survey:
    roles.check_feature_settings(features, config)
    by_default = config.data.features is None
    suspects = roles.suspects_by_name(rows.select(features).schema, config) if by_default else {}
    survey = take_survey(
        rows, config, [name for name in features if name not in suspects], None if suspects else splitter
    )
    if by_default:
        roles.refuse_suspects(suspects | roles.suspects_by_value(survey.profiles, config), features, config)
    check_parts(survey, config)
    if config.decision.adverse_rate and not survey.rows[VALIDATION]:
        raise InputError("decision.adverse_rate fixes its cutoff on validation rows, and the split has none.")
    return survey
