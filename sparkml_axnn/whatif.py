"""The two questions that diagnostics ask of a predictor, and their answers by brute force.

Both change the columns of one *player* at a time. `player_of[column]` numbers the players from 0, and is UNTOUCHED
for the other columns. A form's shortcuts must give the same answers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.predictor import Predictor

UNTOUCHED = -1
Matrix = NDArray[np.float32]
Other = NDArray[Any]  # where each row takes new values from: a matrix of the same shape, or numbers of its fellow rows
Swapped = Callable[[Any, Matrix, Other, NDArray[np.int32]], NDArray[np.float64]]


class Grid(NamedTuple):
    player_of: NDArray[np.int32]
    points: Matrix  # Row a holds every player's point a, or padding past its last.
    sizes: NDArray[np.int64]  # by player
    pairs: NDArray[np.int64]  # (pair, [first, second]), with first < second
    start: NDArray[np.int64]  # by pair, and one more: where its (first's points, second's points) table starts

    @classmethod
    def of(
        cls, player_of: NDArray[np.int32], points: Matrix, sizes: NDArray[np.int64], pairs: NDArray[np.int64]
    ) -> "Grid":
        return cls(player_of, points, sizes, pairs, np.append(0, sizes[pairs].prod(axis=1).cumsum()))

    def table(self, tables: NDArray[np.float64], pair: int) -> NDArray[np.float64]:
        return tables[self.start[pair] : self.start[pair + 1]].reshape(self.sizes[self.pairs[pair]])

    def pair_starts(self) -> NDArray[np.int64]:
        """[first, second]: where that pair's table starts, or -1."""
        starts = np.full((len(self.sizes), len(self.sizes)), -1)
        starts[*self.pairs.T] = self.start[:-1]
        return starts


class Dependence(NamedTuple):
    """Weighted sums over rows. A curve is total + singles, and a surface is total + both singles + doubles."""

    total: NDArray[np.float64]  # of the outputs as they are; one element
    singles: NDArray[np.float64]  # (player, point)
    doubles: NDArray[np.float64]  # the pairs' tables, end to end

    @classmethod
    def zeros(cls, grid: Grid) -> "Dependence":
        return cls(np.zeros(1), np.zeros((len(grid.sizes), len(grid.points))), np.zeros(grid.start[-1]))


def only(player_of: NDArray[np.int32], players: NDArray[np.integer]) -> NDArray[np.int32]:
    """Number these players from 0, in their order, and leave the rest untouched."""
    numbers = np.full(player_of.max() + 2, UNTOUCHED, np.int32)
    numbers[players] = np.arange(len(players))
    return numbers[player_of]


def rows_of_other(matrix: Matrix, other: Other) -> Matrix:
    return matrix[other] if other.ndim == 1 else other


def swap_by_predicting(
    predictor: Predictor, matrix: Matrix, other: Other, player_of: NDArray[np.int32]
) -> NDArray[np.float64]:
    """(1 + players, rows): each row's margin, and then its margin with each player's columns taken from `other`."""
    margins, blend = [predictor.predict(matrix)], np.array(matrix, order="F")
    matrix, other = blend.copy(order="F"), np.asfortranarray(rows_of_other(matrix, other))
    for player in range(player_of.max() + 1):
        columns = player_of == player
        blend[:, columns] = other[:, columns]
        margins.append(predictor.predict(blend))
        blend[:, columns] = matrix[:, columns]
    return np.array(margins)


def depend_by_swapping(
    swapped: Callable[[Matrix, Matrix, NDArray[np.int32]], NDArray[np.float64]],
    matrix: Matrix,
    weights: NDArray[np.float64],
    grid: Grid,
) -> Dependence:
    """`swapped` may give any scale of the output."""

    def changes(rows: Matrix, players: NDArray[np.int64]) -> tuple[float, NDArray[np.float64]]:
        moved = np.zeros((len(players), len(grid.points)))
        for point in range(grid.sizes[players].max()):
            has_point = grid.sizes[players] > point
            other = np.broadcast_to(grid.points[point], rows.shape)
            outputs = swapped(rows, other, only(grid.player_of, players[has_point]))
            moved[has_point, point] = np.einsum("pr,r->p", outputs[1:] - outputs[0], weights)
        return float(np.sum(outputs[0] * weights)), moved

    sums = Dependence.zeros(grid)
    sums.total[0], sums.singles[:] = changes(matrix, np.arange(len(grid.sizes)))
    for first in np.unique(grid.pairs[:, 0]):
        pairs, columns, blend = np.flatnonzero(grid.pairs[:, 0] == first), grid.player_of == first, np.array(matrix)
        for point in range(grid.sizes[first]):
            blend[:, columns] = grid.points[point, columns]
            seconds = grid.pairs[pairs, 1]
            for pair, second, moved in zip(pairs, seconds, changes(blend, seconds)[1], strict=True):
                grid.table(sums.doubles, int(pair))[point] = (moved - sums.singles[second])[: grid.sizes[second]]
    return sums
