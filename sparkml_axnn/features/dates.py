"""Read a column as dates, in the usual spellings."""

import re
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sparkml_axnn.errors import InputError
from sparkml_axnn.features.matching import is_missing_word, to_text

_TIME_OF_DAY = r"[ T:]\d\d?:\d\d.*$"
_NAMED_MONTH = [
    spelling.replace("M", month)
    for month in ("%b", "%B")
    for spelling in ("%d M %Y", "M %d %Y", "M %Y", "%d M %y", "M %y")
]
_FORMATS = ("%Y %m %d", "%Y %m", "%m %Y", "%d%b%Y", "%d%b%y", "%b%Y", *_NAMED_MONTH)
_DAY_FIRST, _OTHER_ORDERS = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y", "%y %m %d")


def _parsed(text: str, formats: tuple[str, ...]) -> set[date]:
    found = set()
    for spelling in formats:
        with suppress(ValueError):
            found.add(datetime.strptime(text, spelling).date())
    return {day for day in found if day.year >= 1900}


@lru_cache(maxsize=1 << 16)
def readings(text: str, date_format: str | None = None) -> frozenset[date]:
    """Every date that the text could be: two for 01/02/2024, and none for a word."""
    if date_format:
        spelling = re.sub(r"[ T:]%[HI].*", "", date_format)
        # A number drops its first 0.
        padded = text.zfill(len(f"{date(2000, 10, 10):{spelling}}")) if text.isdecimal() else text
        if found := _parsed(padded, (spelling,)):
            return frozenset(found)
    if re.fullmatch(r"\d{4}\.1", text):  # As a number, 2017.10 is written so too.
        return frozenset()
    spaced = re.sub(r"^(\d{4})(\d\d)(\d\d)?$", r"\1 \2 \3", re.sub(r"(?i)sept\b", "sep", text))
    spaced = re.sub(r"(?i)^(\d{4})[- ]?q([1-4])$", lambda found: f"{found[1]} {3 * int(found[2]) - 2}", spaced)
    words = " ".join(re.split(r"[-/., ]+", spaced.strip()))
    doubtful = () if date_format else _DAY_FIRST if "." in text else _DAY_FIRST + _OTHER_ORDERS
    return frozenset(_parsed(words, _FORMATS) or _parsed(words, doubtful))


def without_times(column: pa.Array) -> pa.Array:
    """As text. A timestamp's day is that of the column's own time zone."""
    return pc.replace_substring_regex(to_text(column), _TIME_OF_DAY, "")


def to_days(column: pa.Array, name: str, date_format: str | None) -> NDArray[np.float64]:
    """Days since 1970, and NaN where missing."""
    texts = without_times(column).dictionary_encode()
    days = [_day(text, name, date_format) for text in texts.dictionary.to_pylist()]
    return np.asarray(pa.array(days, pa.float64()).take(texts.indices).to_numpy(zero_copy_only=False))


def day_number(day: date) -> int:
    return (day - date(1970, 1, 1)).days


def _day(text: str, name: str, date_format: str | None) -> int | None:
    if is_missing_word(text):
        return None
    if len(found := readings(text, date_format)) == 1:
        return day_number(*found)
    if found:
        raise InputError(
            f"Column '{name}' has the date {text!r}, which could have its day or its month first. "
            'Set data.date_format to "%d/%m/%Y" or "%m/%d/%Y", with the separators that the column uses.'
        )
    raise InputError(
        f"Column '{name}' should hold dates, but has {text[:60]!r}. "
        "Write them like 2017-01-31, or give their spelling as data.date_format."
    )
