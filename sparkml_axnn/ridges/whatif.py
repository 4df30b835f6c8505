"""The diagnostics' questions for sums of ridges. A player moves its own curves, and the few ridges that read it."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.jit import kernel
from sparkml_axnn.predictor import Reference
from sparkml_axnn.ridges.main_effects import MainEffects
from sparkml_axnn.ridges.ridge_sum import RidgeSum, interpolate
from sparkml_axnn.whatif import Dependence, Grid, Matrix, Other

Model = MainEffects | RidgeSum


class _Parts(NamedTuple):
    """Of some rows. Players count from 1 here, and 0 holds the untouched columns."""

    main: NDArray[np.float64]  # (player, row); player 0 has the intercept too
    seats: NDArray[np.float64]  # (seat, row): one player's share of one ridge's position


class _Seating:
    def __init__(self, model: Model, player_of: NDArray[np.int32]) -> None:
        self._model, self._player_of = model, (player_of + 1).astype(np.int32)
        self.ridges: list[tuple[NDArray[np.float64], slice, NDArray[np.int32]]] = []  # shape, seats and their players
        if isinstance(model, RidgeSum):
            self._seat_of, seated = model.seats(self._player_of)
            self.ridges = [(shape, *own) for shape, own in zip(model.shapes, seated, strict=True)]

    def parts(self, matrix: Matrix) -> _Parts:
        model = self._model
        main = model.main if isinstance(model, RidgeSum) else model
        effects = main.grouped(matrix, self._player_of)
        effects[0] += main.intercept
        seats = (
            model.grouped_parts(matrix, self._seat_of) if isinstance(model, RidgeSum) else np.empty((0, len(matrix)))
        )
        return _Parts(effects, seats)


def ridge_swaps(model: Model, matrix: Matrix, other: Other, player_of: NDArray[np.int32]) -> NDArray[np.float64]:
    seating = _Seating(model, player_of)
    ours = seating.parts(matrix)
    theirs = _Parts._make(own.take(other, axis=1) for own in ours) if other.ndim == 1 else seating.parts(other)
    margins = theirs.main
    margins -= ours.main
    margins[0] = ours.main.sum(axis=0)
    for shape, seats, players in seating.ridges:
        _add_swaps(shape, ours.seats[seats], theirs.seats[seats], players, margins)
    margins[1:] += margins[0]
    return margins


@kernel
def _add_swaps(
    shape: NDArray[np.float64], ours: NDArray[np.float64], theirs: NDArray[np.float64],
    players: NDArray[np.int32], changes: NDArray[np.float64],
) -> None:  # fmt: skip
    position, value, last = ours.sum(axis=0), np.empty(ours.shape[1]), len(shape) - 2
    for row in range(len(position)):
        value[row] = interpolate(shape, 0, last, position[row])
        changes[0, row] += value[row]
    for seat in range(len(players)):
        if players[seat]:
            own, other, change = ours[seat], theirs[seat], changes[players[seat]]
            for row in range(len(position)):
                change[row] += interpolate(shape, 0, last, position[row] + (other[row] - own[row])) - value[row]


def ridge_dependence(model: Model, matrix: Matrix, weights: NDArray[np.float64], grid: Grid) -> Dependence:
    seating, sums, starts = _Seating(model, grid.player_of), Dependence.zeros(grid), grid.pair_starts()
    rows, points, weights = seating.parts(matrix), seating.parts(grid.points), np.array(weights)
    effects = np.einsum("pr,r->p", rows.main, weights)
    sums.total[0], sums.singles[:] = effects.sum(), weights.sum() * points.main[1:] - effects[1:, None]
    for shape, seats, players in seating.ridges:
        parts, position = rows.seats[seats], rows.seats[seats].sum(axis=0)
        total = _sum_shifted(shape, position, weights, np.zeros(1))[0]
        sums.total[0] += total
        moves = {  # by player: its part of each row's position, and of each point's
            player: (part, at[: grid.sizes[player]])
            for player, part, at in zip(players - 1, parts, points.seats[seats], strict=True)
            if player >= 0
        }
        singles = {player: _sum_shifted(shape, position - part, weights, at) for player, (part, at) in moves.items()}
        for player, single in singles.items():
            sums.singles[player, : len(single)] += single - total
        for first, second in combinations(moves, 2):
            if (start := starts[first, second]) >= 0:
                (part, at), (other_part, other_at) = moves[first], moves[second]
                both = _sum_shifted(shape, position - part - other_part, weights, np.add.outer(at, other_at).ravel())
                sums.doubles[start : start + len(both)] += (
                    both + total - np.add.outer(singles[first], singles[second]).ravel()
                )
    return sums


@kernel
def _sum_shifted(
    shape: NDArray[np.float64],
    positions: NDArray[np.float64],
    weights: NDArray[np.float64],
    shifts: NDArray[np.float64],
) -> NDArray[np.float64]:
    """For each shift, the weighted sum of the shape at the shifted positions."""
    sums = np.zeros(len(shifts))
    for row in range(len(positions)):
        position, weight = positions[row], weights[row]
        for place in range(len(shifts)):
            sums[place] += weight * interpolate(shape, 0, len(shape) - 2, position + shifts[place])
    return sums


def ridge_gradients(
    model: Model, loan: Matrix, reference: Reference, player_of: NDArray[np.int32]
) -> NDArray[np.float64]:
    """A ridge's position moves evenly along the path, so its players share its change as they share that move."""
    seating = _Seating(model, player_of)
    ours, theirs = seating.parts(loan), seating.parts(reference.matrix)
    credits = ours.main - theirs.main
    for shape, seats, players in seating.ridges:
        moves, start = ours.seats[seats] - theirs.seats[seats], theirs.seats[seats].sum(axis=0)
        span = np.where(np.abs(moves.sum(axis=0)) < 1e-6, 1e-6, moves.sum(axis=0))
        before, after = np.interp([start, start + span], np.arange(len(shape)), shape)
        credits[players] += moves * (after - before) / span
    return np.asarray(np.average(credits[1:], axis=1, weights=reference.weights))
