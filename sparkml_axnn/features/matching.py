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
from sparkml_axnn.features.numbers import MISSING_WORDS, is_numeric, is_text, plain

OTHER, MISSING = -1, -2
_MISSING_WORDS = frozenset(MISSING_WORDS)
_TRUTH = {"true": "1", "false": "0"}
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


def loose(text: str) -> Decimal | str:
    """What other spellings of a value have in common: 07 is 7.0, Rent is RENT, and true is 1."""
    text = _TRUTH.get(text.lower(), text.lower())
    return Decimal(text) if _NUMBER.fullmatch(text) else text


@lru_cache(maxsize=4096)
def _index(values: tuple[str, ...]) -> tuple[dict[str, int], dict[Decimal | str, int]]:
    keys = [loose(value) for value in values]
    counts = Counter(keys)
    return (
        {value: index for index, value in enumerate(values)},
        {key: index for index, key in enumerate(keys) if counts[key] == 1},
    )


def find(column: pa.Array, name: str, values: Sequence[str]) -> NDArray[np.int32]:
    """Each row's index in `values`, else MISSING or OTHER. Another spelling counts where it fits one value alone."""
    if not (is_text(column.type) or is_numeric(column.type)):
        raise InputError(f"Column '{name}' should hold text or numbers, but its type is {column.type}.")
    exact, alike = _index(tuple(values))

    def place(text: str | None) -> int:
        if text is None:
            return MISSING
        if text in exact:
            return exact[text]
        return alike.get(loose(text), MISSING if is_missing_word(text) else OTHER)

    if column.null_count == len(column):
        return np.full(len(column), MISSING, np.int32)
    encoded = plain(column).dictionary_encode(null_encoding="encode")
    places = np.array([place(text) for text in to_text(encoded.dictionary).to_pylist()], np.int32)
    return np.asarray(places[encoded.indices.to_numpy()])
