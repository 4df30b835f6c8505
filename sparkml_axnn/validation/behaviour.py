"""What drives one model: the diagnostics that the report shows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pandas as pd

from sparkml_axnn.diagnostics.decomposition import has_effects
from sparkml_axnn.diagnostics.dependence import partial_dependence, partial_dependence_2d
from sparkml_axnn.diagnostics.effects import effect_tables
from sparkml_axnn.diagnostics.interactions import (
    PAIR_GRID,
    PAIRS_DRAWN,
    h_statistics,
    most_pair_features,
    strongest_pairs,
)
from sparkml_axnn.diagnostics.leakage import single_feature_power
from sparkml_axnn.diagnostics.permutation import permutation_importance
from sparkml_axnn.diagnostics.portfolio import Portfolio
from sparkml_axnn.diagnostics.response import Response
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.split import PARTS
from sparkml_axnn.validation.monotony import monotony
from sparkml_axnn.validation.placing import Placement
from sparkml_axnn.validation.reason_checks import reason_checks

_GRID, _PAIRS_LISTED, _REPEATS, _SLOW_ROWS = 20, 100, 3, 2000


def behaviour(
    portfolio: Portfolio, placement: Placement, directions: Mapping[str, str], seed: int
) -> dict[str, pd.DataFrame]:
    """Importance is measured on the model's held-out rows, and the rest on all."""
    bundle, held_out = portfolio.bundle, portfolio.examples
    for part in set(range(len(PARTS))) - {placement.judged_part} if placement.splitter else ():
        held_out = held_out.without("part", part)
    response = Response(bundle)
    curved = portfolio if response.depends_fast else portfolio.sampled(_SLOW_ROWS, seed)
    shuffle = partial(
        permutation_importance, replace(portfolio, examples=held_out), response, None, "feature", _REPEATS
    )
    try:
        importance = shuffle(None, seed)
    except InputError:  # The rows have one outcome, which measuring performance will say.
        importance = shuffle("log_loss", seed)
    tables = {
        "importance": importance,
        "partial_dependence": partial_dependence(curved, response, None, _GRID),
        "leakage": single_feature_power(portfolio),
        "monotone": monotony(portfolio, directions),
        **reason_checks(portfolio),
    }
    if len(ranked := list(importance["feature"])) > 1 and not bundle.config.model.is_additive:
        tables["h_statistics"] = h_statistics(curved, response, ranked[: most_pair_features(response)], PAIR_GRID).head(
            _PAIRS_LISTED
        )
        pairs = strongest_pairs(portfolio, tables["h_statistics"], PAIRS_DRAWN, PAIR_GRID)
        tables["partial_dependence_2d"] = partial_dependence_2d(curved, response, pairs, PAIR_GRID)
    if has_effects(bundle) and bundle.config.model.is_network:
        tables |= effect_tables(portfolio, _GRID, over_target=bundle.config.data.task == "regression")
    return {name: table for name, table in tables.items() if len(table)}
