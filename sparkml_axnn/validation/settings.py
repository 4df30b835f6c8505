"""The options of `report`, apart from the job so that `--help` need not load it."""

from dataclasses import dataclass

MOST_LOANS = 20


@dataclass(frozen=True)
class ReportSettings:
    period: str | None = None
    holdout: bool = False
    loans: int = 0
    seed: int = 0
