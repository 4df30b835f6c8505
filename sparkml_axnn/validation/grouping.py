"""Sort loans into groups by a column that no model reads: a protected attribute, or a period."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.summaries import Keyed
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.axes import number_text, range_labels
from sparkml_axnn.examples.histogram import MarginHistogram
from sparkml_axnn.features.dates import to_days, without_times
from sparkml_axnn.features.matching import find, is_missing_word, merged_spellings
from sparkml_axnn.features.numbers import is_numeric, is_text, parse_text, to_numbers
from sparkml_axnn.features.profile import MAX_LEVELS, Profile, WholeNumbers, profile
from sparkml_axnn.features.roles import is_age

_AGE_EDGES, _OLDEST = (25, 35, 45, 55, 62), 120  # Regulation B treats 62 and over as elderly.
_FEW_NUMBERS, _MOST_GROUPS, _MOST_PERIODS = 12, 100, 36


@dataclass(frozen=True)
class Grouping:
    """Its groups are the ranges between `edges`, if it has any, then the `levels`, then missing."""

    column: str
    range_names: list[str] = field(default_factory=list)
    edges: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    levels: list[str] = field(default_factory=list)
    is_dates: bool = False
    date_format: str | None = None

    @property
    def labels(self) -> list[str]:
        return [*self.range_names, *self.levels, "missing"]

    def cells(self, batch: pa.RecordBatch) -> NDArray[np.int64]:
        column, cells = batch[self.column], np.full(len(batch), len(self.labels) - 1)
        if self.levels:
            places = find(_readable(column), self.column, self.levels)
            cells[places >= 0] = len(self.range_names) + places[places >= 0]
        if self.range_names:
            values = to_days(column, self.column, self.date_format) if self.is_dates else _numbers(column)
            cells[~np.isnan(values)] = np.searchsorted(self.edges, values[~np.isnan(values)], "right")
        return cells


def _readable(column: pa.Array) -> pa.Array:
    return column if is_numeric(column.type) or is_text(column.type) else without_times(column)


def _numbers(column: pa.Array) -> NDArray[np.floating]:
    return to_numbers(column, "") if is_numeric(column.type) else parse_text(_readable(column))[0]


def _seen(names: Sequence[str], period: str | None, batch: pa.RecordBatch) -> Keyed:
    found = Keyed()
    for name in names:
        column = without_times(batch[name]) if name == period and is_text(batch[name].type) else _readable(batch[name])
        found["levels", name] = profile(column, name, [], categorical=True)
        numbers = _numbers(column).astype(np.float64)
        if len(numbers := numbers[np.isfinite(numbers)]):
            found["numbers", name] = MarginHistogram.of(
                numbers, np.zeros(len(numbers), np.bool_), np.ones(len(numbers))
            )
    return found


def find_groups(
    rows: Rows, protected: Sequence[str], period: str | None, date_format: str | None
) -> tuple[dict[str, Grouping | None], Grouping | None]:
    """A protected column with too many values gets None."""
    names = list(dict.fromkeys([*protected, *filter(None, [period])]))
    if not names:
        return {}, None
    chosen = rows.select(names)
    if nested := [
        field.name for field in chosen.schema if pa.types.is_nested(field.type) or pa.types.is_binary(field.type)
    ]:
        raise InputError(f"Column '{nested[0]}' cannot group loans: it holds neither text, numbers nor dates.")
    seen = chosen.fold(partial(_seen, names, period)) or Keyed()
    groups = {name: _protected(name, seen["levels", name], seen.get(("numbers", name))) for name in protected}
    return groups, _periods(
        period, seen["levels", period], seen.get(("numbers", period)), date_format
    ) if period else None


def _levels(seen: Profile) -> list[str] | None:
    return (
        None
        if seen.levels is None
        else [own for own in merged_spellings(seen.levels.to_pylist()) if not is_missing_word(own)]
    )


def _words(levels: list[str]) -> list[str]:
    return list(parse_text(pa.array(levels, pa.string()))[1].to_pylist())


def _quantile_edges(numbers: MarginHistogram, count: int) -> NDArray[np.float64]:
    at_most = np.cumsum(numbers.weights[:, 0])
    places = np.searchsorted(at_most, np.arange(1, count) / count * at_most[-1]) + 1
    return np.asarray(np.unique(numbers.low[np.minimum(places, len(at_most) - 1)]))


def _protected(name: str, seen: Profile, numbers: MarginHistogram | None) -> Grouping | None:
    levels = _levels(seen)
    are_codes = (
        numbers is not None and not is_age(name) and len(numbers.low) <= _MOST_GROUPS and not np.any(numbers.low % 1)
    )
    if numbers is None or are_codes or len(numbers.low) <= _FEW_NUMBERS:
        return None if levels is None or len(levels) > _MOST_GROUPS else Grouping(name, levels=levels)
    if is_age(name):  # Codes such as 9999 are no age.
        edges = np.array(_AGE_EDGES + (_OLDEST,) * bool(numbers.high[-1] >= _OLDEST), np.float64)
    else:
        edges = _quantile_edges(numbers, 5)
    return Grouping(name, range_labels(edges), edges, _words(levels or [])[:_MOST_GROUPS])


def _periods(name: str, seen: Profile, numbers: MarginHistogram | None, date_format: str | None) -> Grouping:
    levels = _levels(seen)
    if numbers is not None and not date_format and not _words(levels or []):
        if len(numbers.low) <= _MOST_PERIODS:
            return Grouping(name, list(map(number_text, numbers.low)), numbers.low[1:])
        if not WholeNumbers.of(numbers.low).are_dates:
            edges = _quantile_edges(numbers, _MOST_PERIODS // 2)
            return Grouping(name, range_labels(edges), edges)
    if not levels:
        raise InputError(f"The period column '{name}' must hold numbers, or from 1 to {MAX_LEVELS:,} different dates.")
    months = (
        to_days(pa.array(levels), name, date_format).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    )
    # Only periods that hold a date count, so a stray 9999-12-31 adds just one.
    span = next((span for span in (1, 3) if len(np.unique(months // span)) <= _MOST_PERIODS), 12)
    starts = (np.unique(months // span) * span).astype("datetime64[M]")
    names = [
        {1: f"{day:%Y-%m}", 3: f"{day.year} Q{day.month // 3 + 1}", 12: str(day.year)}[span] for day in starts.tolist()
    ]
    edges = starts[1:].astype("datetime64[D]").astype(np.float64)
    return Grouping(name, names, edges, is_dates=True, date_format=date_format)
