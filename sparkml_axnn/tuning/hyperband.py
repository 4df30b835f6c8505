"""Hyperband (Li et al., 2018): brackets of successive halving, from the boldest to plain random search.

A bracket tries its points on a small budget, and gives the best 1/eta of them eta times as much, up to the largest.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

from sparkml_axnn.config.space import Space
from sparkml_axnn.tuning.designs import design
from sparkml_axnn.tuning.trials import Trial


class Bracket(NamedTuple):
    first: int  # the number of its first trial
    points: list[list[float]]
    budgets: Sequence[int]  # by rung
    sizes: list[int]


def plan(space: Space, budgets: Sequence[int], eta: int, n_points: int | None, seed: int) -> list[Bracket]:
    """One round of the brackets, or as many as it takes to try `n_points`."""
    widths = {
        halvings: math.ceil(len(budgets) / (halvings + 1) * eta**halvings) for halvings in reversed(range(len(budgets)))
    }
    points = design("sobol", space, n_points or sum(widths.values()), seed).tolist()
    brackets, first = [], 0
    for halvings, width in cycle(widths.items()):
        if not points:
            break
        own, points = points[:width], points[width:]
        sizes = [max(1, len(own) // eta**rung) for rung in range(halvings + 1)]
        brackets.append(Bracket(first, own, budgets[-1 - halvings :], sizes))
        first += sum(sizes)
    return brackets


def propose(brackets: Sequence[Bracket], ended: Mapping[int, Trial], running: Mapping[int, Trial]) -> Trial | None:
    """While a rung waits for its last trials, a later bracket keeps the free workers busy."""
    for bracket in brackets:
        first, points = bracket.first, bracket.points
        for budget, size in zip(bracket.budgets, bracket.sizes, strict=True):
            numbers = range(first, first + size)
            # By point, not by place: a failed trial that is tried again on resuming can change the ranking.
            taken = [own.point for number in numbers if (own := ended.get(number) or running.get(number))]
            if free := [number for number in numbers if number not in ended and number not in running]:
                return Trial(free[0], next(point for point in points if point not in taken), budget)
            if any(number in running for number in numbers):
                break
            first, points = (
                first + size,
                [own.point for own in sorted(map(ended.__getitem__, numbers), key=lambda own: own.rank)],
            )
    return None
