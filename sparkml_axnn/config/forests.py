"""The `model` section of CART and random forests, under scikit-learn's names."""

import math
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field, StrictInt

from sparkml_axnn.config.models import Fraction, ModelSettings, log_range

_Features = Literal["sqrt", "log2", "all"] | Annotated[StrictInt, Field(ge=1)] | Fraction


def _digits_are_a_count(given: Any) -> Any:
    """A file's values arrive as text, and 1 is one feature where 1.0 is all of them."""
    return int(given) if isinstance(given, str) and given.isdecimal() else given


class GrownSettings(ModelSettings):
    is_trees = True
    max_depth: int | None = Field(default=None, ge=0)  # 0 means no limit
    max_leaf_nodes: int | None = Field(default=None, ge=2, validation_alias=AliasChoices("max_leaves"))
    min_samples_leaf: int = Field(default=20, ge=1)
    min_samples_split: int = Field(default=2, ge=2)
    max_bins: int = Field(default=255, ge=2, le=65535, validation_alias=AliasChoices("max_bin"))

    def check(self, *, task: str, device: str) -> None:
        if device != "cpu":
            raise ValueError(f"model.kind {self.kind} is fitted on the CPU, so remove compute.device.")

    def effective(self, task: str, n_features: int) -> dict[str, Any]:
        """Every setting of the fit. `max_features` is a count, and `max_samples` is None for no bootstrap."""
        raise NotImplementedError

    def _limits(self, usual_depth: int) -> dict[str, Any]:
        depth = usual_depth if self.max_depth is None and self.max_leaf_nodes is None else self.max_depth or 0
        return self.model_dump(exclude={"kind", "monotone"}) | {"max_depth": depth}


class CartSettings(GrownSettings):
    kind: Literal["cart"] = "cart"

    def usual_space(self) -> dict[str, Any]:
        return {"max_depth": {"low": 2, "high": 12}, "min_samples_leaf": log_range(5, 1000)}

    def effective(self, task: str, n_features: int) -> dict[str, Any]:
        return self._limits(4) | {"n_estimators": 1, "max_features": n_features, "max_samples": None}


class ForestSettings(GrownSettings):
    kind: Literal["random_forest"] = "random_forest"
    budget = ("n_estimators", 200)
    n_estimators: int = Field(default=200, ge=1, le=100_000)
    max_features: Annotated[_Features | None, BeforeValidator(_digits_are_a_count)] = None
    max_samples: Fraction = 1

    def usual_space(self) -> dict[str, Any]:
        return {
            "max_depth": {"low": 6, "high": 16},
            "min_samples_leaf": log_range(5, 200),
            "max_features": {"low": 0.1, "high": 0.6},
            "max_samples": {"low": 0.3, "high": 1},
        }

    def effective(self, task: str, n_features: int) -> dict[str, Any]:
        given = self.max_features or ("sqrt" if task == "binary" else 1 / 3)
        if isinstance(given, str):
            count = {"sqrt": math.sqrt, "log2": math.log2, "all": float}[given](n_features)
        else:
            count = given if isinstance(given, int) else given * n_features
        return self._limits(12) | {"max_features": max(1, int(count))}
