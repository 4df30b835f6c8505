"""Choose the settings class for a `model` section."""

from typing import Any

from sparkml_axnn.config.forests import CartSettings, ForestSettings
from sparkml_axnn.config.models import LogisticSettings, ModelSettings, XGBoostSettings
from sparkml_axnn.config.networks import AxNNSettings, FFNNSettings, GAMnetSettings, XNNSettings
from sparkml_axnn.errors import suggestion

KINDS: dict[str, type[ModelSettings]] = {
    "xgboost": XGBoostSettings,
    "random_forest": ForestSettings,
    "cart": CartSettings,
    "logistic": LogisticSettings,
    "ffnn": FFNNSettings,
    "gamnet": GAMnetSettings,
    "xnn": XNNSettings,
    "axnn": AxNNSettings,
}


def settings_of_kind(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    kind = str(given.get("kind") or "xgboost")
    if kind not in KINDS:
        raise ValueError(
            f"this version cannot train kind '{kind}'.{suggestion(kind, KINDS)} The kinds are: {', '.join(KINDS)}."
        )
    return KINDS[kind].model_validate(given)
