"""Row hashes that are the same in Spark and pandas, for any column type and partitioning."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.util import hash_array

from sparkml_axnn.features.matching import to_text
from sparkml_axnn.features.names import folded_name
from sparkml_axnn.features.numbers import is_numeric, parse_text, to_numbers

Hashes = NDArray[np.uint64]


def mix(hashes: Hashes, salt: Hashes | int) -> Hashes:
    return np.asarray(hash_array(hash_array(hashes) + np.asarray(salt, np.uint64) + np.uint64(1)))


def uniform(hashes: Hashes) -> NDArray[np.float64]:
    """In (0, 1)."""
    return ((hashes >> np.uint64(12)) + 0.5) / 2.0**52


def _hash_text(text: pa.Array) -> Hashes:
    return np.asarray(hash_array(text.fill_null("").to_numpy(zero_copy_only=False), categorize=False))


def _comparable(column: pa.Array) -> pa.Array:
    """A timestamp's text would depend on its unit and its zone's name, which differ between Spark and pandas."""
    if not pa.types.is_timestamp(column.type):
        return column
    return column.cast(pa.timestamp("us", column.type.tz and "UTC"), safe=False)


def _bits(numbers: NDArray[np.floating]) -> Hashes:
    with np.errstate(over="ignore"):
        single = numbers.astype(np.float32) + np.float32(0)  # -0 becomes 0
    return np.where(np.isnan(single), np.uint32(0xFFFFFFFF), single.view(np.uint32)).astype(np.uint64)


def hash_keys(batch: pa.RecordBatch, names: Sequence[str]) -> tuple[Hashes, NDArray[np.bool_]]:
    """Hash ids by their digits, never through a float. Also says which rows have no id at all."""
    hashes, absent = np.zeros(len(batch), np.uint64), np.ones(len(batch), np.bool_)
    for name in names:
        text = to_text(_comparable(batch[name]))
        if pc.any(pc.or_(pc.starts_with(text, "0"), pc.match_substring(text, "."))).as_py():  # The pattern is slow.
            text = pc.replace_substring_regex(text, r"^0*(\d+?)(\.0+)?$", r"\1")
        hashes = mix(hashes, _hash_text(text))
        absent &= text.is_null().to_numpy(zero_copy_only=False)
    return hashes, absent


def hash_values(batch: pa.RecordBatch, names: Sequence[str]) -> Hashes:
    """Hash rows by their values, in any column order, and whether numbers arrive typed or as text."""
    hashes = np.zeros(len(batch), np.uint64)
    for name in sorted(names, key=folded_name):
        column = _comparable(batch[name])
        if is_numeric(column.type):
            hashes = mix(hashes, _bits(to_numbers(column, name)))
            continue
        text = to_text(column)
        numbers, words = parse_text(text)
        bits = _bits(numbers)
        if len(words):
            distinct = pc.unique(words)
            place = pc.index_in(text, distinct).fill_null(-1).to_numpy()
            bits = np.where(place < 0, bits, _hash_text(distinct)[place])
        hashes = mix(hashes, bits)
    return hashes


def hash_matrix(matrix: NDArray[np.float32]) -> Hashes:
    """Hash encoded rows."""
    hashes = np.zeros(len(matrix), np.uint64)
    for column in matrix.T:
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
        hashes += column.view(np.uint32)
    return mix(hashes, 0)
