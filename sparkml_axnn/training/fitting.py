"""What `train` asks of each model kind."""

import logging
from functools import partial
from typing import Any, NamedTuple, Protocol

from sparkml_axnn.config import Config
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.sampling import weighted_sample
from sparkml_axnn.examples.split import TRAIN
from sparkml_axnn.features.encoder import Encoder
from sparkml_axnn.predictor import Predictor, Reference
from sparkml_axnn.training.survey import Survey
from sparkml_axnn.trees.ensemble import TreeEnsemble

log = logging.getLogger(__name__)

_SAMPLE_ROWS = 50_000


class Fitted(NamedTuple):
    predictor: Predictor
    record: dict[str, Any]  # for the manifest
    native_files: dict[str, bytes]


class Trainer(Protocol):
    def __init__(self, config: Config, encoder: Encoder, survey: Survey) -> None:
        """Refuse settings that do not suit the data, before the long work."""

    def fit(self, examples: Rows) -> Fitted: ...


def training_sample(examples: Rows, seed: int) -> Reference:
    """For bin edges, means and spreads."""
    return examples.once("sample", seed, partial(weighted_sample, examples, _SAMPLE_ROWS, seed, TRAIN))


def monotone_signs(config: Config, encoder: Encoder) -> list[int]:
    """By matrix column: 1 where the margin may only rise with it, -1 where it may only fall, else 0."""
    signs = [0] * len(encoder.column_names)
    for source in encoder.inputs:
        if direction := config.model.monotone.get(source.name):
            if source.kind != "numeric":
                raise InputError(f"model.monotone names '{source.name}', but a category has no order.")
            signs[source.columns[0]] = config.risk_sign * (1 if direction == "increasing" else -1)
    return signs


def warn_of_stumps(ensemble: TreeEnsemble) -> None:
    if not ensemble.max_depth:
        log.warning("No tree found a split, so every loan gets the same score and no reasons.")
