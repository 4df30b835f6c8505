"""One trial, and the table of them all."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from sparkml_axnn.config.space import Space


@dataclass(frozen=True)
class Trial:
    number: int
    point: list[float]  # in the unit cube
    budget: int | None = None  # Hyperband's
    # The rest is known once it has run.
    loss: float | None = None  # the metric, negated where higher is better; None if it failed
    metrics: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    seconds: float = 0
    finished_at: float = 0  # seconds into the search

    @property
    def rank(self) -> tuple[float, int]:
        """Lower is better."""
        return np.inf if self.loss is None else self.loss, self.number


def winner(trials: Iterable[Trial]) -> Trial:
    """The best of those that ran on the largest budget."""
    return min(trials, key=lambda trial: (trial.loss is None, -(trial.budget or 0), trial.rank))


def trials_table(trials: list[Trial], space: Space, metric: str) -> pd.DataFrame:
    best = winner(trials)
    lines = [
        {"trial": trial.number, "status": "failed" if trial.loss is None else "winner" if trial is best else "done"}
        | {"metric": metric, "value": trial.metrics.get(metric)}
        | ({"budget": trial.budget} if trial.budget else {})
        | {
            f"model.{name}": str(value) if isinstance(value, list) else value
            for name, value in space.values(trial.point).items()
        }
        | trial.metrics
        | {"seconds": round(trial.seconds, 3), "finished_at": round(trial.finished_at, 3), "error": trial.error}
        for trial in sorted(trials, key=lambda trial: trial.number)
    ]
    table = pd.DataFrame(lines)
    return table[sorted(table, key=lambda name: name in ("seconds", "finished_at", "error"))]
