"""One thing that a reader should know, in plain words."""

from typing import Literal, NamedTuple

Level = Literal["problem", "caution", "fact"]
LEVELS = ("problem", "caution", "fact")


class Finding(NamedTuple):
    level: Level
    topic: str
    text: str
    model: str | None = None


def code_name(code: str | None, text: str) -> str:
    return text if code in (None, text) else f"{code} ({text})"


def percent(share: float) -> str:
    """With two figures for a rare event."""
    return f"{share:.1%}" if share >= 0.01 or share <= 0 else f"{100 * share:.2g}%"


def amount(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def outcome_against_score(actual: float, predicted: float, *, is_binary: bool) -> str:
    if is_binary:
        return f"{percent(actual)} went bad where {percent(predicted)} were predicted"
    return f"the outcome averaged {amount(actual)} where {amount(predicted)} was predicted"
