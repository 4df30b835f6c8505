"""What a fold makes: summaries that merge with `+`."""

from collections.abc import Iterable
from typing import Any, Protocol, Self, TypeVar


class Mergeable(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


class Sums(tuple[Any, ...]):
    """Arrays, or other summaries, that merge item by item."""

    def __add__(self, other: "Sums") -> "Sums":  # type: ignore[override]
        return Sums(ours + theirs for ours, theirs in zip(self, other, strict=True))


class Keyed(dict[Any, Any]):
    """Summaries that merge key by key."""

    def __add__(self, other: Self) -> Self:
        return type(self)({**self, **other} | {key: self[key] + other[key] for key in self.keys() & other.keys()})


Summary = TypeVar("Summary", bound=Mergeable)


def total(summaries: Iterable[Summary]) -> Summary | None:
    result = None
    for summary in summaries:
        result = summary if result is None else result + summary
    return result
