"""Hyperband (Li et al., 2018): brackets of successive halving, from the boldest to a few points on the whole budget.

A bracket tries its points on a small budget, and gives the best 1/eta of them eta times as much, up to the largest.
Later brackets have few points, which blind draws would mostly waste. So, in the manner of BOHB (Falkner et al., 2018),
two in three of them are the most promising of many, by what the very first rung showed.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.config.space import Space
from sparkml_axnn.tuning.adaptive import expected_losses
from sparkml_axnn.tuning.designs import design
from sparkml_axnn.tuning.trials import Trial

_DRAWS, _BLIND_EVERY = 32, 3  # for each guided point


class _Bracket(NamedTuple):
    first: int  # the number of its first trial
    points: NDArray[np.float64]  # drawn blind
    budgets: Sequence[int]  # by rung
    sizes: list[int]


class Hyperband:
    """One round of the brackets, or as many as it takes to try `n_points`."""

    def __init__(self, space: Space, budgets: Sequence[int], eta: int, n_points: int | None, seed: int) -> None:
        self._space, self._seed, self.size = space, seed, 0
        self._brackets: list[_Bracket] = []
        self._chosen: dict[int, list[list[float]]] = {}  # by a bracket's first trial
        widths = {rungs: math.ceil(len(budgets) / rungs * eta ** (rungs - 1)) for rungs in range(len(budgets), 0, -1)}
        points = design("sobol", space, n_points or sum(widths.values()), seed)
        for rungs, width in cycle(widths.items()):
            if not len(points):
                break
            own, points = points[:width], points[width:]
            sizes = [max(1, len(own) // eta**rung) for rung in range(rungs)]
            self._brackets.append(_Bracket(self.size, own, budgets[-rungs:], sizes))
            self.size += sum(sizes)

    def propose(self, ended: Mapping[int, Trial], running: Mapping[int, Trial]) -> Trial | None:
        """While a later rung waits for its last trials, the next bracket keeps the free workers busy."""
        for bracket in self._brackets:
            first, promoted = bracket.first, None
            for budget, size in zip(bracket.budgets, bracket.sizes, strict=True):
                numbers = range(first, first + size)
                if free := [number for number in numbers if number not in ended and number not in running]:
                    # By point, not by place: a failed trial that is tried again on resuming can change the ranking.
                    taken = [own.point for number in numbers if (own := ended.get(number) or running.get(number))]
                    points = promoted or self._opening(bracket, ended)
                    return Trial(free[0], next(point for point in points if point not in taken), budget)
                if any(number in running for number in numbers):
                    if not first:
                        return None
                    break
                ranked = sorted(map(ended.__getitem__, numbers), key=lambda own: own.rank)
                first, promoted = first + size, [own.point for own in ranked]
        return None

    def _opening(self, bracket: _Bracket, ended: Mapping[int, Trial]) -> list[list[float]]:
        if bracket.first not in self._chosen:
            points = bracket.points.copy()
            seen = [ended[number] for number in range(self._brackets[0].sizes[0])] if bracket.first else []
            if sum(trial.loss is not None for trial in seen) > 1:
                is_guided = (np.arange(len(points)) + 1) % _BLIND_EVERY > 0
                draws = design("sobol", self._space, _DRAWS * is_guided.sum(), self._seed + bracket.first)
                points[is_guided] = draws[np.argsort(expected_losses(self._space, seen, draws))[: is_guided.sum()]]
            self._chosen[bracket.first] = points.tolist()
        return self._chosen[bracket.first]
