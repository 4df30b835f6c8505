"""The points that a feature is set to, and the point that each row is nearest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.features.bins import bins_of
from sparkml_axnn.features.encoder import Encoder, Input
from sparkml_axnn.features.numbers import parse_text
from sparkml_axnn.features.precision import LARGEST
from sparkml_axnn.whatif import UNTOUCHED, Grid, Matrix

TRIM = 0.01  # of each tail
_LEVELS = 50  # the commonest levels that get a point, unless the grid is finer


class _State(NamedTuple):
    """A point that is not an ordinary number."""

    label: str
    value: str | None  # a category's level
    columns: NDArray[np.float32]


def number_text(number: np.float32) -> str:
    return str(np.format_float_positional(number, trim="-") if 1e-5 < abs(number) < 1e15 or not number else number)


@dataclass(frozen=True)
class Axis:
    """Its points are the `numbers`, ascending, and then the `states`: levels, special values and missing."""

    feature: str
    columns: list[int]
    numbers: NDArray[np.float32]
    states: list[_State]

    def __len__(self) -> int:
        return len(self.numbers) + len(self.states)

    @property
    def points(self) -> Matrix:
        """(point, column)."""
        numbers = np.pad(self.numbers[:, None], ((0, 0), (0, len(self.columns) - 1)))
        return np.vstack([numbers, *(state.columns for state in self.states)])

    @property
    def edges(self) -> NDArray[np.float32]:
        """Between the numbers' cells."""
        lower, upper = self.numbers[:-1], self.numbers[1:]
        return np.asarray(np.maximum((lower + upper) / 2, np.nextafter(lower, upper)))

    def cells(self, matrix: Matrix) -> NDArray[np.uint32]:
        """Each row's point: its state, or the nearest number. A level with no point gets `len(self)`."""
        own, cells = matrix.T[self.columns], np.full(len(matrix), len(self), np.uint32)
        if len(self.numbers):
            np.copyto(cells, bins_of(own[0], self.edges), where=~np.isnan(own[0]))
        for place, state in enumerate(self.states, len(self.numbers)):
            cells[_holds(own, state)] = place
        return cells

    def table(self) -> pd.DataFrame:
        """`value` is a number or a level, and null for missing and special values. `label` names every point."""
        texts = list(map(number_text, self.numbers))
        values = [*map(float, texts), *(np.nan if state.value is None else state.value for state in self.states)]
        labels = texts + [state.label for state in self.states]
        return pd.DataFrame({"feature": self.feature, "value": values, "label": labels})


def _holds(own: Matrix, state: _State) -> NDArray[np.bool_]:
    matches = [
        np.isnan(row) if np.isnan(value) else row == value for row, value in zip(own, state.columns, strict=True)
    ]
    return np.asarray(np.logical_and.reduce(matches))


class Spread:
    """How one feature's values lie in a sample."""

    def __init__(self, encoder: Encoder, feature: str, matrix: Matrix, weights: NDArray[np.float64]) -> None:
        sources = [source for source in encoder.inputs if source.feature == feature]
        self._feature, self._columns = feature, [column for source in sources for column in source.columns]
        source, own = sources[0], matrix.T[self._columns]
        self._levels: list[tuple[float, _State]] = []  # with their weights
        is_number = np.zeros(len(matrix), np.bool_)
        if source.kind == "categorical":
            known = ~np.isnan(own[0])
            totals = np.bincount(own[0, known].astype(np.int64), weights[known], len(source.levels))
            self._levels = [
                (totals[code], _State(level, level, np.array([code], np.float32)))
                for code, level in enumerate(source.levels)
            ]
            self._states = [_State("missing", None, np.array([np.nan], np.float32))]
        elif source.kind == "one_hot" or source.name != feature:
            *levels, rest = _dummy_states(encoder, sources)
            self._levels, self._states = [(weights[_holds(own, state)].sum(), state) for state in levels], [rest]
        else:
            self._states = _number_states(source)
            is_number = (np.abs(own[0]) < LARGEST / 2) & ~np.any([_holds(own, state) for state in self._states], axis=0)
        order = np.argsort(own[0, is_number])
        self._sorted, self._at_most = own[0, is_number][order], np.cumsum(weights[is_number][order])

    def quantiles(self, shares: NDArray[np.float64]) -> NDArray[np.float32]:
        if not len(self._sorted):
            return np.empty(0, np.float32)
        return np.asarray(self._sorted[np.searchsorted(self._at_most, shares * self._at_most[-1] * (1 - 1e-12))])

    def axis(self, grid: int) -> Axis:
        numbers = self._sorted[np.diff(self._sorted, prepend=-np.inf) > 0]
        if len(numbers) > grid:
            distinct, numbers = numbers, np.unique(self.quantiles(np.linspace(TRIM, 1 - TRIM, grid)))
            if len(numbers) == 1:  # Nearly all rows share it, so the others' median joins it.
                numbers = np.union1d(numbers, np.setdiff1d(distinct, numbers)[(len(distinct) - 1) // 2])
        commonest = np.argsort([-weight for weight, _ in self._levels], kind="stable")[: max(grid, _LEVELS)]
        return Axis(
            self._feature,
            self._columns,
            numbers,
            [self._levels[place][1] for place in sorted(commonest)] + self._states,
        )


def _number_states(source: Input) -> list[_State]:
    """A trained model has a flag for each special value. An imported one reads it as the number that it is."""
    patterns = np.eye(len(source.columns), dtype=np.float32)
    patterns[:, 0] = np.nan
    specials = dict(zip(source.flags or [], patterns[1:], strict=True))
    if source.flags is None:
        numbers = parse_text(pa.array(source.specials, pa.string()))[0].astype(np.float32)
        specials = {
            text: np.array([number]) for text, number in zip(source.specials, numbers, strict=True) if number == number
        }
    return [
        *(_State(f"special {text}", None, own) for text, own in specials.items()),
        _State("missing", None, patterns[0]),
    ]


def _dummy_states(encoder: Encoder, sources: list[Input]) -> list[_State]:
    """One for each dummy, and a last for the rows that have none."""
    size = sum(len(source.columns) for source in sources)
    patterns = np.where(np.eye(size + 1, size), 1, np.nan if encoder.missing_value == 0 else 0).astype(np.float32)
    names = sources[0].levels if sources[0].kind == "one_hot" else [source.name for source in sources]
    rest = names[size] if len(names) == size + 1 and "nan" in names else "other"
    return [
        _State("missing", None, own) if name == "nan" else _State(name, name, own)
        for name, own in zip([*names[:size], rest], patterns, strict=True)
    ]


def grid_of(axes: Sequence[Axis], n_columns: int, pairs: Sequence[tuple[int, int]] = ()) -> Grid:
    sizes, player_of = np.array(list(map(len, axes))), np.full(n_columns, UNTOUCHED, np.int32)
    points = np.zeros((sizes.max(), n_columns), np.float32)
    for player, axis in enumerate(axes):
        player_of[axis.columns], points[: len(axis), axis.columns] = player, axis.points
    return Grid.of(player_of, points, sizes, np.array(pairs, np.int64).reshape(-1, 2))
