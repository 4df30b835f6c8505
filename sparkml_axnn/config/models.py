"""The `model` section, by kind."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, Field, model_validator

from sparkml_axnn.config.base import Section

Fraction = Annotated[float, Field(gt=0, le=1)]


class XGBoostSettings(Section):
    kind: Literal["xgboost"] = "xgboost"
    monotone: dict[str, Literal["increasing", "decreasing"]] = {}
    n_estimators: int | None = Field(default=None, ge=1, validation_alias=AliasChoices("num_boost_round", "num_round"))
    early_stopping_rounds: int | None = Field(default=None, ge=0)
    eval_metric: Literal["logloss", "auc", "aucpr", "rmse", "mae"] | None = None
    learning_rate: Fraction = Field(default=0.05, validation_alias=AliasChoices("eta"))
    max_depth: int = Field(default=5, ge=0, le=1000)
    max_leaves: int = Field(default=0, ge=0)
    grow_policy: Literal["depthwise", "lossguide"] = "depthwise"
    min_child_weight: float | None = Field(default=None, ge=0, lt=1e30)
    max_delta_step: float = Field(default=0, ge=0)
    subsample: Fraction = 0.8
    colsample_bytree: Fraction = 0.7
    colsample_bylevel: Fraction = 1
    colsample_bynode: Fraction = 1
    gamma: float = Field(default=0, ge=0, validation_alias=AliasChoices("min_split_loss"))
    reg_lambda: float = Field(default=10, ge=0, validation_alias=AliasChoices("lambda"))
    reg_alpha: float = Field(default=0, ge=0, validation_alias=AliasChoices("alpha"))
    max_bin: int = Field(default=256, ge=2, le=65536)
    max_cat_to_onehot: int = Field(default=4, ge=1)
    max_cat_threshold: int = Field(default=64, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _kind_before_its_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("kind") not in (None, "xgboost"):
            raise ValueError(f"this version cannot train kind '{given['kind']}'. The kinds are: xgboost.")
        return given

    @model_validator(mode="after")
    def _trees_are_bounded(self) -> "XGBoostSettings":
        if self.max_depth == 0 and self.max_leaves == 0:
            raise ValueError("max_depth 0 means no limit, so set max_leaves.")
        return self
