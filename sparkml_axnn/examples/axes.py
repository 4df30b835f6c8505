"""The points that a feature is set to, and the point that each row is nearest."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import ndtri

from sparkml_axnn.features.bins import bin_edges, bins_of
from sparkml_axnn.features.encoder import Encoder, Input
from sparkml_axnn.features.numbers import parse_text
from sparkml_axnn.features.precision import LARGEST
from sparkml_axnn.whatif import UNTOUCHED, Grid, Matrix

TRIM = 0.01  # of each tail
_LEVELS = 50  # the commonest levels that get a point, unless the grid is finer
_LEVELLINGS = 100


class State(NamedTuple):
    """A point that is not an ordinary number."""

    label: str
    value: str | None  # a category's level
    columns: NDArray[np.float32]


def number_text(number: np.floating) -> str:
    return str(np.format_float_positional(number, trim="-") if 1e-5 < abs(number) < 1e15 or not number else number)


def range_labels(edges: NDArray[np.floating]) -> list[str]:
    if not len(edges):
        return ["any number"]
    ends = list(map(number_text, edges))
    return [f"under {ends[0]}", *(f"{low} to under {high}" for low, high in pairwise(ends)), f"{ends[-1]} and over"]


@dataclass(frozen=True)
class Axis:
    """Its points are the `numbers`, ascending, and then the `states`: levels, special values and missing."""

    feature: str
    columns: list[int]
    numbers: NDArray[np.float32]
    edges: NDArray[np.float32]  # between the numbers' cells
    scores: NDArray[np.float64]  # of the numbers: where their ranks lie on a normal scale
    states: list[State]

    def __len__(self) -> int:
        return len(self.numbers) + len(self.states)

    @property
    def points(self) -> Matrix:
        """(point, column)."""
        numbers = np.pad(self.numbers[:, None], ((0, 0), (0, len(self.columns) - 1)))
        return np.vstack([numbers, *(state.columns for state in self.states)])

    def cells(self, matrix: Matrix) -> NDArray[np.uint32]:
        """Each row's point: its state, or the nearest number. A level with no point gets `len(self)`."""
        own, cells = matrix.T[self.columns], np.full(len(matrix), len(self), np.uint32)
        if len(self.numbers):
            np.copyto(cells, bins_of(own[0], self.edges), where=~np.isnan(own[0]))
        for place, state in enumerate(self.states, len(self.numbers)):
            cells[_holds(own, state)] = place
        return cells

    def cell_labels(self) -> list[str]:
        """One more than there are points."""
        numbers = range_labels(self.edges) if len(self.numbers) else []
        return [*numbers, *(state.label for state in self.states), "other levels" if not numbers else "other"]

    def table(self) -> pd.DataFrame:
        """`value` is a number or a level, and null for missing and special values. `label` names every point."""
        texts = list(map(number_text, self.numbers))
        values = [*map(float, texts), *(np.nan if state.value is None else state.value for state in self.states)]
        labels = texts + [state.label for state in self.states]
        return pd.DataFrame({"feature": self.feature, "value": values, "label": labels})


def _holds(own: Matrix, state: State) -> NDArray[np.bool_]:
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
        self._levels: list[tuple[float, State]] = []  # with their weights
        is_number = np.zeros(len(matrix), np.bool_)
        if source.kind == "categorical":
            known = ~np.isnan(own[0])
            totals = np.bincount(own[0, known].astype(np.int64), weights[known], len(source.levels))
            self._levels = [
                (totals[code], State(level, level, np.array([code], np.float32)))
                for code, level in enumerate(source.levels)
            ]
            self._states = [State("missing", None, np.array([np.nan], np.float32))]
        elif source.kind == "one_hot" or source.name != feature:
            *levels, rest = _dummy_states(encoder, sources)
            self._levels, self._states = [(weights[_holds(own, state)].sum(), state) for state in levels], [rest]
        else:
            self._states = _number_states(source)
            for label, end in (("-infinite", -LARGEST), ("infinite", LARGEST)):
                if np.any(own[0] == np.float32(end)):
                    self._states.insert(0, State(label, None, np.pad(np.array([end], np.float32), (0, len(own) - 1))))
            is_number = ~np.isnan(own[0]) & ~np.any([_holds(own, state) for state in self._states], axis=0)
        self._values, place = np.unique(own[0, is_number], return_inverse=True)
        self._shares = np.bincount(place, weights[is_number]) / (weights[is_number].sum() or 1)

    def quantiles(self, shares: NDArray[np.float64]) -> NDArray[np.float32]:
        return self._values[_at(self._shares, shares)] if len(self._values) else self._values

    def _points(self, grid: int) -> NDArray[np.intp]:
        """Places among the distinct values. One that many rows share takes one point, and leaves the rest to others."""
        if len(self._values) <= grid:
            return np.arange(len(self._values))
        places = np.unique(_at(self._shares, np.linspace(TRIM, 1 - TRIM, grid)))
        if len(places) == grid:
            return places
        first, last = (places[0], places[-1]) if len(places) > 1 else (0, len(self._values) - 1)
        if last - first < grid:
            return np.arange(first, last + 1)
        shares = self._shares[first : last + 1]
        for _ in range(_LEVELLINGS):
            shares = np.minimum(shares, shares.sum() / (grid - 1))
        return np.unique(first + _at(shares, np.linspace(0, 1, grid)))

    def _edges(self, places: NDArray[np.intp], grid: int) -> NDArray[np.float32]:
        """Halfway between points, except that a value which many rows share keeps its cell to itself."""
        is_shared = self._shares[places] >= 1 / grid
        below = np.where(is_shared[1:] & ~is_shared[:-1], places[1:] - 1, places[:-1])
        above = np.where(is_shared[:-1] & ~is_shared[1:], places[:-1] + 1, places[1:])
        lower, upper = self._values[below], self._values[above]
        return np.asarray(np.maximum((lower + upper) / 2, np.nextafter(lower, upper)))

    def axis(self, grid: int) -> Axis:
        places = self._points(grid)
        return self._axis(places, self._edges(places, grid), grid)

    def bins(self, count: int) -> Axis:
        """Cells of about equal weight. Each one's point is its least number."""
        edges = bin_edges(self._values, self._shares, count)
        return self._axis(np.searchsorted(self._values, np.append(self._values[:1], edges)), edges, count)

    def _axis(self, places: NDArray[np.intp], edges: NDArray[np.float32], grid: int) -> Axis:
        scores = ndtri((np.cumsum(self._shares) - self._shares / 2)[places].clip(1e-9, 1 - 1e-9))
        commonest = np.argsort([-weight for weight, _ in self._levels], kind="stable")[: max(grid, _LEVELS)]
        states = [self._levels[place][1] for place in sorted(commonest)] + self._states
        return Axis(self._feature, self._columns, self._values[places], edges, scores, states)


def _at(weights: NDArray[np.float64], shares: NDArray[np.float64]) -> NDArray[np.intp]:
    at_most = np.cumsum(weights)
    return np.asarray(np.searchsorted(at_most, shares * at_most[-1] * (1 - 1e-12)))


def _number_states(source: Input) -> list[State]:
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
        *(State(f"special {text}", None, own) for text, own in specials.items()),
        State("missing", None, patterns[0]),
    ]


def _dummy_states(encoder: Encoder, sources: list[Input]) -> list[State]:
    """One for each dummy, and a last for the rows that have none."""
    size = sum(len(source.columns) for source in sources)
    patterns = np.where(np.eye(size + 1, size), 1, np.nan if encoder.missing_value == 0 else 0).astype(np.float32)
    names = sources[0].levels if sources[0].kind == "one_hot" else [source.name for source in sources]
    rest = names[size] if len(names) == size + 1 and "nan" in names else "other"
    return [
        State("missing", None, own) if name == "nan" else State(name, name, own)
        for name, own in zip([*names[:size], rest], patterns, strict=True)
    ]


def grid_of(axes: Sequence[Axis], n_columns: int, pairs: Sequence[tuple[int, int]] = ()) -> Grid:
    sizes, player_of = np.array(list(map(len, axes))), np.full(n_columns, UNTOUCHED, np.int32)
    points = np.zeros((sizes.max(), n_columns), np.float32)
    for player, axis in enumerate(axes):
        player_of[axis.columns], points[: len(axis), axis.columns] = player, axis.points
    return Grid.of(player_of, points, sizes, np.array(pairs, np.int64).reshape(-1, 2))
