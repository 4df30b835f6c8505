"""The model kinds. Their classes are named, not imported, so that a config loads no library that it does not need."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from sparkml_axnn.config.models import ModelSettings
from sparkml_axnn.errors import suggestion


class Kind(NamedTuple):
    settings: str  # a ModelSettings
    trainer: str  # a training.fitting.Trainer


KINDS = {
    "xgboost": Kind("config.models:XGBoostSettings", "training.boosting:BoostingTrainer"),
    "random_forest": Kind("config.forests:ForestSettings", "training.forests:ForestTrainer"),
    "cart": Kind("config.forests:CartSettings", "training.forests:ForestTrainer"),
    "logistic": Kind("config.models:LogisticSettings", "training.logistic.trainer:LogisticTrainer"),
    "ffnn": Kind("config.networks:FFNNSettings", "training.networks:NetworkTrainer"),
    "gamnet": Kind("config.networks:GAMnetSettings", "training.networks:NetworkTrainer"),
    "xnn": Kind("config.networks:XNNSettings", "training.networks:NetworkTrainer"),
    "axnn": Kind("config.networks:AxNNSettings", "training.networks:NetworkTrainer"),
}


def settings_class(kind: str) -> type[ModelSettings]:
    found: type[ModelSettings] = resolve_name(f"sparkml_axnn.{KINDS[kind].settings}")
    return found


def trainer_class(kind: str) -> Any:
    return resolve_name(f"sparkml_axnn.{KINDS[kind].trainer}")


def settings_of_kind(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    kind = str(given.get("kind") or "xgboost")
    if kind not in KINDS:
        raise ValueError(
            f"this version cannot train kind '{kind}'.{suggestion(kind, KINDS)} The kinds are: {', '.join(KINDS)}."
        )
    return settings_class(kind).model_validate(given)
