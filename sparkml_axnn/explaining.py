"""The diagnostics that users call. Each takes a pandas or Spark frame, and returns a small pandas frame.

All cover every feature unless `features` names some, and every row unless `sample` gives a count. `scale` is
`margin`, `score` or `log_odds`. `method="brute"` uses nothing but predictions, to check a shortcut. Each result has
the columns `scale`, `rows` and `method`.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import pandas as pd

from sparkml_axnn.diagnostics import accumulated, correlation, dependence, effects, interactions, local, permutation
from sparkml_axnn.diagnostics.contributions import mean_contributions as _mean_contributions
from sparkml_axnn.diagnostics.ice import ice as _ice
from sparkml_axnn.diagnostics.loans import gather
from sparkml_axnn.diagnostics.portfolio import open_portfolio
from sparkml_axnn.diagnostics.response import Response
from sparkml_axnn.diagnostics.slim import Slim
from sparkml_axnn.diagnostics.slim import slim as _slim
from sparkml_axnn.engine import rows_of
from sparkml_axnn.errors import InputError
from sparkml_axnn.model import Model
from sparkml_axnn.predictor import Reference

Names = Sequence[str] | None


def _response(model: Model, scale: str = "margin", method: str = "auto") -> Response:
    return Response(model.bundle.for_workers(), scale, method)


def permutation_importance(
    model: Model, df: Any, *, features: Names = None, by: str = "feature", repeats: int = 5, metric: str | None = None,
    sample: int | None = None, seed: int = 0, method: str = "auto",
) -> pd.DataFrame:  # fmt: skip
    """The fall in AUC, or the rise in `mse` or `log_loss`, once a feature is shuffled. `df` needs the target.

    With `by="code"`, a code's features are shuffled together, and `features` names codes.
    """
    response = _response(model, method=method)
    with open_portfolio(rows_of(df), model.bundle, sample, with_labels=True, seed=seed) as portfolio:
        return permutation.permutation_importance(portfolio, response, features, by, repeats, metric, seed)


def partial_dependence(
    model: Model, df: Any, *, features: Names = None, grid: int = 20, scale: str = "margin",
    sample: int | None = None, method: str = "auto",
) -> pd.DataFrame:  # fmt: skip
    """The mean output with a feature set to each grid point. `correlated_with` marks curves to distrust."""
    response = _response(model, scale, method)
    with open_portfolio(rows_of(df), model.bundle, sample) as portfolio:
        return dependence.partial_dependence(portfolio, response, features, grid)


def partial_dependence_2d(
    model: Model, df: Any, *, pairs: dependence.Pairs | None = None, grid: int = 10, scale: str = "margin",
    sample: int | None = None, method: str = "auto",
) -> pd.DataFrame:  # fmt: skip
    """The mean output with two features set to each pair of grid points."""
    response = _response(model, scale, method)
    with open_portfolio(rows_of(df), model.bundle, sample) as portfolio:
        return dependence.partial_dependence_2d(portfolio, response, pairs, grid)


def h_statistics(
    model: Model, df: Any, *, features: Names = None, grid: int = 10, scale: str = "margin",
    sample: int | None = None, method: str = "auto",
) -> pd.DataFrame:  # fmt: skip
    """Each pair's interaction, as the square roots `h` and `h_absolute`, with the largest `h_absolute` first."""
    response = _response(model, scale, method)
    with open_portfolio(rows_of(df), model.bundle, sample) as portfolio:
        return interactions.h_statistics(portfolio, response, features, grid)


def ice(
    model: Model, df: Any, *, features: Names = None, grid: int = 20, scale: str = "margin",
    curves: Any = 100, seed: int = 0, method: str = "auto",
) -> pd.DataFrame:  # fmt: skip
    """Single loans' curves on `df`'s grid. `curves` is how many to draw from `df`, or a frame of the loans."""
    response = _response(model, scale, method)
    loans = int(curves) if isinstance(curves, Integral) else gather(rows_of(curves), model.bundle)
    with open_portfolio(rows_of(df), model.bundle) as portfolio:
        return _ice(portfolio, response, features, grid, loans, seed)


def ale(
    model: Model, df: Any, *, features: Names = None, grid: int = 20, scale: str = "margin",
    sample: int | None = None, method: str = "auto",
) -> pd.DataFrame:  # fmt: skip
    """Accumulated local effects: a feature's own effect, without leaving the data."""
    response = _response(model, scale, method)
    with open_portfolio(rows_of(df), model.bundle, sample) as portfolio:
        return accumulated.accumulated_effects(portfolio, response, features, grid, with_atdev=False)


def atdev(
    model: Model, df: Any, *, features: Names = None, grid: int = 20, scale: str = "margin",
    sample: int | None = None, method: str = "auto",
) -> pd.DataFrame:  # fmt: skip
    """Accumulated total derivative effects: `ale`, and `atdev`, which adds what correlated features bring along."""
    response = _response(model, scale, method)
    with open_portfolio(rows_of(df), model.bundle, sample) as portfolio:
        return accumulated.accumulated_effects(portfolio, response, features, grid, with_atdev=True)


def effect_curves(model: Model, df: Any, *, order: int = 1, top: int | None = None, grid: int = 20) -> pd.DataFrame:
    """A ridge model's main effects, or with `order=2` its pairs, on `df`'s grid and largest first."""
    with open_portfolio(rows_of(df), model.bundle) as portfolio:
        return effects.effect_curves(portfolio, order, top, grid)


def correlations(model: Model, df: Any) -> pd.DataFrame:
    """Each pair of features' correlation in a sample of 20,000 rows, largest first."""
    with open_portfolio(rows_of(df), model.bundle) as portfolio:
        return correlation.correlations(portfolio)


def mean_contributions(model: Model, df: Any, *, sample: int | None = None) -> pd.DataFrame:
    """Each code's mean absolute and mean Shapley contribution."""
    with open_portfolio(rows_of(df), model.bundle, sample) as portfolio:
        return _mean_contributions(portfolio)


def slim(
    model: Model, df: Any, *, features: Names = None, depth: int = 3, scale: str = "margin", sample: int | None = None
) -> Slim:
    """A surrogate tree whose splits show the interactions: its `fidelity`, its `nodes` and its leaves' `effects`."""
    response = _response(model, scale)
    with open_portfolio(rows_of(df), model.bundle, sample) as portfolio:
        return _slim(portfolio, response, features, depth)


def _reference(model: Model, df: Any) -> Reference:
    if df is None:
        if model.bundle.reference is None:
            raise InputError("A `tree_path` model holds no reference rows. Pass some loans as `reference`.")
        return model.bundle.reference
    with open_portfolio(rows_of(df), model.bundle) as portfolio:
        return portfolio.reference()


def contributions(model: Model, loans: Any) -> pd.DataFrame:
    """A few loans' Shapley contributions, with a line for each loan and code."""
    return local.contributions(gather(rows_of(loans), model.bundle), model.bundle)


def leave_one_out(
    model: Model, loans: Any, *, by: str = "code", scale: str = "margin", reference: Any = None
) -> pd.DataFrame:
    """What each loan's output loses when one code or feature comes from the reference: the model's own, or a frame."""
    response = _response(model, scale)
    return local.leave_one_out(gather(rows_of(loans), model.bundle), response, _reference(model, reference), by)


def lime(
    model: Model, loans: Any, *, by: str = "code", scale: str = "margin", reference: Any = None,
    samples: int = 10_000, seed: int = 0,
) -> pd.DataFrame:  # fmt: skip
    """A linear model around each loan, of which codes or features keep its values, with its `fidelity`."""
    response = _response(model, scale)
    return local.lime(gather(rows_of(loans), model.bundle), response, _reference(model, reference), by, samples, seed)


def integrated_gradients(model: Model, loans: Any, *, by: str = "code", reference: Any = None) -> pd.DataFrame:
    """For any model but trees: the margin's gradient, summed along the way from each reference row to the loan."""
    chosen = gather(rows_of(loans), model.bundle)
    return local.integrated_gradients(chosen, model.bundle, _reference(model, reference), by)
