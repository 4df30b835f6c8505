"""Assign each row to train, validation or test."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.config import Config
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError
from sparkml_axnn.features.dates import day_number, to_days
from sparkml_axnn.features.hashing import hash_keys, hash_values, mix, uniform
from sparkml_axnn.features.matching import find
from sparkml_axnn.features.numbers import to_numbers
from sparkml_axnn.features.roles import is_unnamed

PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)


@dataclass(frozen=True)
class Splitter:
    config: Config
    keys: list[str]  # hashed where a row has them
    values: list[str]  # hashed where it has not

    @classmethod
    def of(cls, config: Config, rows: Rows, features: Sequence[str]) -> "Splitter":
        split, ids = config.split, config.data.id
        if not split.hashes:
            return cls(config, [], [])
        if len(ids) > 1 and not split.by:
            raise InputError(
                "data.id has several columns, so name the one that identifies a loan, as in `split: "
                f"{{by: {ids[0]}}}`. "
                "Otherwise one loan's rows would land on both sides of the split."
            )
        if keys := split.by or ids:
            return cls(config, keys, list(features))
        hashable = [
            field.name
            for field in rows.schema
            if not (pa.types.is_nested(field.type) or pa.types.is_binary(field.type))
        ]
        return cls(config, [], [name for name in hashable if not is_unnamed(name)])

    @property
    def columns(self) -> list[str]:
        return [*self.keys, *self.values, *filter(None, [self.config.split.column, self.config.split.time])]

    def hashed_columns(self) -> dict[str, list[str]]:
        """Saved with a model, so that the same split is found again in data with other columns."""
        return {"keys": self.keys, "values": self.values}

    def parts(self, batch: pa.RecordBatch) -> NDArray[np.int8]:
        split = self.config.split
        if split.column:
            return _named_parts(batch[split.column], split.column)
        parts = np.full(len(batch), TRAIN, np.int8)
        if split.hashes:
            draw, test = self.draws(batch), 0 if split.time else split.test
            parts[draw < test + split.validation] = VALIDATION
            parts[draw < test] = TEST
        if split.time:
            times = _times(
                batch[split.time],
                split.time,
                self.config.data.date_format,
                as_dates=isinstance(split.boundaries[0], date),
            )
            later = [
                part
                for part, start in ((VALIDATION, split.validation_from), (TEST, split.test_from))
                if start is not None
            ]
            for part, start in zip(later, split.boundaries, strict=True):
                parts[times >= (day_number(start) if isinstance(start, date) else start)] = part
        return parts

    def draws(self, batch: pa.RecordBatch) -> NDArray[np.float64]:
        hashes, keyless = hash_keys(batch, self.keys)
        if keyless.any():
            hashes[keyless] = hash_values(batch.filter(keyless), self.values)
        return uniform(mix(hashes, self.config.split.seed))


def saved_splitter(bundle: Bundle) -> Splitter | None:
    """None for an import whose split is unknown."""
    hashed = bundle.history["split"]
    return Splitter(bundle.config, **hashed) if hashed else None


def _named_parts(column: pa.Array, name: str) -> NDArray[np.int8]:
    parts = find(column, name, PARTS)
    if np.any(parts < 0):
        raise InputError(
            f"split.column '{name}' must hold train, validation or test, "
            f"but has {column[int(np.argmin(parts))].as_py()!r}."
        )
    return parts.astype(np.int8)


def _times(column: pa.Array, name: str, date_format: str | None, *, as_dates: bool) -> NDArray[np.floating]:
    times = to_days(column, name, date_format) if as_dates else to_numbers(column, name)
    if np.isnan(times).any():
        raise InputError(
            f"split.time '{name}' is missing in some rows. Leave them out with data.where, or fill them in."
        )
    return times
