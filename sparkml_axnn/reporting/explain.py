"""The `explain` job: every diagnostic of a model, as a folder of tables and plots."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from matplotlib.figure import Figure

from sparkml_axnn import plots
from sparkml_axnn.bundle import Bundle
from sparkml_axnn.bundle.forms import form_of
from sparkml_axnn.bundle.prepared import prepared
from sparkml_axnn.diagnostics import local
from sparkml_axnn.diagnostics.accumulated import accumulated_effects
from sparkml_axnn.diagnostics.contributions import mean_contributions
from sparkml_axnn.diagnostics.correlation import correlations
from sparkml_axnn.diagnostics.decomposition import has_effects
from sparkml_axnn.diagnostics.dependence import partial_dependence, partial_dependence_2d
from sparkml_axnn.diagnostics.effects import effect_tables
from sparkml_axnn.diagnostics.ice import ice
from sparkml_axnn.diagnostics.interactions import (
    PAIR_GRID,
    PAIRS_DRAWN,
    h_statistics,
    most_pair_features,
    strongest_pairs,
)
from sparkml_axnn.diagnostics.loans import gather
from sparkml_axnn.diagnostics.permutation import permutation_importance
from sparkml_axnn.diagnostics.portfolio import Portfolio, open_portfolio
from sparkml_axnn.diagnostics.response import Response
from sparkml_axnn.diagnostics.slim import slim
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.outcomes import read_labels, with_outcomes
from sparkml_axnn.io.formulas import spreadsheet_csv
from sparkml_axnn.io.publishing import FolderKind, publishing
from sparkml_axnn.io.store import Location
from sparkml_axnn.plots.style import image
from sparkml_axnn.reporting.settings import Settings
from sparkml_axnn.version import provenance

log = logging.getLogger(__name__)

RECORD = "_explain.json"
_NAMES = (
    "importance|importance_by_code|contributions|partial_dependence|ice|accumulated_effects|correlations|h_statistics|"
    "partial_dependence_2d|slim_tree|slim_effects|effects|main_effects|pair_effects|loan"
)
EXPLANATION_FOLDER = FolderKind("a folder of explanations", RECORD, rf"({_NAMES})\.(csv|png)")
_ICE_CURVES, _LIME_SAMPLES = 50, 10_000
_SLIM_ROWS = 500_000  # On millions, this one surrogate would take longer than all the rest.
_SLIM_FEATURES = 30  # the most important ones take part
Output = tuple[str, pd.DataFrame, Figure]


def write_explanations(
    outputs: Iterator[Output], record: Mapping[str, Any], destination: Location, *, overwrite: bool
) -> None:
    with publishing(destination, EXPLANATION_FOLDER, overwrite=overwrite) as staged:
        for name, table, figure in outputs:
            assert re.fullmatch(_NAMES, name), "or the next run could not replace the folder"
            (staged / f"{name}.png").write(image(figure, "png"))
            (staged / f"{name}.csv").write(spreadsheet_csv(table))
            log.info("Done: %s.", name.replace("_", " "))
        (staged / RECORD).write(json.dumps({**record, **provenance()}, indent=2, ensure_ascii=False).encode())


def run_record(bundles: Mapping[str, Bundle], data: str, where: str | None, settings: Settings) -> dict[str, Any]:
    models = {name: bundle.model_id for name, bundle in bundles.items()}
    return {"models": models, "input": {"path": data, "where": where}, "settings": asdict(settings)}


def explain_portfolio(rows: Rows, bundles: Mapping[str, Bundle], settings: Settings) -> Iterator[Output]:
    """The first model gets every diagnostic. The others join its importance and partial dependence."""
    if len({(bundle.config.data.task, bundle.config.data.target) for bundle in bundles.values()}) > 1:
        raise InputError("The models predict different targets, so they cannot share a plot.")
    responses = {name: Response(bundle.for_workers(), settings.scale) for name, bundle in bundles.items()}
    first, response = next(iter(responses.items()))
    has_labels = _has_outcomes(rows, response.bundle)
    with ExitStack() as stack:
        portfolios = {
            name: stack.enter_context(
                open_portfolio(rows, bundle, settings.sample, with_labels=has_labels, seed=settings.seed)
            )
            for name, bundle in bundles.items()
        }
        curves = _dependence(portfolios, responses, settings)
        ranked = _by_spread(curves[first])
        if has_labels:
            tables = {name: _importance(own, "feature", settings) for name, own in portfolios.items()}
            ranked = list(tables[first]["feature"])
            yield "importance", _stacked(tables), plots.importance(tables)
        yield "partial_dependence", _stacked(curves), plots.curves(curves, ranked[: settings.top])
        yield from _single_features(portfolios[first], response, curves[first], ranked[: settings.top], settings)
        yield from _codes(portfolios[first], has_labels, settings)
        yield from _interactions(portfolios[first], response, ranked, settings)
        if has_effects(response.bundle):
            yield from _effects(portfolios[first], has_labels, settings)


def _has_outcomes(rows: Rows, bundle: Bundle) -> bool:
    """A portfolio that has not matured lacks some or all, and everything but permutation importance does without."""
    data, ruled = bundle.config.data, bundle.config.decision.ruled_columns
    try:
        found = rows.select([data.target, *ruled]).fold(partial(_outcomes, bundle.for_workers()))
        if data.task == "binary" and len(found or ()) < 2:
            raise InputError("The data has only one outcome.")
    except InputError as error:
        log.warning("Permutation importance is left out. %s", error)
        return False
    return True


def _outcomes(bundle: Bundle, batch: pa.RecordBatch) -> Counter[bool]:
    data = bundle.config.data
    return Counter(np.unique(read_labels(with_outcomes(bundle.rules.scorable(batch), data), data) == 1).tolist())


def _stacked(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(table.assign(model=name) for name, table in tables.items())


def _importance(portfolio: Portfolio, by: str, settings: Settings) -> pd.DataFrame:
    return permutation_importance(
        portfolio, Response(portfolio.bundle), None, by, settings.repeats, None, settings.seed
    )


def _dependence(
    portfolios: Mapping[str, Portfolio], responses: Mapping[str, Response], settings: Settings
) -> dict[str, pd.DataFrame]:
    if len({response.unit for response in responses.values()}) > 1:
        log.info("The models' margins differ in scale, so partial dependence is in log-odds.")
        responses = {name: Response(response.bundle, "log_odds") for name, response in responses.items()}
    return {name: partial_dependence(own, responses[name], None, settings.grid) for name, own in portfolios.items()}


def _by_spread(curves: pd.DataFrame) -> list[str]:
    values, shares, feature = curves["partial_dependence"], curves["share"], curves["feature"]
    means = (values * shares).groupby(feature).transform("sum") / shares.groupby(feature).transform("sum")
    return list((shares * (values - means) ** 2).groupby(feature).sum().sort_values(ascending=False).index)


def _single_features(
    portfolio: Portfolio, response: Response, curves: pd.DataFrame, drawn: list[str], settings: Settings
) -> Iterator[Output]:
    loans = ice(portfolio, response, drawn, settings.grid, _ICE_CURVES, settings.seed)
    if curves["scale"].iloc[0] != response.unit:  # They were put on another model's scale.
        curves = partial_dependence(portfolio, response, drawn, settings.grid)
    yield "ice", loans, plots.curves(curves, drawn, ice=loans)
    table = accumulated_effects(portfolio, response, None, settings.grid, with_atdev=True)
    yield "accumulated_effects", table, plots.curves(table, drawn)


def _slow_sample(portfolio: Portfolio, settings: Settings, what: str) -> Portfolio:
    if portfolio.n_rows > settings.slow_sample:
        log.info(
            "%s here has no shortcut, so it uses %s rows. --slow-sample sets that.", what, f"{settings.slow_sample:,}"
        )
    return portfolio.sampled(settings.slow_sample, settings.seed)


def _codes(portfolio: Portfolio, has_labels: bool, settings: Settings) -> Iterator[Output]:
    if has_labels and portfolio.bundle.config.reasons.codes:
        table = _importance(portfolio, "code", settings)
        yield "importance_by_code", table, plots.importance(table)
    if prepared(portfolio.bundle).is_slow:
        portfolio = _slow_sample(portfolio, settings, "The mean contribution")
    table = mean_contributions(portfolio)
    yield "contributions", table, plots.importance(table)


def _interactions(portfolio: Portfolio, response: Response, ranked: list[str], settings: Settings) -> Iterator[Output]:
    if len(ranked) < 2:
        return
    table = correlations(portfolio)
    yield "correlations", table, plots.heat_map(table)
    paired = portfolio if response.depends_fast else _slow_sample(portfolio, settings, "H")
    features = ranked[: most_pair_features(response)]
    if len(features) < len(ranked):
        log.info("H covers the %d most important features.", len(features))
    table = h_statistics(paired, response, features, PAIR_GRID)
    yield "h_statistics", table, plots.heat_map(table)
    pairs = strongest_pairs(portfolio, table, PAIRS_DRAWN, PAIR_GRID)
    table = partial_dependence_2d(paired, response, pairs, PAIR_GRID)
    yield "partial_dependence_2d", table, plots.pair_curves(table)
    try:
        surrogate = slim(portfolio.sampled(_SLIM_ROWS, settings.seed), response, ranked[:_SLIM_FEATURES], 3)
    except InputError as error:  # too few rows
        log.warning("%s It is left out.", error)
        return
    yield "slim_tree", surrogate.nodes, plots.slim_tree(surrogate)
    yield "slim_effects", surrogate.effects, plots.slim_effects(surrogate)


def _effects(portfolio: Portfolio, has_labels: bool, settings: Settings) -> Iterator[Output]:
    bundle = portfolio.bundle
    tables = effect_tables(portfolio, settings.grid, over_target=has_labels and bundle.config.data.task == "regression")
    yield "effects", tables["effects"], plots.importance(tables["effects"])
    curves = tables["main_effects"]
    yield "main_effects", curves, plots.curves(curves, list(curves["feature"].unique()[: settings.top]))
    if "pair_effects" in tables:
        yield "pair_effects", tables["pair_effects"], plots.pair_curves(tables["pair_effects"])


def explain_loan(rows: Rows, bundle: Bundle, loan_id: Sequence[str], settings: Settings) -> Iterator[Output]:
    """Its accounts side by side. They are on the margin, which is what Shapley values explain."""
    loans, reference, response = gather(rows, bundle, loan_id), bundle.reference, Response(bundle)
    if len(loans.names) > 1:
        raise InputError(
            f"{len(loans.names):,} rows have that id. Give --id for each id column, or narrow them with --where."
        )
    if reference is None:
        with open_portfolio(rows, bundle) as portfolio:
            reference = portfolio.reference()
    tables = [
        local.contributions(loans, bundle),
        local.lime(loans, response, reference, "code", _LIME_SAMPLES, settings.seed),
        local.leave_one_out(loans, response, reference, "code"),
    ]
    if form_of(bundle.predictor).integrated_gradients:
        tables.append(local.integrated_gradients(loans, bundle, reference, "code"))
    yield "loan", pd.concat(tables), plots.loan(*tables)
