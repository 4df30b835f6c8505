"""The options of `explain`, apart from the job so that `--help` need not load it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    scale: str = "margin"
    grid: int = 20
    top: int = 9
    repeats: int = 5
    sample: int | None = None
    slow_sample: int = 2000  # for what has no shortcut and would take thousands of predictions a row
    seed: int = 0
