"""The `decision` section: the cutoff, the points scale, and the loans that get no score."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sparkml_axnn.config.base import OneOrMore, Section, Value

LEAST_SCORE = 1e-6  # A forest can be sure, so its score is held this far from 0 and 1 before it becomes log-odds.


class NoScoreRule(Section):
    column: str
    values: Annotated[OneOrMore[Value | None], Field(min_length=1)]
    code: str
    text: str


class Points(Section):
    """`base_score` points at good-to-bad odds of `base_odds`, and `pdo` more each time that the odds double."""

    base_score: float = 600
    base_odds: float = Field(default=50, gt=0)
    pdo: float = Field(default=20, gt=0)

    @property
    def factor(self) -> float:
        return self.pdo / math.log(2)

    @property
    def offset(self) -> float:
        """Points are this, less `factor` times the log-odds of the bad outcome."""
        return self.base_score - self.factor * math.log(self.base_odds)


class Decision(Section):
    cutoff: float | None = None
    cutoff_points: float | None = None
    adverse_rate: float | None = Field(default=None, gt=0, lt=1)
    adverse: Literal["above", "below"] = "above"
    points: Points | None = None
    no_score: list[NoScoreRule] = []

    @property
    def ruled_columns(self) -> list[str]:
        return [rule.column for rule in self.no_score]

    @property
    def decides(self) -> bool:
        return self.fixed_cutoff is not None or self.adverse_rate is not None

    @property
    def fixed_cutoff(self) -> float | None:
        """As a score, unless it is left to `adverse_rate`."""
        if self.points is None or self.cutoff_points is None:
            return self.cutoff
        return 1 / (1 + math.exp((self.cutoff_points - self.points.offset) / self.points.factor))

    @property
    def sign(self) -> int:
        """+1 where a higher score is worse for the customer."""
        return 1 if self.adverse == "above" else -1

    @model_validator(mode="after")
    def _one_cutoff(self) -> Self:
        if len(given := [name for name in CUTOFF_KEYS if getattr(self, name) is not None]) > 1:
            raise ValueError(f"give `{given[0]}` or `{given[1]}`, not both.")
        if self.cutoff_points is not None:
            if self.points is None:
                raise ValueError(
                    "`cutoff_points` needs a scale, as in `points: {base_score: 600, base_odds: 50, pdo: 20}`."
                )
            reach = -math.log(2 * LEAST_SCORE) * self.points.factor
            if abs(self.cutoff_points - self.points.offset) > reach:
                ends = f"{self.points.offset - reach:.0f} and {self.points.offset + reach:.0f}"
                raise ValueError(f"on this scale, `cutoff_points` must lie between {ends}.")
        return self


CUTOFF_KEYS = ("cutoff", "cutoff_points", "adverse_rate")
