"""The terms of the ridge decomposition over rows: their importance, their curves, and each row's values."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.diagnostics.decomposition import Decomposition
from sparkml_axnn.diagnostics.dependence import curves_table, surface_table
from sparkml_axnn.diagnostics.interactions import PAIR_GRID, PAIRS_DRAWN
from sparkml_axnn.diagnostics.portfolio import Portfolio
from sparkml_axnn.diagnostics.response import Response, recorded
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError, check_count
from sparkml_axnn.examples.carrying import carried_columns
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.reasons.no_score import SCORABLE


def effects(portfolio: Portfolio, *, over_target: bool) -> pd.DataFrame:
    """Importance is a term's variance over the target's, or else over the margin's."""
    parts = Decomposition(portfolio.bundle)
    # Squares about zero would cancel for a large mean.
    centre = _terms(parts, over_target, portfolio.sample).mean(axis=1)
    weight, sums, squares = portfolio.fold(partial(_moments, parts, over_target, centre))
    *variances, total = np.maximum(squares / weight - (sums / weight) ** 2, 0)
    table = pd.DataFrame(
        {"term": parts.names, "order": list(map(len, parts.terms)), "importance": np.divide(variances, total or np.nan)}
    ).sort_values("importance", ascending=False, kind="stable")
    scale = f"share of the {'target' if over_target else 'margin'}'s variance"
    return recorded(table, scale, portfolio.n_rows, "ridge decomposition")


def _terms(parts: Decomposition, over_target: bool, examples: Examples) -> NDArray[np.float64]:
    values = parts.values(examples.matrix)
    return np.vstack([values, examples.label if over_target else values.sum(axis=0)])


def _moments(
    parts: Decomposition, over_target: bool, centre: NDArray[np.float64], examples: Examples
) -> tuple[NDArray[np.float64], ...]:
    gaps, weight = _terms(parts, over_target, examples) - centre[:, None], examples.weight
    return weight.sum(keepdims=True), (gaps * weight).sum(axis=1), (gaps**2 * weight).sum(axis=1)


def effect_curves(portfolio: Portfolio, order: int, top: int | None, grid: int) -> pd.DataFrame:
    """The `top` main effects or pairs, laid out as a partial dependence is. The grid's sample ranks them."""
    check_count("order", order, 1, 2)
    check_count("top", 1 if top is None else top, 1, 10_000)
    parts, sample, features = Decomposition(portfolio.bundle), portfolio.sample, portfolio.bundle.encoder.features
    values = parts.values(sample.matrix)
    spreads = np.average((values - np.average(values, 1, sample.weight)[:, None]) ** 2, 1, sample.weight)
    places = [place for place in np.argsort(-spreads, kind="stable") if len(parts.terms[place]) == order][:top]
    if not places:
        raise InputError("The model has no effect of just two features. `effects` lists its terms.")
    tables = []
    for place in places:
        axes = sorted(
            portfolio.axes([features[index] for index in parts.terms[place]], grid), key=lambda axis: -len(axis.numbers)
        )
        picks, cells = np.indices(list(map(len, axes))), [axis.cells(sample.matrix) for axis in axes]
        matrix = np.zeros((picks[0].size, sample.matrix.shape[1]), np.float32)  # The term reads no other column.
        for axis, own in zip(axes, picks, strict=True):
            matrix[:, axis.columns] = axis.points[own.ravel()]
        effect, shares = parts.values(matrix)[place].reshape(picks[0].shape), np.zeros(np.add(picks[0].shape, 1))
        np.add.at(shares, tuple(cells), sample.weight / sample.weight.sum())
        if order == 1:
            tables.append(curves_table(portfolio, axes, shares[None], effect=[effect]))
        else:
            held = [axis.table()[np.isin(range(len(axis)), own)] for axis, own in zip(axes, cells, strict=True)]
            tables.append(surface_table(*held, effect=effect, share=shares))
    table = pd.concat(tables)
    table.attrs["deciles"] = {name: ticks for own in tables for name, ticks in own.attrs.get("deciles", {}).items()}
    return recorded(table, Response(portfolio.bundle).unit, len(sample.key), "ridge decomposition")


def effect_values(rows: Rows, bundle: Bundle) -> Rows:
    """Each row's ids, then `intercept` and one `effect_TERM` column for each term; null where it has no score."""
    parts = Decomposition(bundle)
    schema = pa.schema(dict.fromkeys(["intercept", *(f"effect_{name}" for name in parts.names)], pa.float64()))
    return rows.map(partial(_values, parts, schema), schema, bundle.inputs, carried_columns(rows, bundle, schema))


def _values(parts: Decomposition, schema: pa.Schema, batch: pa.RecordBatch) -> pa.RecordBatch:
    scored = parts.bundle.rules.first_met(batch) == SCORABLE
    values = np.full((len(schema), len(batch)), parts.intercept)
    values[1:, scored] = parts.values(parts.bundle.encoder.encode(batch.filter(scored)).matrix)
    return pa.record_batch([pa.array(column, mask=~scored) for column in values], schema=schema)


def effect_tables(portfolio: Portfolio, grid: int, *, over_target: bool) -> dict[str, pd.DataFrame]:
    """What `explain` and `report` show."""
    tables = {
        "effects": effects(portfolio, over_target=over_target),
        "main_effects": effect_curves(portfolio, 1, None, grid),
    }
    if (tables["effects"]["order"] == 2).any():
        tables["pair_effects"] = effect_curves(portfolio, 2, PAIRS_DRAWN, PAIR_GRID)
    return tables
