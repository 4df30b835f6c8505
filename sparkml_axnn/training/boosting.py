"""Fit XGBoost in a gang."""

import json
import logging
import warnings
from functools import partial
from typing import Any

import numpy as np
import xgboost as xgb

from sparkml_axnn.bundle.files import BOOSTER
from sparkml_axnn.config import Config
from sparkml_axnn.config.models import XGBoostSettings
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.allreduce import Team, joined
from sparkml_axnn.engine.batches import Batches
from sparkml_axnn.engine.rows import Worker
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.encoded import read_shards
from sparkml_axnn.examples.split import TRAIN, VALIDATION
from sparkml_axnn.features.encoder import Encoder
from sparkml_axnn.training.fitting import Fitted, monotone_signs, warn_of_stumps
from sparkml_axnn.training.survey import Survey
from sparkml_axnn.trees.ensemble import check_size
from sparkml_axnn.trees.xgboost_format import parse_booster

log = logging.getLogger(__name__)

_MOST_ROUNDS, _PATIENCE, _FIXED_ROUNDS = 2000, 50, 300
_SIZE_EVERY = 25  # rounds
_OUR_KEYS = {"kind", "monotone", "n_estimators", "early_stopping_rounds", "eval_metric"}


class BoostingTrainer:
    def __init__(self, config: Config, encoder: Encoder, survey: Survey) -> None:
        self._settings, self._device = _booster_settings(config, encoder, survey), config.compute.device
        self._kinds = ["q"] * len(encoder.column_names)
        for source in encoder.inputs:
            if source.kind == "categorical" and source.levels:
                self._kinds[source.columns[0]] = "c"

    def fit(self, examples: Rows) -> Fitted:
        saved = examples.gang(partial(_fit, self._settings, self._kinds, self._device))
        booster = parse_booster(saved)
        log.info("Kept %d rounds.", booster.rounds)
        warn_of_stumps(booster.ensemble)
        return Fitted(booster.ensemble, {"rounds": booster.rounds, "settings": self._settings}, {BOOSTER: saved})


def _booster_settings(config: Config, encoder: Encoder, survey: Survey) -> dict[str, Any]:
    """Every setting of the fit, defaults included, under XGBoost's names."""
    model, binary = config.model, config.data.task == "binary"
    assert isinstance(model, XGBoostSettings)
    stops_early = bool(survey.rows[VALIDATION]) and model.early_stopping_rounds != 0
    if not stops_early and (model.early_stopping_rounds or model.eval_metric):
        raise InputError(
            "model.early_stopping_rounds and model.eval_metric need early stopping on validation rows, "
            "and there is none."
        )
    directions = monotone_signs(config, encoder)
    settings = model.model_dump(exclude=_OUR_KEYS) | {
        "objective": "binary:logistic" if binary else "reg:squarederror",
        "eval_metric": model.eval_metric or ("logloss" if binary else "rmse"),
        "tree_method": "hist",
        "seed": config.seed,
        "min_child_weight": _default_child_weight(survey, binary=binary)
        if model.min_child_weight is None
        else model.min_child_weight,
        "n_estimators": model.n_estimators or (_MOST_ROUNDS if stops_early else _FIXED_ROUNDS),
        "early_stopping_rounds": (model.early_stopping_rounds or _PATIENCE) if stops_early else None,
    }
    return settings | ({"monotone_constraints": str(tuple(directions))} if any(directions) else {})


def _default_child_weight(survey: Survey, *, binary: bool) -> float:
    """5, or a hundredth of the root's hessian if less: with few bad loans, no split would pass 5."""
    good, bad = survey.training_weight / survey.training_weight.sum()
    return float(f"{min(5, survey.rows[TRAIN] * (good * bad if binary else 1) / 100):.3g}")


def _fit(settings: dict[str, Any], kinds: list[str], device: str, batches: Batches, worker: Worker) -> bytes:
    """The booster as XGBoost's JSON, cut at its best round."""
    params: dict[str, Any] = settings | {"nthread": worker.threads, "device": checked_device(device, worker.gpu)}
    rounds, patience = params.pop("n_estimators"), params.pop("early_stopping_rounds")
    with xgb.config_context(verbosity=0), joined(worker, "builtin") as team:
        binning = partial(_binned, batches, kinds, params["max_bin"], bool(patience), worker.threads, team)
        training, watched = worker.once("binned for XGBoost", (params["max_bin"], bool(patience)), binning)
        booster = xgb.train(
            params,
            training,
            rounds,
            evals=watched,
            early_stopping_rounds=patience,
            verbose_eval=False,
            callbacks=[_SizeGuard(0 if patience else rounds)],
        )
        if patience:
            booster = booster[: booster.best_iteration + 1]
        booster.feature_types = kinds  # A worker with no rows loses them.
        return bytes(booster.save_raw("json"))


class _SizeGuard(xgb.callback.TrainingCallback):
    """Stop a fit that is past the limit or, with a fixed number of `rounds`, on course to pass it."""

    def __init__(self, rounds: int) -> None:
        self._rounds, self._nodes = rounds, 0

    def after_iteration(self, model: xgb.Booster, epoch: int, evals_log: Any) -> bool:
        if epoch % _SIZE_EVERY == _SIZE_EVERY - 1:
            latest = model[epoch : epoch + 1].get_dump()[0].count("\n")
            self._nodes += latest * _SIZE_EVERY
            check_size(self._nodes + latest * max(0, self._rounds - epoch - 1) // 2)  # Later trees are smaller.
        return False


def _binned(
    batches: Batches, kinds: list[str], max_bin: int, watches: bool, threads: int, team: Team
) -> tuple[xgb.DMatrix, list[tuple[xgb.DMatrix, str]]]:
    """The training rows, and any validation rows to watch."""
    shards = read_shards(batches, len(kinds))
    options = {"feature_types": kinds, "enable_categorical": True, "nthread": threads}
    weights = shards[TRAIN]["weight"]
    total, count = team.total(np.array([weights.sum(), len(weights)]))
    for shard in shards.values():  # With a mean of 1, min_child_weight and the penalties keep their meaning.
        shard["weight"] *= count / total
    if not team.total(np.array([sum(np.sum(shard["weight"] != 1) for shard in shards.values())], np.float64))[0]:
        for shard in shards.values():  # XGBoost is quicker with none.
            del shard["weight"]
    training = xgb.QuantileDMatrix(**shards.pop(TRAIN), **options, max_bin=max_bin)
    if not watches:
        return training, []
    # Not binned: XGBoost predicts several times as slowly from bins, and it predicts these rows in every round.
    return training, [(xgb.DMatrix(**shards.pop(VALIDATION), **options), "validation")]


def checked_device(device: str, gpu: int | None) -> str:
    """XGBoost's name for the device. Left to itself, XGBoost would fall back to the CPU."""
    if device == "cpu":
        return device
    name = f"cuda:{gpu or 0}"
    with warnings.catch_warnings(action="ignore"):
        try:
            probe = xgb.train({"device": name}, xgb.DMatrix(np.zeros((1, 1)), label=[0]), 1)
            used = json.loads(probe.save_config())["learner"]["generic_param"]["device"]
        except xgb.core.XGBoostError:
            used = None
    if used != name:
        raise InputError(
            f"compute.device is cuda, but XGBoost cannot use {name} on this worker. "
            "Check the GPU and its driver, or set the device to cpu."
        )
    return name
