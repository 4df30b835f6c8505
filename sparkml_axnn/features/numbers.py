"""Read a column as numbers, whatever type it arrives in."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sparkml_axnn.errors import InputError

MISSING_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "?", ".", "\\n")
_PLAIN = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
# Commas are dropped only where they cannot be a decimal comma: 1,200 alone could be either.
_GROUPED = r"^[-+]?[1-9]\d{0,2}((,\d{3})+\.\d+|(,\d{3}){2,})$"
_NUMBER_LIKE = r"^\(?[-+−]?[$€£]?\s*[\d.,' \x{a0}\x{202f}]*\d[.,]?\s*[-%$€£]?\)?$"  # noqa: RUF001
_NATIVE = {kind.id: np.float64 for kind in (pa.float64(), pa.int64(), pa.int32())} | {pa.float32().id: np.float32}


def is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def is_numeric(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_numeric(kind.value_type)
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_null)
    return any(check(kind) for check in checks)


def plain(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def folded(column: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_trim_whitespace(column.cast(pa.string())))


def respelled(column: pa.Array) -> pa.Array:
    """Text in one case and Unicode form, with $1,200.50, 13.5% and true written as plain numbers."""
    text = pc.replace_substring(folded(pc.utf8_normalize(column, "NFKC")), "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, r"^([-+]?)[$€£]?\s*([-\d.,]+)\s*[%€]?$", r"\1\2")
    text = pc.if_else(pc.match_substring_regex(text, _GROUPED), pc.replace_substring(text, ",", ""), text)
    return pc.if_else(pc.equal(text, "true"), "1", pc.if_else(pc.equal(text, "false"), "0", text))


def parse_text(column: pa.Array) -> tuple[NDArray[np.float64], pa.Array]:
    """The numbers, NaN where there is none; and the entries that are neither a number nor missing."""
    column = column.cast(pa.string())
    try:
        return column.cast(pa.float64()).to_numpy(zero_copy_only=False), column.slice(0, 0)
    except pa.ArrowInvalid:
        text = folded(column)
    is_missing = pc.is_in(text, pa.array(MISSING_WORDS))
    is_number = pc.match_substring_regex(text, _PLAIN)
    if not pc.all(pc.or_(is_number, is_missing)).as_py():
        text = respelled(text)
        is_number = pc.match_substring_regex(text, _PLAIN)
    numbers = pc.if_else(is_number, text, pa.scalar(None, pa.string())).cast(pa.float64())
    return numbers.to_numpy(zero_copy_only=False), column.filter(pc.invert(pc.or_(is_number, is_missing)))


def without(words: pa.Array, allowed: Sequence[str]) -> pa.Array:
    return words.filter(pc.invert(pc.is_in(folded(words), folded(pa.array(allowed, pa.string())))))


def number_like(words: pa.Array) -> pa.Array:
    """The entries that a person would take for numbers, such as 11,36 or (200)."""
    return words.filter(pc.match_substring_regex(folded(words), _NUMBER_LIKE))


def not_a_number(name: str, word: str) -> InputError:
    if len(number_like(pa.array([word]))):
        cure = 'Write plain numbers or, for a CSV file, set data.csv.decimal to "," or "." to say how it writes them.'
    else:
        cure = "Correct it or, for a feature, list it under data.special_values or the column under data.categorical."
    return InputError(f"Column '{name}' should hold numbers, but has {word[:60]!r}. {cure}")


def to_numbers(column: pa.Array, name: str, allowed_words: Sequence[str] = ()) -> NDArray[np.floating]:
    """NaN where missing, and for `allowed_words`. A float32 column stays float32; others become float64."""
    if (kind := _NATIVE.get(column.type.id)) is not None:
        return np.asarray(column.to_numpy(zero_copy_only=False), kind)
    column = plain(column)
    if is_text(column.type):
        numbers, words = parse_text(column)
        if len(words) and len(words := without(words, allowed_words)):
            raise not_a_number(name, words[0].as_py())
        return numbers
    if not is_numeric(column.type):
        raise InputError(
            f"Column '{name}' should hold numbers, but its type is {column.type}. Derive a number from it first."
        )
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # Arrow's direct cast can miss the nearest double.
    if column.type != pa.float32():
        column = column.cast(pa.float64(), safe=False)
    return np.asarray(column.to_numpy(zero_copy_only=False))
