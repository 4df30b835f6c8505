"""Fit `ffnn`, `gamnet`, `xnn` and `axnn` in a gang."""

import logging
import os
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from sparkml_axnn.config import Config
from sparkml_axnn.config.networks import NetworkSettings
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.allreduce import joined
from sparkml_axnn.engine.batches import Batches
from sparkml_axnn.engine.rows import Worker
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.encoded import read_shards
from sparkml_axnn.examples.split import TRAIN, VALIDATION
from sparkml_axnn.features.encoder import Encoder
from sparkml_axnn.networks.design import Design, fit_design
from sparkml_axnn.networks.purifying import purified
from sparkml_axnn.networks.scaling import MOST_LEVELS
from sparkml_axnn.networks.shard import Shard
from sparkml_axnn.predictor import Predictor
from sparkml_axnn.ridges.ridge_sum import RidgeSum
from sparkml_axnn.training.fitting import Fitted, training_sample
from sparkml_axnn.training.survey import Survey

log = logging.getLogger(__name__)

MAX_INPUTS = 3000


class NetworkTrainer:
    def __init__(self, config: Config, encoder: Encoder, survey: Survey) -> None:
        assert isinstance(config.model, NetworkSettings)
        _require_keras("this Python")
        if not survey.rows[VALIDATION]:
            raise InputError(f"{config.model.kind} stops by the validation loss, and the split has no such rows.")
        for source in encoder.inputs:
            if len(source.levels) > MOST_LEVELS:
                log.warning(
                    "Only the %d commonest levels of '%s' get an effect of their own.", MOST_LEVELS, source.name
                )
        self._config, self._encoder, self._settings = config, encoder, config.model.completed(int(survey.rows[TRAIN]))

    def fit(self, examples: Rows) -> Fitted:
        inputs = self._encoder.inputs
        n_levels = [len(source.levels) for source in inputs for _ in source.columns]
        sample = training_sample(examples, self._config.seed)
        design = fit_design(*sample, n_levels, self._encoder.feature_of.tolist())
        if not design.curves:
            raise InputError("No feature varies among the training rows, so there is nothing to learn.")
        if len(design.curves) > MAX_INPUTS:
            raise InputError(
                f"The features make {len(design.curves):,} network inputs, counting each level, "
                f"and the limit is {MAX_INPUTS:,}."
            )
        predictor, record = examples.gang(partial(_fit, self._config, self._settings, design))
        if "history" in record and not any(entry["kept"] for entry in record["history"]):
            log.warning("No learner lowered the validation loss, so every loan gets the same score and no reasons.")
        if isinstance(predictor, RidgeSum):
            predictor = purified(predictor, design, sample)
        return Fitted(predictor, {"settings": self._settings.model_dump(exclude={"kind", "monotone"})} | record, {})


def _require_keras(place: str) -> None:
    if not find_spec("keras"):
        raise InputError(f"Training a network needs Keras, and {place} has none. Install the package's `nn` extra.")


def _fit(
    config: Config, settings: NetworkSettings, design: Design, batches: Batches, worker: Worker
) -> tuple[Predictor, dict[str, Any]]:
    _require_keras(f"the worker on {worker.hosts[worker.rank]}")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    from sparkml_axnn.networks.backend import on_device  # Only the process that fits loads Keras.
    from sparkml_axnn.networks.kinds import fit_network

    with on_device(config.compute.device, worker.gpu, worker.threads), joined(worker, config.compute.allreduce) as team:
        shards = read_shards(batches, design.n_columns, design.inputs)
        n_training = len(shards[TRAIN]["label"])
        x, label, weight = (
            np.concatenate([part.pop(name) for part in shards.values()]) for name in ("data", "label", "weight")
        )
        worker.gather("loaded")  # Spark's barrier waits for a slow reader for longer than an all-reduce would.
        shard = Shard.of(team, x, label, weight, n_training, is_binary=config.data.task == "binary")
        predictor, record = fit_network(settings, design, shard, config.seed)
    return predictor, record | {"allreduce": team.allreduce}
