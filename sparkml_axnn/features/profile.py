"""Fit the encoder from summaries of columns, which merge across partitions."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sparkml_axnn.config import Config
from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.features.encoder import Encoder, Input
from sparkml_axnn.features.matching import find, is_missing_word, loose, merged_spellings, to_text
from sparkml_axnn.features.numbers import is_text, not_a_number, number_like, parse_text, plain, to_numbers, without

log = logging.getLogger(__name__)

MAX_LEVELS = 10_000
FEW_LEVELS = 50
MOST_STRAYS, _MANY_NUMBERS, _LOOKED_AT = 10, 20, 2000


@dataclass(frozen=True)
class WholeNumbers:
    """What shows that a column of numbers is an id or a date. Each batch's first rows stand for it."""

    low: float = np.inf
    high: float = -np.inf
    are_distinct: bool = True
    are_dates: bool = True  # as 201701 or 20170131

    @classmethod
    def of(cls, numbers: NDArray[np.floating]) -> "WholeNumbers":
        if not len(first := numbers[:_LOOKED_AT][np.isfinite(numbers[:_LOOKED_AT])]):
            return cls()
        if np.any(first % 1):
            return cls(are_distinct=False, are_dates=False)
        months = np.where(first > 1e7, first // 100, first)
        are_dates = np.all((months > 1950_00) & (months < 2100_00) & ((months - 1) % 100 < 12))
        return cls(first.min(), first.max(), len(np.unique(first)) == len(first), bool(are_dates))

    def __add__(self, other: "WholeNumbers") -> "WholeNumbers":
        both = self.are_distinct and other.are_distinct, self.are_dates and other.are_dates
        return WholeNumbers(min(self.low, other.low), max(self.high, other.high), *both)


@dataclass(frozen=True)
class Profile:
    levels: pa.Array | None  # distinct values as text; None past MAX_LEVELS, and for typed numbers
    numbers: int = 0  # entries that are numbers, or meant to be
    words: int = 0  # entries that are neither numbers, special nor missing
    strays: tuple[str, ...] = ()  # the first few, in sort order, that do not parse
    specials: frozenset[str] = frozenset()  # those that occur
    is_text: bool = False
    whole: WholeNumbers = WholeNumbers()

    @property
    def is_numeric(self) -> bool:
        """One stray word does not make a column of numbers a category, however often it is used."""
        is_varied = self.levels is None or len(self.levels) - len(self.strays) > _MANY_NUMBERS
        return self.numbers >= self.words or (self.numbers > 0 and len(self.strays) < MOST_STRAYS and is_varied)

    def __add__(self, other: "Profile") -> "Profile":
        known = self.levels is not None and other.levels is not None
        return Profile(
            _distinct(pa.concat_arrays([self.levels, other.levels])) if known else None,
            self.numbers + other.numbers,
            self.words + other.words,
            tuple(sorted({*self.strays, *other.strays})[:MOST_STRAYS]),
            self.specials | other.specials,
            self.is_text,
            self.whole + other.whole,
        )


def _distinct(values: pa.Array) -> pa.Array | None:
    distinct = pc.unique(plain(values)).drop_null() if values.null_count < len(values) else pa.array([], pa.string())
    return pc.unique(to_text(distinct)).drop_null() if len(distinct) <= MAX_LEVELS else None


def profile(column: pa.Array, name: str, specials: Sequence[str], *, categorical: bool) -> Profile:
    """Text that is not known to be `categorical` is profiled both ways."""
    if categorical:
        return Profile(_distinct(column), words=len(column) - column.null_count)
    levels, words, arrived_as_text = None, pa.array([], pa.string()), is_text(column.type)
    if arrived_as_text:
        levels, (numbers, words) = _distinct(column), parse_text(column)
        column, words = column.filter(np.isnan(numbers)), without(words, specials)
    else:
        numbers, column = np.asarray(to_numbers(column, name)), column.slice(0, 0)
    special_numbers = parse_text(pa.array(specials, pa.string()))[0].tolist()
    seen = {text for text, number in zip(specials, special_numbers, strict=True) if np.any(numbers == number)}
    if specials:
        seen |= {specials[place] for place in np.unique(find(column, name, specials)) if place >= 0}
    misspelt = len(number_like(words))
    n_numbers = int(np.count_nonzero(~np.isnan(numbers))) + misspelt
    strays = tuple(pc.unique(words).sort()[:MOST_STRAYS].to_pylist())
    return Profile(
        levels, n_numbers, len(words) - misspelt, strays, frozenset(seen), arrived_as_text, WholeNumbers.of(numbers)
    )


def fit_encoder(profiles: Mapping[str, Profile], config: Config, *, untyped: bool) -> Encoder:
    inputs: list[Input] = []
    names: list[str] = []
    for name, seen in profiles.items():
        specials = config.data.specials(name)
        if _holds_numbers(name, seen, config, untyped=untyped):
            if seen.strays:
                raise not_a_number(name, seen.strays[0])
            flags = [special for special in specials if special in seen.specials]
            if unmet := [special for special in config.data.special_values.get(name, []) if special not in flags]:
                log.warning(
                    "No training row has the special value %s of '%s'. It will score as missing.", listing(unmet), name
                )
            columns = list(range(len(names), len(names) + 1 + len(flags)))
            inputs.append(
                Input(name=name, feature=name, kind="numeric", columns=columns, specials=specials, flags=flags)
            )
            names += [name, *(f"{name}={flag}" for flag in flags)]
        else:
            levels = merged_spellings(spellings := known_levels(name, seen))
            if others := sorted(set(spellings) - set(levels)):
                log.warning("In '%s', %s is read as another spelling of a level.", name, listing(others, 1))
            if untyped:  # A text file has no other way to write null.
                named = {loose(special) for special in specials}
                levels = [level for level in levels if not is_missing_word(level) or loose(level) in named]
            inputs.append(
                Input(
                    name=name, feature=name, kind="categorical", columns=[len(names)], levels=levels, specials=specials
                )
            )
            names.append(name)
    return Encoder(inputs=inputs, column_names=names)


def _holds_numbers(name: str, seen: Profile, config: Config, *, untyped: bool) -> bool:
    """A typed column of text is a category, unless it is mostly numbers and the config treats it as such."""
    if name in config.data.categorical or not seen.is_numeric:
        return False
    if untyped or not seen.is_text or name in config.data.special_values or name in config.model.monotone:
        return True
    if seen.levels is None or len(seen.levels) > FEW_LEVELS:
        raise InputError(
            f"Column '{name}' is text, but holds many different numbers. "
            "Cast it to a number, name its words under data.special_values, or list it under data.categorical."
        )
    return False


def known_levels(name: str, seen: Profile) -> list[str]:
    if seen.levels is None:
        raise InputError(
            f"Column '{name}' has more than {MAX_LEVELS:,} distinct values, the limit for a category. "
            "Group them, or list the column under data.exclude."
        )
    return sorted(seen.levels.to_pylist())
