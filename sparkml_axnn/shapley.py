"""The Shapley value as a weighted sum over all coalitions. A coalition holds player p where its bit p is set."""

from functools import cache
from math import comb

import numpy as np
from numpy.typing import NDArray


@cache
def coalitions(n_players: int) -> NDArray[np.int64]:
    """(coalition, player): 1 where the player is in it."""
    return np.asarray(np.arange(1 << n_players)[:, None] >> np.arange(n_players) & 1)


@cache
def shapley_weights(n_players: int) -> NDArray[np.float64]:
    """(coalition, player): how much of the coalition's worth enters the player's value."""
    members = coalitions(n_players)
    by_others = np.array([1 / (n_players * comb(n_players - 1, size)) for size in range(n_players)])
    return np.asarray((2 * members - 1) * by_others[members.sum(axis=1, keepdims=True) - members])
