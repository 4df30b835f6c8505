"""Shapley values of a feed-forward network.

The first layer is additive, so a blend of a loan and a reference row costs one vector sum before the later layers.
With few players, every coalition is tried. Otherwise each reference row gets its own random orders of the players,
each walked forwards and backwards. That is exact for main effects and pairs, so only higher interactions are sampled.

Saved models' outputs depend on the constants and the random stream here. They are part of the format.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.features.hashing import Hashes, hash_matrix
from sparkml_axnn.jit import inlined, kernel
from sparkml_axnn.mlp.layers import Floats, Tail, new_scratch, run_tail
from sparkml_axnn.mlp.network import Mlp
from sparkml_axnn.predictor import Ranking, Reference
from sparkml_axnn.shapley import shapley_weights

_MOST_BLENDS, _MOST_EXACT_PLAYERS = 1 << 18, 14  # for a loan that is explained exactly
_FEWEST_STRATA, _MOST_ROUNDS = 1000, 32
_CLEAR_GAP = 2.0  # times the sum of two standard errors
_LOW_PLAYERS, _SLAB_ROWS = 6, 64

Doubles = NDArray[np.float64]


class _Rows(NamedTuple):
    parts: Floats  # (rows, players, width): each player's share of the first layer's sums
    sums: Floats  # (rows, width), with the bias
    outputs: Doubles


class MlpExplainer:
    is_slow = True

    def __init__(self, model: Mlp, player_of: NDArray[np.int32], reference: Reference) -> None:
        # A code whose features never varied has no input, and stays out of the game.
        self._players, seat_of = np.unique(player_of[model.column], return_inverse=True)
        self._model, self._n_codes, self._seat_of = model, player_of.max() + 1, seat_of.astype(np.int32)
        self._theirs, self._weights = self._rows(reference.matrix), reference.weights / reference.weights.sum()
        n_players = len(self._players)
        self.is_exact = n_players <= 2 or (
            n_players <= _MOST_EXACT_PLAYERS and len(self._weights) << n_players <= _MOST_BLENDS
        )
        self.base_value = model.intercept + model.spread * float(np.sum(self._weights * self._theirs.outputs))
        self.noise = 1e-6 * model.spread * max(1, float(np.abs(self._theirs.outputs).max()))

    def _rows(self, matrix: NDArray[np.float32]) -> _Rows:
        parts = self._model.sums_of(self._model.input_values(matrix), self._seat_of)
        return _Rows(parts, parts.sum(axis=1) + self._model.first_bias, self._model.outputs(matrix))

    def estimates(self, matrix: NDArray[np.float32], ranking: Ranking) -> tuple[Doubles, Doubles]:
        model, players = self._model, self._players
        figures = np.zeros((2, self._n_codes, len(matrix)))
        seated = Ranking(ranking.sign, ranking.top, ranking.is_inquiries[players])
        for row in range(0, len(matrix), _SLAB_ROWS):
            slab = matrix[row : row + _SLAB_ROWS]
            game, found = (
                (model.tail, self._rows(slab), self._theirs, self._weights),
                figures[..., row:][..., : len(slab)],
            )
            if self.is_exact:
                found[0, players] = _enumerate(*game, shapley_weights(len(players))).T
            else:
                found[:, players] = _sample(*game, hash_matrix(slab), seated).swapaxes(1, 2)
        values, errors = model.spread * figures
        return values.T, errors.T


@inlined
def _moved(source: Floats, to: Floats, away: Floats, out: Floats) -> None:
    for unit in range(len(out)):
        out[unit] = source[unit] + (to[unit] - away[unit])


@kernel
def _enumerate(tail: Tail, ours: _Rows, theirs: _Rows, weights: Doubles, shares: Doubles) -> Doubles:
    n_loans, n_players, width = ours.parts.shape
    n_low = min(n_players, _LOW_PLAYERS)  # Their coalitions make one block, for each coalition of the others.
    blends, outputs, scratch = np.empty((1 << n_low, width), np.float32), np.empty(1 << n_low), new_scratch(tail)
    values, flat = np.zeros((n_loans, n_players)), blends.reshape(-1)
    for loan in range(n_loans):
        worth, own = np.zeros(1 << n_players), ours.parts[loan]
        for row in range(len(weights)):
            other = theirs.parts[row]
            for block in range(0, len(worth), len(blends)):
                blends[0] = theirs.sums[row]
                for player in range(n_low, n_players):
                    if block >> player & 1:
                        _moved(blends[0], own[player], other[player], blends[0])
                for player in range(n_low):
                    for earlier in range(1 << player):
                        _moved(blends[earlier], own[player], other[player], blends[earlier + (1 << player)])
                run_tail(tail, flat, len(blends), scratch, outputs)
                for index in range(len(blends)):
                    worth[block + index] += weights[row] * outputs[index]
        worth[0], worth[-1] = np.sum(weights * theirs.outputs), ours.outputs[loan]  # so that the values add up
        for coalition in range(len(worth)):
            for player in range(n_players):
                values[loan, player] += shares[coalition, player] * worth[coalition]
    return values


@inlined
def _shuffle(order: NDArray[np.int64], state: np.uint64) -> np.uint64:
    """Fisher and Yates, on the high bits of Knuth's 64-bit congruential generator."""
    for last in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        pick = (state >> np.uint64(32)) * np.uint64(last + 1) >> np.uint64(32)
        order[last], order[pick] = order[pick], order[last]
    return state


@kernel
def _sample(tail: Tail, ours: _Rows, theirs: _Rows, weights: Doubles, seeds: Hashes, ranking: Ranking) -> Doubles:
    """(2, loans, players): values and standard errors. A row's two orders in a round give its variance."""
    n_loans, n_players, width = ours.parts.shape
    inner = n_players - 1  # blends on a walk from the reference row to the loan
    blends, outputs, scratch = np.empty((4 * inner, width), np.float32), np.empty(4 * inner), new_scratch(tail)
    figures, gains, flat = np.empty((2, n_loans, n_players)), np.empty((2, n_players)), blends.reshape(-1)
    for loan in range(n_loans):
        own, state, orders = ours.parts[loan], seeds[loan], np.vstack((np.arange(n_players), np.arange(n_players)))
        total, variance = np.zeros(n_players), np.zeros(n_players)
        for rounds in range(1, _MOST_ROUNDS + 1):
            for row in range(len(weights)):
                other, copies = theirs.parts[row], max(1, round(weights[row] * _FEWEST_STRATA))
                for _ in range(copies):
                    for draw in range(2):
                        state, at = _shuffle(orders[draw], state), 2 * inner * draw
                        forward, backward = theirs.sums[row], ours.sums[loan]
                        for player in orders[draw, :inner]:
                            _moved(forward, own[player], other[player], blends[at])
                            _moved(backward, other[player], own[player], blends[at + 1])
                            forward, backward, at = blends[at], blends[at + 1], at + 2
                    run_tail(tail, flat, len(blends), scratch, outputs)
                    whole = ours.outputs[loan] - theirs.outputs[row]
                    for draw in range(2):
                        _gains(orders[draw], outputs[2 * inner * draw :], whole, gains[draw])
                    for player in range(n_players):
                        first, second, half = gains[0, player], gains[1, player], weights[row] / copies / 2
                        total[player] += half * (first + second)
                        variance[player] += (half * (first - second)) ** 2
            figures[0, loan], figures[1, loan] = total / rounds, np.sqrt(variance) / rounds
            if _is_settled(ranking.sign * figures[0, loan], _CLEAR_GAP * figures[1, loan], ranking):
                break
    return figures


@inlined
def _gains(order: NDArray[np.int64], outputs: Doubles, whole: float, gains: Doubles) -> None:
    """Each player's mean gain over an order and its reverse. `outputs` alternate a coalition and its complement."""
    before = -whole
    for place in range(len(order)):
        after = whole if place == len(order) - 1 else outputs[2 * place] - outputs[2 * place + 1]
        gains[order[place]], before = (after - before) / 2, after


@kernel
def _is_settled(harm: Doubles, doubt: Doubles, ranking: Ranking) -> bool:
    """Whether the reasons and their order would stay the same with each value moved by its doubt."""
    order = np.argsort(-harm)
    later = order[ranking.top :]
    for players, slots in ((order, ranking.top), (later[ranking.is_inquiries[later]], 1)):
        for place in range(min(slots, len(players))):
            player, rivals = players[place], players[place + 1 :]
            bar = (harm[rivals] + doubt[rivals]).max() if len(rivals) else 0.0
            if max(bar, harm[player] + doubt[player]) <= 0:
                break
            if harm[player] - doubt[player] < max(bar, 0.0):
                return False
    return True
