"""The `model` section of XGBoost and logistic regression."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import AliasChoices, Field, model_validator

from sparkml_axnn.config.base import Section

Fraction = Annotated[float, Field(gt=0, le=1)]
_LONGEST_STEP = 0.4


def log_range(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


class ModelSettings(Section):
    kind: str
    monotone: dict[str, Literal["increasing", "decreasing"]] = {}
    is_trees: ClassVar[bool] = False
    is_gang: ClassVar[bool] = True  # whether its workers must all run at once
    is_network: ClassVar[bool] = False
    is_additive: ClassVar[bool] = False
    max_reference_rows: ClassVar[int] = 100_000
    budget: ClassVar[tuple[str, int] | None] = None  # the key that Hyperband rations, and its usual largest value

    def usual_space(self) -> dict[str, Any]:
        """What `tune` searches by default. A grid takes the first three."""
        raise NotImplementedError

    def largest_budget(self) -> int:
        assert self.budget
        key, usual = self.budget
        return int(getattr(self, key)) if key in self.model_fields_set else usual

    def on_budget(self, budget: int, most: int) -> dict[str, Any]:
        """The changes that make a cheaper likeness of the fit."""
        assert self.budget
        return {self.budget[0]: budget}

    def check(self, *, task: str, device: str) -> None:
        """Refuse settings of other sections that this kind cannot honour."""


class XGBoostSettings(ModelSettings):
    kind: Literal["xgboost"] = "xgboost"
    is_trees = True
    budget = ("n_estimators", 810)
    n_estimators: int | None = Field(
        default=None, ge=1, le=100_000, validation_alias=AliasChoices("num_boost_round", "num_round")
    )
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

    @model_validator(mode="after")
    def _trees_are_bounded(self) -> "XGBoostSettings":
        if self.max_depth == 0 and self.max_leaves == 0:
            raise ValueError("max_depth 0 means no limit, so set max_leaves.")
        return self

    def check(self, *, task: str, device: str) -> None:
        if self.eval_metric and (task == "binary") == (self.eval_metric in ("rmse", "mae")):
            raise ValueError(f"model.eval_metric '{self.eval_metric}' does not suit a {task} task.")

    def usual_space(self) -> dict[str, Any]:
        return {
            "max_depth": {"low": 2, "high": 8},
            "learning_rate": log_range(0.02, 0.2),
            "min_child_weight": log_range(0.5, 100),
            "reg_lambda": log_range(1, 300),
            "subsample": {"low": 0.5, "high": 1},
            "colsample_bytree": {"low": 0.3, "high": 1},
        }

    def on_budget(self, budget: int, most: int) -> dict[str, Any]:
        """Fewer rounds take longer steps. Otherwise a short fit would reward nothing but a high learning rate."""
        rate = min(self.learning_rate * most / budget, max(self.learning_rate, _LONGEST_STEP))
        return {"n_estimators": budget} | ({"learning_rate": rate} if budget < most else {})


class LogisticSettings(ModelSettings):
    kind: Literal["logistic"] = "logistic"
    is_gang = False
    is_additive = True
    terms: Literal["binned", "linear"] = "binned"
    max_bins: int = Field(default=10, ge=2, le=1000)
    clip: float = Field(default=0.005, ge=0, lt=0.5)
    penalty: Literal["ridge", "lasso"] = "ridge"
    C: float = Field(default=1, ge=1e-8, le=1e8)

    @property
    def _unused_key(self) -> str:
        return "clip" if self.terms == "binned" else "max_bins"

    def usual_space(self) -> dict[str, Any]:
        shape = {"max_bins": log_range(4, 40)} if self.terms == "binned" else {"clip": [0, 0.005, 0.02]}
        return {"C": log_range(0.001, 100), "penalty": ["ridge", "lasso"]} | shape

    def effective(self) -> dict[str, Any]:
        return self.model_dump(exclude={"kind", self._unused_key})

    @model_validator(mode="after")
    def _keys_suit_the_terms(self) -> "LogisticSettings":
        if self._unused_key in self.model_fields_set:
            raise ValueError(f"'{self._unused_key}' does not apply to {self.terms} terms.")
        return self

    def check(self, *, task: str, device: str) -> None:
        if task != "binary":
            raise ValueError("model.kind logistic is for binary tasks.")
        if device != "cpu":
            raise ValueError("model.kind logistic is fitted on the CPU, so remove compute.device.")
