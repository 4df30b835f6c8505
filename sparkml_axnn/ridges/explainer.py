"""Shapley values of a sum of ridges, from its structure.

A ridge with k players has 2^k coalitions. One's worth is the mean over the reference of g(t_S + the reference row's
other parts), which depends on the loan through t_S alone. So it is a table, made by one correlation of g with the
histogram of those other parts. It is exact on g's grid, and `noise` bounds its error between grid points.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.jit import kernel
from sparkml_axnn.predictor import Reference
from sparkml_axnn.ridges.main_effects import MainEffectsExplainer
from sparkml_axnn.ridges.ridge_sum import GRID, RidgeSum, interpolate
from sparkml_axnn.shapley import coalitions, shapley_weights

_SLAB_ROWS = 4096


class _Game(NamedTuple):
    seats: slice  # its rows among the (ridge, player) sums of parts
    players: NDArray[np.int32]
    start: NDArray[np.int64]  # by coalition, and one more: where its table starts
    tables: NDArray[np.float64]


class RidgeExplainer:
    def __init__(self, model: RidgeSum, player_of: NDArray[np.int32], reference: Reference) -> None:
        self._model, self._main = model, MainEffectsExplainer(model.main, player_of, reference)
        self._seat_of, seated = model.seats(player_of)
        spans = np.bincount(self._seat_of, [model.parts.curve(part).bounds()[1] for part in range(len(model.column))])
        theirs = model.grouped_parts(reference.matrix, self._seat_of)
        weights = reference.weights / reference.weights.sum()
        self._games = [
            _Game(seats, players, *_tabulate(shape, theirs[seats], weights, spans[seats]))
            for shape, (seats, players) in zip(model.shapes, seated, strict=True)
        ]
        self.base_value = self._main.base_value + sum(float(game.tables[0]) for game in self._games)
        self.noise = self._main.noise + float(np.abs(np.diff(model.shapes[:, :GRID], 2)).max(axis=1).sum() / 2)

    def contributions(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        out = self._main.contributions(matrix).T
        for row in range(0, len(matrix), _SLAB_ROWS):
            ours = self._model.grouped_parts(matrix[row : row + _SLAB_ROWS], self._seat_of)
            for game in self._games:
                _add_game(
                    ours[game.seats],
                    game.players,
                    game.start,
                    game.tables,
                    shapley_weights(len(game.players)),
                    out,
                    row,
                )
        return out.T


def _tabulate(
    shape: NDArray[np.float64], theirs: NDArray[np.float64], weights: NDArray[np.float64], spans: NDArray[np.number]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    size = 2 * GRID
    continued = np.pad(shape[:GRID], (0, size - GRID), "reflect", reflect_type="odd")  # A flat end would be a kink.
    spectrum, tables = np.fft.rfft(continued), []
    for members in coalitions(len(spans)):
        others = np.maximum(theirs[members == 0].sum(axis=0), 0)
        index = others.astype(np.int64)
        histogram = np.bincount(index, weights * (index + 1 - others), size) + np.bincount(
            index + 1, weights * (others - index), size
        )
        tables.append(np.fft.irfft(spectrum * np.fft.rfft(histogram).conj())[: int(spans[members == 1].sum()) + 2])
    return np.cumsum([0, *map(len, tables)]), np.concatenate(tables)


@kernel
def _add_game(
    parts: NDArray[np.float64],
    players: NDArray[np.int32],
    start: NDArray[np.int64],
    tables: NDArray[np.float64],
    weights: NDArray[np.float64],
    out: NDArray[np.float64],
    at_row: int,
) -> None:
    n_players, n_rows = parts.shape
    worth = np.empty(n_rows)
    for coalition in range(1 << n_players):
        worth[:] = 0.0
        for seat in range(n_players):
            if coalition >> seat & 1:
                for row in range(n_rows):
                    worth[row] += parts[seat, row]
        first, last = start[coalition], start[coalition + 1] - start[coalition] - 2
        for row in range(n_rows):
            worth[row] = interpolate(tables, first, last, worth[row])
        for seat in range(n_players):
            weight, sums = weights[coalition, seat], out[players[seat], at_row:]
            for row in range(n_rows):
                sums[row] += weight * worth[row]
