"""The errors that users are meant to read."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from numbers import Integral

DISK_FULL = "The disk is full. Any earlier output is as it was. Free some space, and run it again."


class InputError(ValueError):
    """The user's config, data or arguments are at fault. Commands exit with status 2."""


class QualityError(RuntimeError):
    """A check on the results failed. Commands exit with status 3."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or nothing where none is near."""
    spellings = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), spellings, n=1)
    return f" Did you mean '{spellings[nearest[0]]}'?" if nearest else ""


def listing(items: Iterable[object], limit: int = 8) -> str:
    """Quoted items for a message, cut short where there are many."""
    quoted = [f"'{str(item)[:60]}'" for item in items]
    more = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + more


def check_choice(name: str, given: object, choices: Sequence[str]) -> None:
    if given not in choices:
        raise InputError(f"{name} must be one of {listing(choices)}; got {given!r}.")


def check_count(name: str, given: object, least: int, most: int) -> None:
    if not isinstance(given, Integral) or not least <= int(given) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}; got {given!r}.")
