"""The `tuning` section."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from sparkml_axnn.config.base import OneOrMore, Section
from sparkml_axnn.config.models import ModelSettings
from sparkml_axnn.config.space import Space
from sparkml_axnn.errors import listing

MAX_TRIALS = 10_000
HIGHER_IS_BETTER = ("auc", "ks")
_OWN_KEYS = {"maximin": "lhs", "eta": "hyperband", "min_budget": "hyperband", "max_budget": "hyperband"}


class Tuning(Section):
    method: Literal["grid", "random", "lhs", "sobol", "hyperband", "gp", "tpe"] = "tpe"
    trials: int | None = Field(default=None, ge=1, le=MAX_TRIALS)
    space: dict[str, Any] | None = Field(default=None, min_length=1)
    metric: Literal["auc", "log_loss", "ks", "mse"] | None = None
    folds: int | None = Field(default=None, ge=2, le=20)
    by: OneOrMore[str] = []  # whose rows stay in one fold
    max_minutes: float | None = Field(default=None, gt=0)
    layout: Literal["auto", "side_by_side", "gang"] = "auto"
    maximin: bool = False
    eta: int = Field(default=3, ge=2, le=10)
    min_budget: int | None = Field(default=None, ge=1)
    max_budget: int | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _keys_suit_the_method(self) -> Self:
        if stray := [
            key for key, method in _OWN_KEYS.items() if key in self.model_fields_set and method != self.method
        ]:
            raise ValueError(f"{listing(stray)} does not apply to the method {self.method}.")
        if self.by and not self.folds:
            raise ValueError("`by` applies only with `folds`.")
        return self

    def metric_for(self, task: str) -> str:
        return self.metric or ("log_loss" if task == "binary" else "mse")

    def space_for(self, model: ModelSettings) -> Space:
        """The default space leaves out what the `model` section sets. Raises ValueError."""
        usual = {key: values for key, values in model.usual_space().items() if key not in model.model_fields_set}
        if self.method == "grid":
            usual = dict(list(usual.items())[:3])
        if not (self.space or usual):
            raise ValueError("the `model` section sets all that the default space would search. Give tuning.space.")
        return Space.of(model, self.space or usual)

    def budgets(self, model: ModelSettings) -> list[int]:
        """Hyperband's, ascending."""
        most = self.max_budget or model.largest_budget()
        least, budgets = self.min_budget or max(1, most // self.eta**3), [most]
        while budgets[0] // self.eta >= least:
            budgets.insert(0, budgets[0] // self.eta)
        return budgets

    def check(self, model: ModelSettings, task: str) -> None:
        space = self.space_for(model)
        if task != "binary" and self.metric_for(task) != "mse":
            raise ValueError(f"tuning.metric '{self.metric}' does not suit a regression.")
        if self.method != "grid" and any(own.span and own.span.points for own in space.dimensions):
            raise ValueError("a range's `points` applies only to the method grid.")
        if self.method == "grid" and (size := space.grid_size()) > (self.trials or MAX_TRIALS):
            raise ValueError(f"the grid has {size:,} points, which is more than {self.trials or MAX_TRIALS:,} trials.")
        if self.method != "hyperband":
            return
        if model.budget is None:
            raise ValueError(f"{model.kind} has no rounds, trees or steps for Hyperband to ration. Use another method.")
        if any(own.name == model.budget[0] for own in space.dimensions):
            raise ValueError(f"{model.budget[0]} is Hyperband's budget, so take it out of tuning.space.")
        if self.max_budget and model.budget[0] in model.model_fields_set:
            raise ValueError(f"tuning.max_budget and model.{model.budget[0]} both set the largest budget. Keep one.")
        if len(self.budgets(model)) < 2:
            raise ValueError("Hyperband's max_budget must be at least `eta` times its min_budget.")
