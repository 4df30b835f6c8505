"""Individual conditional expectation: one loan's output as one feature runs over its grid."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sparkml_axnn.config.diagnostics import MAX_SEED
from sparkml_axnn.diagnostics.loans import Loans
from sparkml_axnn.diagnostics.portfolio import Portfolio
from sparkml_axnn.diagnostics.response import Response, players, recorded
from sparkml_axnn.errors import check_count
from sparkml_axnn.examples.axes import grid_of
from sparkml_axnn.examples.sampling import sample_examples

MAX_CURVES = 10_000


def ice(
    portfolio: Portfolio, response: Response, features: Sequence[str] | None, size: int, curves: int | Loans, seed: int
) -> pd.DataFrame:
    """For the given loans, or for so many drawn by weight, which are only numbered."""
    check_count("seed", seed, 0, MAX_SEED)
    check_count("curves", len(curves.names) if isinstance(curves, Loans) else curves, 1, MAX_CURVES)
    if not isinstance(curves, Loans):
        matrix = sample_examples(portfolio.examples, curves, seed).matrix
        curves = Loans(list(range(len(matrix))), matrix)
    axes, matrix = portfolio.axes(players(portfolio.bundle, "feature", features)[0], size), curves.matrix
    grid, tables = grid_of(axes, matrix.shape[1]), []
    outputs = response.swept(matrix, grid.points, grid.player_of)
    for place, axis in enumerate(axes, 1):
        held = np.setdiff1d(axis.cells(portfolio.sample.matrix), len(axis))
        points = axis.table().iloc[np.tile(held, len(matrix))]
        loans = pd.Series(curves.names).repeat(len(held)).to_numpy()
        tables.append(points.assign(loan=loans, ice=outputs[held, place].T.ravel()))
    return recorded(pd.concat(tables), response.unit, len(matrix), response.swap_method)
