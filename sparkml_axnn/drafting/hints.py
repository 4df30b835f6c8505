"""What a column's name and values suggest about its role."""

import re

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.features.roles import name_words

_AFTER_THE_OUTCOME = re.compile(
    r"recover|charge ?d? ?off|writ(e|ten) ?off|\b(last|total) (pymnt|payment|rec)\b|settlement|\bout "
    r"prncp|\bloan status"
)
_CODE_NAME = re.compile(r"\b(type|code|cd|zip|postcode|category|branch)$")
_FEWEST_VALUES, _MOST_NEGATIVE_CODES = 20, 4


def is_named_like_an_outcome(name: str) -> bool:
    return bool(_AFTER_THE_OUTCOME.search(name_words(name)))


def is_named_like_a_code(name: str) -> bool:
    return bool(_CODE_NAME.search(name_words(name)))


def special_numbers(sample: NDArray[np.float32]) -> list[int]:
    """A few negative values of a measure that is otherwise never negative, and far values such as 9999 or 9998."""
    values, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    is_repeated_whole, found = (values % 1 == 0) & (counts > 2), []
    negative = values < 0
    if (
        np.sum(~negative) >= _FEWEST_VALUES
        and negative.sum() <= _MOST_NEGATIVE_CODES
        and is_repeated_whole[negative].all()
    ):
        found += values[negative].tolist()
    looks_like_a_code = (
        np.array([bool(re.fullmatch(r"-?((\d)\2\2+|99+\d)", f"{value:.0f}")) for value in values], np.bool_)
        & is_repeated_whole
    )
    reach = np.abs(values[~looks_like_a_code]).max(initial=0)
    found += values[looks_like_a_code & (np.abs(values) > 1.5 * reach) & (reach > 0)].tolist()
    return sorted(set(map(int, found)))
