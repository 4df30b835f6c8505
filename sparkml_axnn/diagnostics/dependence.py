"""Partial dependence: the weighted mean output over all rows, with one or two features set to each grid point."""

import logging
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparkml_axnn.diagnostics.correlation import pair_correlations, too_correlated_with
from sparkml_axnn.diagnostics.portfolio import Portfolio
from sparkml_axnn.diagnostics.response import Response, players, recorded
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.axes import Axis, grid_of
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.jit import kernel
from sparkml_axnn.whatif import Dependence, Grid

log = logging.getLogger(__name__)

MAX_CELLS = 25_000_000
_MANY_PREDICTIONS = 2e9
Pairs = Sequence[Sequence[str]]


class Surfaces(NamedTuple):
    """Means over the rows, and the share of their weight that lies in each cell."""

    axes: list[Axis]
    grid: Grid
    means: Dependence
    shares: NDArray[np.float64]  # (feature, point)
    pair_shares: NDArray[np.float64]  # laid out as the doubles are

    def curve(self, place: int) -> NDArray[np.float64]:
        return self.means.singles[place, : len(self.axes[place])]


def measure(
    portfolio: Portfolio, response: Response, features: list[str], size: int, pairs: Sequence[tuple[int, int]] = ()
) -> Surfaces:
    axes = portfolio.axes(features, size)
    grid = grid_of(axes, len(portfolio.bundle.encoder.column_names), pairs)
    if grid.start[-1] > MAX_CELLS:
        raise InputError(
            f"Those pairs have {grid.start[-1]:,} grid cells, and the limit is {MAX_CELLS:,}. "
            "Name fewer features, or lower `grid`."
        )
    work = portfolio.n_rows * float(grid.sizes.sum() + grid.start[-1])
    if not response.depends_fast and work > _MANY_PREDICTIONS:
        log.warning("On this scale, the model needs %.1g predictions. `features` or `sample` would cut that.", work)
    weight, *sums = portfolio.fold(partial(_measure, response, axes, grid))
    total, singles, doubles, shares, pair_shares = (own / weight for own in sums)
    return Surfaces(axes, grid, Dependence(total, singles, doubles), shares, pair_shares)


def _measure(response: Response, axes: list[Axis], grid: Grid, examples: Examples) -> tuple[NDArray[Any], ...]:
    by_column, weights = np.asfortranarray(examples.matrix), np.array(examples.weight)
    cells = np.array([axis.cells(by_column) for axis in axes])
    shares = np.array([np.bincount(own, weights, len(grid.points) + 1) for own in cells])
    sums = response.dependence(examples.matrix, weights, grid)
    return weights.sum(keepdims=True), *sums, shares, _pair_weights(cells, weights, grid)


@kernel
def _pair_weights(cells: NDArray[np.uint32], weights: NDArray[np.float64], grid: Grid) -> NDArray[np.float64]:
    tables = np.zeros(grid.start[-1])
    for pair in range(len(grid.pairs)):
        first, second = grid.pairs[pair]
        height, width, table = np.uint32(grid.sizes[first]), np.uint32(grid.sizes[second]), tables[grid.start[pair] :]
        for row in range(len(weights)):
            if cells[first, row] < height and cells[second, row] < width:
                table[cells[first, row] * width + cells[second, row]] += weights[row]
    return tables


def curves_table(
    portfolio: Portfolio, axes: list[Axis], shares: NDArray[np.float64], **curves: Iterable[NDArray[np.float64]]
) -> pd.DataFrame:
    """A line for each point that some row holds. The features' deciles go in `attrs`, for plots."""
    table = pd.concat([axis.table() for axis in axes], ignore_index=True)
    for name, values in (curves | {"share": list(shares)}).items():
        table[name] = np.concatenate([own[: len(axis)] for own, axis in zip(values, axes, strict=True)])
    deciles = {axis.feature: portfolio.spread(axis.feature).quantiles(np.arange(1, 10) / 10).tolist() for axis in axes}
    table.attrs["deciles"] = deciles
    return table[table["share"] > 0]


def surface_table(first: pd.DataFrame, second: pd.DataFrame, **surfaces: NDArray[np.float64]) -> pd.DataFrame:
    """A line for each pair of points, from two axes' tables or parts of them."""
    table, cells = first.merge(second, how="cross", suffixes=("_1", "_2")), np.ix_(first.index, second.index)
    return table.assign(**{name: values[cells].ravel() for name, values in surfaces.items()})


def partial_dependence(
    portfolio: Portfolio, response: Response, features: Sequence[str] | None, grid: int
) -> pd.DataFrame:
    found = measure(portfolio, response, players(portfolio.bundle, "feature", features)[0], grid)
    table = curves_table(
        portfolio, found.axes, found.shares, partial_dependence=found.means.total + found.means.singles
    )
    table = table.assign(correlated_with=table["feature"].map(too_correlated_with(portfolio)))
    return recorded(table, response.unit, portfolio.n_rows, response.dependence_method)


def partial_dependence_2d(portfolio: Portfolio, response: Response, pairs: Pairs | None, grid: int) -> pd.DataFrame:
    asked = list(combinations(portfolio.bundle.encoder.features, 2)) if pairs is None else pairs
    named = [players(portfolio.bundle, "feature", pair)[0] for pair in asked]
    if not named or any(len(pair) != 2 for pair in named):
        raise InputError("`pairs` must be a list of pairs of different features, such as [('fico', 'ltv')].")
    features = list(dict.fromkeys(name for pair in named for name in pair))
    places = [(features.index(first), features.index(second)) for first, second in named]
    ordered = {pair: index for index, pair in enumerate(dict.fromkeys((min(pair), max(pair)) for pair in places))}
    found, tables = measure(portfolio, response, features, grid, list(ordered)), []
    points = [axis.table()[own[: len(axis)] > 0] for axis, own in zip(found.axes, found.shares, strict=True)]
    for first, second in places:
        pair = ordered[min(first, second), max(first, second)]
        joint, shares = (found.grid.table(own, pair) for own in (found.means.doubles, found.pair_shares))
        joint, shares = (joint, shares) if first < second else (joint.T, shares.T)
        surface = found.means.total + found.curve(first)[:, None] + found.curve(second) + joint
        tables.append(surface_table(points[first], points[second], partial_dependence=surface, share=shares))
    table = pd.concat(tables)
    table["correlation"] = pair_correlations(portfolio, table)
    return recorded(table, response.unit, portfolio.n_rows, response.dependence_method)
