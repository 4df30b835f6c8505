"""Friedman's H: how much of two features' joint effect is not the sum of their own.

With each partial dependence centred, D = PD_jk - PD_j - PD_k. Then h_absolute is D's root mean square, in the
output's units, and h is that over PD_jk's. Means are over the grid's cells, each weighing as much as the rows in it.
h is unstable where both features are weak, and can pass 1, so rank by h_absolute.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from sparkml_axnn.diagnostics.correlation import pair_correlations
from sparkml_axnn.diagnostics.dependence import Surfaces, measure
from sparkml_axnn.diagnostics.portfolio import Portfolio
from sparkml_axnn.diagnostics.response import Response, players, recorded
from sparkml_axnn.errors import InputError

PAIR_GRID, PAIRS_DRAWN = 10, 4  # in `explain` and `report`
_ROUNDING = 1e-12  # of the output: an interaction below this is none


def h_statistics(portfolio: Portfolio, response: Response, features: Sequence[str] | None, grid: int) -> pd.DataFrame:
    names, _ = players(portfolio.bundle, "feature", features)
    if len(names) < 2:
        raise InputError("An H-statistic needs at least two features.")
    pairs = list(combinations(range(len(names)), 2))
    found = measure(portfolio, response, names, grid, pairs)
    lines = [(names[first], names[second], *_h(found, pair)) for pair, (first, second) in enumerate(pairs)]
    table = pd.DataFrame(lines, columns=["feature_1", "feature_2", "h", "h_absolute"])
    table["correlation"] = pair_correlations(portfolio, table)
    table = table.sort_values("h_absolute", ascending=False, kind="stable")
    return recorded(table, response.unit, portfolio.n_rows, response.dependence_method)


def _h(found: Surfaces, pair: int) -> tuple[float, float]:
    (first, second), shares = found.grid.pairs[pair], found.grid.table(found.pair_shares, pair)
    shares, interaction = shares / (shares.sum() or 1), found.grid.table(found.means.doubles, pair)
    joint = interaction + found.curve(first)[:, None] + found.curve(second)
    absolute, whole = (float(np.vdot(shares, (own - np.vdot(shares, own)) ** 2)) ** 0.5 for own in (interaction, joint))
    return (
        (absolute / (whole or np.inf), absolute)
        if absolute > _ROUNDING * (whole + abs(found.means.total[0]))
        else (0, 0)
    )


def most_pair_features(response: Response) -> int:
    """How many of the most important features a job takes the pairs of."""
    return 300 if response.depends_fast else 15


def strongest_pairs(portfolio: Portfolio, table: pd.DataFrame, count: int, grid: int) -> list[list[str]]:
    """For drawing: the feature with more numbers comes first, to go along the axis."""
    pairs = table[["feature_1", "feature_2"]].head(count).to_numpy()
    return [sorted(pair, key=lambda name: -len(portfolio.spread(name).axis(grid).numbers)) for pair in pairs]
