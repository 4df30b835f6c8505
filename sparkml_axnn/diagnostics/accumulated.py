"""Accumulated effects, which move each row only a little, and so stay near real loans.

ALE (Apley and Zhu, 2020) moves a row between the two grid points around its value, averages the change within each
interval, and adds the intervals up. A level, special or missing value is compared with the feature's middle point,
or its commonest level, over the rows that hold it.

ATDEV (Liu et al., 2018) lets the other numbers move too. To each of j's intervals it adds, for every other k, the mean
slope of the output in k times the change in E[x_k | x_j]. The slopes are ALE's own, so a tree has them too.
That holds only for small shifts, so k's own ALE curve, from a sample, is a *guide*: the change in its conditional mean
is carried exactly, and just the slopes' departures from it go by the formula, with x_k on a normal scale.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csc_array

from sparkml_axnn.diagnostics.dependence import curves_table
from sparkml_axnn.diagnostics.portfolio import Portfolio
from sparkml_axnn.diagnostics.response import Response, players, recorded
from sparkml_axnn.examples.axes import Axis, grid_of
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.features.bins import bins_of
from sparkml_axnn.whatif import Matrix

Array = NDArray[Any]


def accumulated_effects(
    portfolio: Portfolio, response: Response, features: Sequence[str] | None, grid: int, *, with_atdev: bool
) -> pd.DataFrame:
    """Both are centred to a weighted mean of zero. ATDEV is null for a point that is not a number."""
    names, _ = players(portfolio.bundle, "feature", features)
    others = [name for name in portfolio.bundle.encoder.features if with_atdev and name not in names]
    axes, sample = portfolio.axes(names + others, grid), portfolio.sample
    bases = [_base(axis, np.bincount(axis.cells(sample.matrix), sample.weight, len(axis))) for axis in axes]
    guides = None
    if with_atdev:
        _, link_mass, changes = _measure(response, axes, bases, 0, None, sample)
        guides = np.cumsum(changes / np.where(link_mass, link_mass, 1), axis=1)
    mass, link_mass, changes, *joint = portfolio.fold(partial(_measure, response, axes, bases, len(names), guides))
    shares, steps = mass / mass[0].sum(), changes / np.where(link_mass, link_mass, 1)
    curves: dict[str, list[Array]] = {"ale": [], "atdev": []} if with_atdev else {"ale": []}
    for place, axis in enumerate(axes[: len(names)]):
        size, own = len(axis.numbers), shares[place, : len(axis)]
        along = np.cumsum(steps[place, :size])
        effect = np.append(along, steps[place, size : len(axis)] + (along[bases[place]] if size else 0))
        curves["ale"].append(effect - np.average(effect, weights=own))
        if with_atdev:
            total = along + np.cumsum(_carried(axis, place, link_mass[place], *(sums[place] for sums in joint)))
            curves["atdev"].append(
                np.append(total - total @ own[:size] / (own[:size].sum() or 1), [np.nan] * len(axis.states))
            )
    table = curves_table(portfolio, axes[: len(names)], shares[: len(names)], **curves)
    return recorded(table, response.unit, portfolio.n_rows, response.swap_method)


def _base(axis: Axis, mass: Array) -> int:
    if size := len(axis.numbers):
        return int(np.searchsorted(np.cumsum(mass[:size]), mass[:size].sum() / 2))
    return int(mass[: len(axis)].argmax())


def _links(
    axis: Axis, base: int, cells: NDArray[np.uint32], matrix: Matrix
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The points that each row moves from and to. An interval holds its upper end, and the outer ones the tails too."""
    lower, upper = np.full(len(cells), base), np.where(cells < len(axis), cells, base).astype(np.int64)
    if (size := len(axis.numbers)) > 1:
        interval = bins_of(matrix[:, axis.columns[0]], np.nextafter(axis.numbers[1:-1], np.float32(np.inf)))
        lower, upper = np.where(cells < size, interval, lower), np.where(cells < size, interval + 1, upper)
    return lower, upper


def _measure(
    response: Response, axes: list[Axis], bases: list[int], n_joint: int, guides: Array | None, examples: Examples
) -> tuple[Array, ...]:
    matrix, weight = np.asfortranarray(examples.matrix), examples.weight
    grid, cells = grid_of(axes, matrix.shape[1]), [axis.cells(matrix) for axis in axes]
    links = [_links(*own, matrix) for own in zip(axes, bases, cells, strict=True)]
    ends = np.stack([examples.matrix] * 2)
    for axis, link in zip(axes, links, strict=True):
        ends[:, :, axis.columns] = axis.points[np.array(link)]
    before, after = (response.swapped(examples.matrix, own, grid.player_of)[1:] for own in ends)
    changes, room, uppers = after - before, len(grid.points) + 1, [upper for _, upper in links]
    sums = [
        np.array([np.bincount(own, weight, room) for own in cells]),
        np.array([np.bincount(own, weight, room) for own in uppers]),
        np.array([np.bincount(own, weight * change, room) for own, change in zip(uppers, changes, strict=True)]),
    ]
    if guides is None:
        return tuple(sums)

    slopes, values, effects, known = np.zeros((4, len(axes), len(matrix))).swapaxes(1, 2)
    for place, axis in enumerate(axes):
        if len(axis.numbers) > 1:
            rows, gaps = cells[place] < len(axis.numbers), np.maximum(np.diff(axis.scores), 1e-9)
            guide, lower, own = guides[place, : len(axis.numbers)], links[place][0][rows], matrix[rows, axis.columns[0]]
            slopes[rows, place] = (changes[place, rows] - np.diff(guide)[lower]) / gaps[lower]
            values[rows, place], effects[rows, place] = (
                np.interp(own, axis.numbers, at) for at in (axis.scores, guide)
            )
            known[rows, place] = 1

    def summed(groups: Sequence[NDArray[np.integer]], amounts: Array) -> Array:
        """(feature, point, other feature)."""
        starts, by_row = np.arange(len(matrix) + 1), np.ascontiguousarray(amounts)
        return np.array([csc_array((weight, own, starts), (room, len(matrix))) @ by_row for own in groups[:n_joint]])

    return *sums, summed(uppers, slopes), summed(cells, values), summed(cells, effects), summed(cells, known)


def _carried(
    axis: Axis, place: int, link_mass: Array, slopes: Array, values: Array, effects: Array, known: Array
) -> Array:
    """By point: what the other features add, in moving with this one from the point before."""
    size = len(axis.numbers)
    if size < 2:
        return np.zeros(size)
    with np.errstate(invalid="ignore", divide="ignore"):  # A feature can be missing throughout a cell.
        moves, rises = (np.diff(own[:size] / known[:size], axis=0) for own in (values, effects))
        around = known[: size - 1] + known[1:size]
        carried = rises * around / around[:, [place]] + moves * slopes[1:size] / link_mass[1:size, None]
        carried *= (np.diff(axis.scores) / moves[:, place])[:, None]  # Cells' means lie off their points.
    carried[:, place] = 0
    return np.append(0, np.nan_to_num(carried, posinf=0, neginf=0).sum(axis=1))
