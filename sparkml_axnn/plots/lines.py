"""Curves over one feature, and families of curves over two."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from sparkml_axnn.diagnostics.correlation import TOO_CORRELATED
from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.plots.panels import ROW_HEIGHT, Panel, is_number, places
from sparkml_axnn.plots.style import Tables, by_model, legend, look, need, page, plain, styled, unit, wrapped

_CURVES = {"partial_dependence": "Partial dependence", "ale": "ALE", "atdev": "ATDEV", "effect": "Effects"}
_MOST_PANELS, _MOST_CURVES, _MOST_LEVELS = 60, 12, 20


@styled
def curves(
    tables: Tables,
    features: Sequence[str] | None = None,
    *,
    ice: pd.DataFrame | None = None,
    models: Sequence[str] = (),
) -> Figure:
    """Of `partial_dependence`, `ale`, `atdev` or `effect_curves`. `ice` adds single loans' curves behind.

    `models` lists all the models of a page, so that each keeps its colour in a plot of some.
    """
    named = by_model(tables)
    together = pd.concat(by_model(named if ice is None else named | {"\0": ice}).values())
    need(together, "feature", _CURVES)
    features = list(dict.fromkeys(together["feature"] if features is None else np.atleast_1d(features).tolist()))
    if unknown := [name for name in features if name not in set(together["feature"])]:
        raise InputError(f"The table has no curve for {listing(unknown)}.")
    _check_panels(len(features))
    first, handles, shared = next(iter(named.values())), {}, None
    columns, deciles = [name for name in _CURVES if name in first], first.attrs.get("deciles", {})
    title = " and ".join([_CURVES[name] for name in columns] + ["single loans' curves"] * (ice is not None))
    figure = page(title, ROW_HEIGHT * -(-len(features) // 3), first, "Ticks mark deciles." * bool(deciles))
    for index, (feature, place) in enumerate(zip(features, places(figure, len(features), 3), strict=True)):
        points, cautions = _drawn_points(together[together["feature"] == feature])
        panel = Panel(figure, place, points, feature, shared)
        shared = panel.main
        if ice is not None:
            for _, own in ice[ice["feature"] == feature].groupby("loan"):
                panel.draw(own, "ice", color="#777777", linewidth=0.6, alpha=0.3)
        for series, (model, column) in enumerate((model, column) for model in named for column in columns):
            name = " ".join([model, _CURVES[column] * (len(columns) > 1)]).strip()
            handles[name] = panel.draw(
                named[model][named[model]["feature"] == feature],
                column,
                **look(models.index(model) if models else series),
            )
        panel.tick(deciles.get(feature, []))
        panel.main.set_ylabel(unit(first) if index % 3 == 0 else "")
        _caution(panel, cautions)
    legend(figure, handles)
    return figure


def _drawn_points(points: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """With no more levels than can be read, and what the reader should be told."""
    partners = points.get("correlated_with", pd.Series()).dropna()
    cautions = [f"correlated with {partners.iloc[0]}"] if len(partners) else []
    shares = points[~is_number(points)].groupby("label")["share"].max()
    if len(shares) > _MOST_LEVELS:
        kept = shares.nlargest(_MOST_LEVELS)
        points = points[points["label"].isin(kept.index)]
        cautions.append(f"only the {_MOST_LEVELS} commonest levels, with {kept.sum():.0%} of the weight")
    return points, cautions


def _caution(panel: Panel, cautions: list[str]) -> None:
    if cautions:
        panel.main.set_title(wrapped(f"Caution: {'; '.join(cautions)}", 45), size=8, color="#B00020", loc="left")


@styled
def pair_curves(table: pd.DataFrame) -> Figure:
    """Of `partial_dependence_2d` or `effect_curves`: a curve for each value of the second feature."""
    need(table, "feature_1", _CURVES)
    pairs = list(by_model(table)[""].groupby(["feature_1", "feature_2"], sort=False))
    _check_panels(len(pairs))
    column = next(name for name in _CURVES if name in table)
    figure = page(
        f"{_CURVES[column]} of pairs",
        1.25 * ROW_HEIGHT * -(-len(pairs) // 2),
        table,
        "Parallel curves mean no interaction.",
    )
    for ((first, second), lines), place in zip(pairs, places(figure, len(pairs), 2), strict=True):
        lines = lines.rename(columns={"value_1": "value", "label_1": "label"})
        panel, handles = Panel(figure, place, lines, first), {}
        for label, style in _family(lines).items():
            handles[f" {plain(label, 14)}"] = panel.draw(lines[lines["label_2"] == label], column, **style)
        panel.main.set_ylabel(unit(table))
        if "correlation" in lines and abs(correlation := lines["correlation"].iloc[0]) >= TOO_CORRELATED:
            _caution(
                panel,
                [f"correlated {correlation:.2f}, and {np.mean(lines['share'] == 0):.0%} of the points hold no loan"],
            )
        heading = {"title": plain(second, 22), "title_fontsize": 8, "alignment": "left"}
        panel.side.legend(handles.values(), handles, loc="upper left", bbox_to_anchor=(1, 1), fontsize=7, **heading)
    return figure


def _family(lines: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Numbers run from dark to light. Of too many curves, those of the most rows are kept."""
    heaviest = lines.groupby("label_2", sort=False)["share"].sum().nlargest(_MOST_CURVES).index
    seconds = lines[lines["label_2"].isin(heaviest)].drop_duplicates("label_2")
    numeric = is_number(seconds.assign(value=seconds["value_2"]))
    shades = colormaps["viridis"](np.linspace(0, 0.9, numeric.sum()))
    styles = {label: {"color": shade} for label, shade in zip(seconds["label_2"][numeric], shades, strict=True)}
    return styles | {label: look(series + bool(styles)) for series, label in enumerate(seconds["label_2"][~numeric])}


def _check_panels(count: int) -> None:
    if not 0 < count <= _MOST_PANELS:
        raise InputError(f"A figure holds from 1 to {_MOST_PANELS} panels; got {count}. Select some features or pairs.")
