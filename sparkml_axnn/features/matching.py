"""Find given values (categories, special values, outcomes) in a column of any type."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sparkml_axnn.config.base import value_text
from sparkml_axnn.errors import InputError
from sparkml_axnn.features.numbers import MISSING_WORDS, folded, is_numeric, is_text, plain, respelled

OTHER, MISSING = -1, -2
_MISSING_WORDS = frozenset(MISSING_WORDS)
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+][0-9]{1,3})?")  # 1E5, with no sign, is a code.


def to_text(column: pa.Array) -> pa.Array:
    """Values in their one spelling, so that 3, 3.0 and " 3" agree. Null where blank or NaN."""
    column = plain(column)
    if pa.types.is_floating(column.type):
        return pa.array([_float_text(value) for value in column.to_numpy(zero_copy_only=False)], pa.string())
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    if pa.types.is_decimal(column.type):
        text = pc.replace_substring_regex(text, r"^(-?0)E-\d+$|\.0+$|(\.\d*[1-9])0+$", r"\1\2")
    return pc.if_else(pc.equal(text, ""), pa.scalar(None, pa.string()), text)


def _float_text(value: np.floating) -> str | None:
    if np.isnan(value):
        return None
    return value_text(float(value)) if value.is_integer() else str(value)


def is_missing_word(text: str) -> bool:
    return text.lower() in _MISSING_WORDS


def loose_keys(values: Sequence[str]) -> list[Decimal | str | None]:
    """What other spellings of each value have in common: 07 is 7.0, Rent is RENT, and true is 1."""
    keys = pc.replace_substring_regex(respelled(pa.array(values, pa.string())), r"\s+", " ").to_pylist()
    return [Decimal(key) if key and _NUMBER.fullmatch(key) else key for key in keys]


def merged_spellings(values: Sequence[str]) -> list[str]:
    """One of each set that differs only in letter case, Unicode form, inner spaces or a final .0."""
    ordered = sorted(values, reverse=True)
    keys = folded(pc.utf8_normalize(pa.array(ordered, pa.string()), "NFKC"))
    keys = pc.replace_substring_regex(pc.replace_substring_regex(keys, r"\s+", " "), r"^(-?\d+)\.0+$", r"\1")
    return [value for _, value in sorted(dict(zip(keys.to_pylist(), ordered, strict=True)).items())]


@lru_cache(maxsize=4096)
def loose(value: str) -> Decimal | str | None:
    return loose_keys([value])[0]


@lru_cache(maxsize=4096)
def _index(values: tuple[str, ...]) -> tuple[dict[str, int], dict[Decimal | str | None, int]]:
    keys = loose_keys(values)
    counts = Counter(keys)
    return (
        {value: index for index, value in enumerate(values)},
        {key: index for index, key in enumerate(keys) if counts[key] == 1},
    )


def find(column: pa.Array, name: str, values: Sequence[str]) -> NDArray[np.int32]:
    """Each row's index in `values`, else MISSING or OTHER. Another spelling counts where it fits one value alone."""
    if not (is_text(column.type) or is_numeric(column.type)):
        raise InputError(f"Column '{name}' should hold text or numbers, but its type is {column.type}.")
    if column.null_count == len(column):
        return np.full(len(column), MISSING, np.int32)
    if len(column) == 1:
        return np.array([_place_of(plain(column).type, column[0].as_py(), tuple(values))], np.int32)
    encoded = plain(column).dictionary_encode(null_encoding="encode")
    return np.asarray(_places(encoded.dictionary, tuple(values))[encoded.indices.to_numpy()])


@lru_cache(maxsize=4096)
def _place_of(kind: pa.DataType, value: object, values: tuple[str, ...]) -> int:
    """For one loan at a time, Arrow's calls would cost more than the model does."""
    return int(_places(pa.array([value], kind), values)[0])


def _places(distinct: pa.Array, values: tuple[str, ...]) -> NDArray[np.int32]:
    (exact, alike), texts = _index(values), to_text(distinct).to_pylist()
    places = np.array([MISSING if text is None else exact.get(text, OTHER) for text in texts], np.int32)
    if len(others := np.flatnonzero(places == OTHER)):
        keys = loose_keys([texts[index] for index in others])
        places[others] = [alike.get(key, MISSING if key in _MISSING_WORDS else OTHER) for key in keys]
    return places
