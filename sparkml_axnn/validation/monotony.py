"""Check monotone constraints on the model as it scores: move one feature of each loan across its range."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from sparkml_axnn.diagnostics.portfolio import Portfolio
from sparkml_axnn.diagnostics.response import Response
from sparkml_axnn.examples.axes import grid_of

_GRID, _LOANS = 50, 2000
_ROUNDING = 1e-5  # of the largest margin


def monotony(portfolio: Portfolio, directions: Mapping[str, str]) -> pd.DataFrame:
    """`against` is the share of loans whose risk ever moves the wrong way. `trend` is the mean move from one end to
    the other, in standard deviations of the margin, and is negative where it goes the wrong way.
    """
    bundle, sample, config = portfolio.bundle, portfolio.sample.thinned(_LOANS), portfolio.bundle.config
    axes = portfolio.axes([name for name in directions if name in bundle.encoder.features], _GRID)
    if not (axes := [axis for axis in axes if len(axis.numbers) > 1]):
        return pd.DataFrame()
    grid, response, lines = grid_of(axes, sample.matrix.shape[1]), Response(bundle), []
    points = grid.points[: max(len(axis.numbers) for axis in axes)]
    margins = response.swept(sample.matrix, points, grid.player_of)
    for player, axis in enumerate(axes, 1):
        direction = directions[axis.feature]
        rising = margins[: len(axis.numbers), player] * config.risk_sign * (1 if direction == "increasing" else -1)
        reversal = (np.maximum.accumulate(rising) - rising).max(axis=0)
        reversal[reversal <= _ROUNDING * np.abs(margins[0, 0]).max()] = 0
        lines.append(
            {
                "feature": axis.feature,
                "direction": direction,
                "constrained": config.model.monotone.get(axis.feature) == direction,
                "holds": not reversal.any(),
                "against": np.average(reversal > 0, weights=sample.weight),
                "largest_reversal": reversal.max(),
                "trend": np.average(rising[-1] - rising[0], weights=sample.weight) / (margins[0, 0].std() or 1),
                "rows": len(reversal),
            }
        )
    return pd.DataFrame(lines)
