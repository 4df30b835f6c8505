"""Read an XGBoost model that was trained elsewhere."""

import math
import os
from typing import Any

import xgboost as xgb

from sparkml_axnn.config import Config
from sparkml_axnn.errors import InputError
from sparkml_axnn.io.store import locate


def booster_json(fitted: Any) -> bytes:
    """From a Booster, an estimator that holds one, or the path of a .json or .ubj file."""
    if isinstance(fitted, str | os.PathLike):
        fitted = _load(fitted)
    if isinstance(fitted, xgb.sklearn.XGBModel):
        if not fitted.__sklearn_is_fitted__():
            raise InputError(f"This {type(fitted).__name__} has not been fitted.")
        fitted = fitted.get_booster()
    if not isinstance(fitted, xgb.Booster):
        raise InputError(f"This version imports XGBoost models only, and got a {type(fitted).__name__}.")
    return bytes(fitted.save_raw("json"))


def _load(path: str | os.PathLike[str]) -> xgb.Booster:
    file = locate(path)
    if not file.exists() or file.entries() is not None:
        raise InputError(f"There is no model file at {file}.")
    content = file.read()
    cure = "Save the booster with save_model('model.json'), and import that file."
    if not content.startswith(b"{"):
        raise InputError(
            f"{file} is not in XGBoost's JSON or UBJSON format. Pickles are never opened, since they can run code. "
            f"{cure}"
        )
    try:
        return xgb.Booster(model_file=bytearray(content))
    except (xgb.core.XGBoostError, UnicodeDecodeError):
        raise InputError(f"XGBoost cannot read {file}: it is damaged, or is not a saved model. {cure}") from None


def missing_value(fitted: Any, config: Config) -> float | None:
    """An estimator remembers what it read as missing; a booster does not."""
    stated, own = config.import_.missing, getattr(fitted, "missing", None)
    if not isinstance(own, int | float) or math.isnan(own):
        return stated
    if stated not in (None, own):
        raise InputError(f"import.missing is {stated:g}, but the estimator was fitted with missing={own:g}.")
    return float(own)
