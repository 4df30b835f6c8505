"""Read an XGBoost booster, estimator or file."""

import math
from functools import partial
from typing import Any

import numpy as np
import xgboost as xgb
from numpy.typing import NDArray
from scipy.special import expit

from sparkml_axnn.bundle.files import BOOSTER
from sparkml_axnn.config import Config
from sparkml_axnn.errors import InputError
from sparkml_axnn.training.importing.foreign import Foreign
from sparkml_axnn.trees.xgboost_format import ParsedBooster, parse_booster


def read_file(content: bytes, name: str, config: Config) -> Foreign:
    try:
        booster = xgb.Booster(model_file=bytearray(content))
    except (xgb.core.XGBoostError, UnicodeDecodeError):
        raise InputError(
            f"XGBoost cannot read {name}: it is damaged, or is not a saved model. "
            "Save the booster with save_model('model.json'), and import that file."
        ) from None
    return read(booster, config)


def read(fitted: Any, config: Config) -> Foreign:
    missing = _missing_value(fitted, config)
    if isinstance(fitted, xgb.sklearn.XGBModel):
        if not fitted.__sklearn_is_fitted__():
            raise InputError(f"This {type(fitted).__name__} has not been fitted.")
        fitted = fitted.get_booster()
    if not isinstance(fitted, xgb.Booster):
        raise InputError(f"A {type(fitted).__name__} cannot be imported. Pass the Booster that it holds.")
    saved = bytes(fitted.save_raw("json"))
    booster = parse_booster(saved, config.import_.rounds)
    return Foreign(
        source="XGBoost",
        kind="xgboost",
        task=booster.task,
        ensemble=booster.ensemble,
        column_names=booster.column_names,
        levels=booster.levels,
        predict=partial(_predict, fitted, booster, missing),
        reading={"missing_value": missing},
        rounds=booster.rounds,
        native_files={BOOSTER: saved},
    )


def _missing_value(fitted: Any, config: Config) -> float | None:
    """An estimator remembers what it read as missing; a booster does not."""
    stated, own = config.import_.missing, getattr(fitted, "missing", None)
    if not isinstance(own, int | float) or math.isnan(own):
        return stated
    if stated not in (None, own):
        raise InputError(f"import.missing is {stated:g}, but the estimator was fitted with missing={own:g}.")
    return float(own)


def _predict(
    fitted: xgb.Booster, booster: ParsedBooster, missing: float | None, matrix: NDArray[np.float64]
) -> NDArray[np.float64]:
    margin = fitted.inplace_predict(
        matrix.astype(np.float32),
        iteration_range=(0, booster.rounds),
        predict_type="margin",
        missing=np.nan if missing is None else missing,
        validate_features=False,
    ).astype(np.float64)
    return np.asarray(expit(margin) if booster.task == "binary" else margin)
