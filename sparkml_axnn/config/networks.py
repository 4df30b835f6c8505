"""The `model` section of the networks."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from sparkml_axnn.config.base import OneOrMore
from sparkml_axnn.config.models import ModelSettings, log_range

Activation = Literal["identity", "relu", "tanh", "sigmoid"]
Optimizer = Literal["adam", "rmsprop", "adadelta", "sgd"]
_RATES = {"adam": 0.01, "rmsprop": 0.003, "adadelta": 1, "sgd": 0.3}


class NetworkSettings(ModelSettings):
    is_network = True
    learning_rate: float | None = Field(default=None, gt=0, le=10)
    batch_size: int | None = Field(default=None, ge=1, le=16384)
    l2: float = Field(default=10, ge=0, le=1e6)

    def defaults(self) -> dict[str, Any]:
        """For the keys whose default depends on another key."""
        return {"learning_rate": 0.02}

    def usual_space(self) -> dict[str, Any]:
        rate = self.defaults()["learning_rate"]
        return {"l2": log_range(1, 300), "learning_rate": log_range(rate / 5, min(3 * rate, 10))}

    def completed(self, n_rows: int) -> Self:
        """With every default filled in. Batches grow with the root of the rows, and so does the time of a fit."""
        batch_size = 128 * min(32, max(2, round((n_rows / 12_500) ** 0.5)))
        defaults = self.defaults() | {"batch_size": batch_size}
        return self.model_copy(update={key: value for key, value in defaults.items() if getattr(self, key) is None})

    @model_validator(mode="after")
    def _not_monotone(self) -> Self:
        if self.monotone:
            raise ValueError(
                f"{self.kind} cannot hold `monotone`, since its units can bend either way. xgboost and logistic can."
            )
        return self


class FFNNSettings(NetworkSettings):
    kind: Literal["ffnn"] = "ffnn"
    budget = ("steps", 20_000)
    max_reference_rows: ClassVar[int] = 2000  # Each loan's reasons take a pass over all of them.
    hidden_layers: OneOrMore[Annotated[int, Field(ge=1, le=512)]] = Field(default=[64, 32], min_length=1, max_length=10)
    activation: Activation = "tanh"
    optimizer: Optimizer = "adam"
    steps: int = Field(default=20_000, ge=1, le=10**7)
    l2: float = Field(default=20, ge=0, le=1e6)

    def defaults(self) -> dict[str, Any]:
        return {"learning_rate": _RATES[self.optimizer]}

    def usual_space(self) -> dict[str, Any]:
        shapes = {"layers": {"low": 1, "high": 3}, "units": log_range(16, 128), "taper": 0.5}
        return super().usual_space() | {"activation": ["tanh", "relu"], "hidden_layers": shapes}


class GAMnetSettings(NetworkSettings):
    kind: Literal["gamnet"] = "gamnet"
    is_additive = True
    budget = ("steps", 6000)
    units: int = Field(default=12, ge=1, le=256)
    steps: int = Field(default=6000, ge=1, le=10**7)

    def usual_space(self) -> dict[str, Any]:
        return super().usual_space() | {"units": log_range(4, 32)}


class ProjectionSettings(NetworkSettings):
    sparsity: float = Field(default=3e-3, ge=0, le=1)
    active_threshold: float = Field(default=0.1, ge=0, le=1)
    max_features: int = Field(default=5, ge=1, le=8)  # Reasons cost 2^k for a ridge of k features.

    def usual_space(self) -> dict[str, Any]:
        return super().usual_space() | {"sparsity": log_range(3e-4, 3e-2), "max_features": {"low": 2, "high": 6}}


class XNNSettings(ProjectionSettings):
    kind: Literal["xnn"] = "xnn"
    budget = ("steps", 20_000)
    ridges: int = Field(default=32, ge=1, le=512)
    units: int = Field(default=8, ge=1, le=256)
    steps: int = Field(default=20_000, ge=1, le=10**7)


class AxNNSettings(ProjectionSettings):
    kind: Literal["axnn"] = "axnn"
    budget = ("steps", 2500)
    ensemble: Literal["boosting", "stacking"] = "boosting"
    ridges: int | None = Field(default=None, ge=1, le=128)
    units: int | None = Field(default=None, ge=1, le=64)
    steps: int | None = Field(default=None, ge=1, le=10**7)
    main_rounds: int = Field(default=3, ge=1, le=100)
    interaction_rounds: int | None = Field(default=None, ge=1, le=100)
    interaction_features: int = Field(default=50, ge=2)
    refit_steps: int = Field(default=20_000, ge=0, le=10**7)

    def defaults(self) -> dict[str, Any]:
        """Boosting starts weak and takes many rounds; stacking starts strong."""
        if self.ensemble == "boosting":
            return super().defaults() | {"ridges": 6, "units": 3, "steps": 2500, "interaction_rounds": 8}
        return super().defaults() | {"ridges": 20, "units": 5, "steps": 5000, "interaction_rounds": 3}

    def largest_budget(self) -> int:
        return int(self.steps or self.defaults()["steps"])

    def on_budget(self, budget: int, most: int) -> dict[str, Any]:
        return {"steps": budget} | ({"refit_steps": self.refit_steps * budget // most} if budget < most else {})
