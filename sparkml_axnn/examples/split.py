"""Assign each row to train, validation or test."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sparkml_axnn.config import Config
from sparkml_axnn.config.sections import Split
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError
from sparkml_axnn.features.hashing import hash_keys, hash_values, mix, uniform
from sparkml_axnn.features.matching import find, to_text
from sparkml_axnn.features.numbers import to_numbers
from sparkml_axnn.features.roles import is_unnamed

PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)


@dataclass(frozen=True)
class Splitter:
    split: Split
    keys: list[str]  # hashed where a row has them
    values: list[str]  # hashed where it has not

    @classmethod
    def of(cls, config: Config, rows: Rows, features: Sequence[str]) -> "Splitter":
        split, ids = config.split, config.data.id
        if not split.hashes:
            return cls(split, [], [])
        if len(ids) > 1 and not split.by:
            raise InputError(
                "data.id has several columns, so name the one that identifies a loan, as in `split: "
                f"{{by: {ids[0]}}}`. "
                "Otherwise one loan's rows would land on both sides of the split."
            )
        if keys := split.by or ids:
            return cls(split, keys, list(features))
        hashable = [
            field.name
            for field in rows.schema
            if not (pa.types.is_nested(field.type) or pa.types.is_binary(field.type))
        ]
        return cls(split, [], [name for name in hashable if not is_unnamed(name)])

    @property
    def columns(self) -> list[str]:
        return [*self.keys, *self.values, *filter(None, [self.split.column, self.split.time])]

    def hashed_columns(self) -> dict[str, list[str]]:
        """Saved with a model, so that the same split is found again in data with other columns."""
        return {"keys": self.keys, "values": self.values}

    def parts(self, batch: pa.RecordBatch) -> NDArray[np.int8]:
        split = self.split
        if split.column:
            return _named_parts(batch[split.column], split.column)
        parts = np.full(len(batch), TRAIN, np.int8)
        if split.hashes:
            draw, test = self.draws(batch), 0 if split.time else split.test
            parts[draw < test + split.validation] = VALIDATION
            parts[draw < test] = TEST
        if split.time:
            times = _times(batch[split.time], split.time, as_dates=isinstance(split.boundaries[0], date))
            later = [
                part
                for part, start in ((VALIDATION, split.validation_from), (TEST, split.test_from))
                if start is not None
            ]
            for part, start in zip(later, split.boundaries, strict=True):
                parts[times >= (start.toordinal() if isinstance(start, date) else start)] = part
        return parts

    def draws(self, batch: pa.RecordBatch) -> NDArray[np.float64]:
        hashes, keyless = hash_keys(batch, self.keys)
        if keyless.any():
            hashes[keyless] = hash_values(batch.filter(keyless), self.values)
        return uniform(mix(hashes, self.split.seed))


def _named_parts(column: pa.Array, name: str) -> NDArray[np.int8]:
    parts = find(column, name, PARTS)
    if np.any(parts < 0):
        raise InputError(
            f"split.column '{name}' must hold train, validation or test, "
            f"but has {column[int(np.argmin(parts))].as_py()!r}."
        )
    return parts.astype(np.int8)


def _times(column: pa.Array, name: str, *, as_dates: bool) -> NDArray[np.floating]:
    """Numbers as they are; dates as day numbers, in the column's own time zone."""
    if not as_dates:
        times = to_numbers(column, name)
    else:
        days = pc.utf8_slice_codeunits(to_text(column), 0, 10).dictionary_encode()
        dates = pd.to_datetime(days.dictionary.to_pandas(), format="ISO8601", errors="coerce")
        if dates.isna().any():
            raise InputError(
                f"split.time '{name}' must hold dates written like 2017-01-31, "
                f"but has {days.dictionary[int(dates.isna().argmax())].as_py()!r}."
            )
        times = (
            pa.array([day.toordinal() for day in dates], pa.float64()).take(days.indices).to_numpy(zero_copy_only=False)
        )
    if np.isnan(times).any():
        raise InputError(
            f"split.time '{name}' is missing in some rows. Leave them out with data.where, or fill them in."
        )
    return times
