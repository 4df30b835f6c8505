"""Curves over one feature, and families of curves over two."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.plots.panels import ROW_HEIGHT, Panel, is_number, places
from sparkml_axnn.plots.style import Tables, by_model, legend, look, page, plain, styled, unit

if TYPE_CHECKING:
    from sparkml_axnn.model import Model

_CURVES = {"partial_dependence": "Partial dependence", "ale": "ALE", "atdev": "ATDEV", "effect": "Effect"}
_MOST_PANELS, _MOST_CURVES = 60, 12


@styled
def curves(tables: Tables, features: Sequence[str] | None = None, *, ice: pd.DataFrame | None = None) -> Figure:
    """Of `partial_dependence`, `ale` or `atdev`, on one vertical scale. `ice` adds single loans' curves behind."""
    named = by_model(tables)
    together = pd.concat(by_model(named if ice is None else named | {"\0": ice}).values())
    features = list(dict.fromkeys(together["feature"]) if features is None else features)
    if unknown := [name for name in features if name not in set(together["feature"])]:
        raise InputError(f"The table has no curve for {listing(unknown)}.")
    _check_panels(len(features))
    first, handles, shared = next(iter(named.values())), {}, None
    columns, deciles = [name for name in _CURVES if name in first], first.attrs.get("deciles", {})
    title = " and ".join([_CURVES[name] for name in columns] + ["single loans' curves"] * (ice is not None))
    figure = page(title, ROW_HEIGHT * -(-len(features) // 3), first, "Ticks mark deciles." * bool(deciles))
    for index, (feature, place) in enumerate(zip(features, places(figure, len(features), 3), strict=True)):
        points = together[together["feature"] == feature]
        panel = Panel(figure, place, points, feature, shared)
        shared = panel.main
        if ice is not None:
            for _, own in ice[ice["feature"] == feature].groupby("loan"):
                panel.draw(own, "ice", color="#777777", linewidth=0.6, alpha=0.3)
        for series, (model, column) in enumerate((model, column) for model in named for column in columns):
            name = " ".join([model, _CURVES[column] * (len(columns) > 1)]).strip()
            handles[name] = panel.draw(named[model][named[model]["feature"] == feature], column, **look(series))
        panel.tick(deciles.get(feature, []))
        panel.main.set_ylabel(unit(first) if index % 3 == 0 else "")
        if "correlated_with" in points and len(partners := points["correlated_with"].dropna()):
            panel.main.set_title(
                f"Caution: correlated with {plain(partners.iloc[0], 24)}", size=8, color="#B00020", loc="left"
            )
    legend(figure, handles)
    return figure


@styled
def pair_curves(table: pd.DataFrame) -> Figure:
    """Of `partial_dependence_2d`: a curve for each value of the second feature. Parallel curves mean no interaction."""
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


def effects(model: "Model", table: pd.DataFrame, order: int = 1, top: int = 9) -> Figure:
    """A ridge model's largest main effects, or with `order=2` its largest pairs. `table` is `model.effects(df)`."""
    terms = table[table["order"] == order]["term"][:top]
    if order not in (1, 2) or not len(terms):
        raise InputError(f"Only terms of order 1 and 2 can be drawn, and there must be some; got order {order}.")
    made = {
        "scale": "log_odds" if model.bundle.is_log_odds else "prediction",
        "rows": table["rows"].iloc[0],
        "method": table["method"].iloc[0],
    }
    drawn = pd.concat(_long(model.effect_curve(term, 30 if order == 1 else 8), order) for term in terms).assign(**made)
    return curves(drawn) if order == 1 else pair_curves(drawn.assign(share=1))


def _long(curve: pd.DataFrame, order: int) -> pd.DataFrame:
    """From a column for each feature to the columns of a partial dependence."""
    long, names = (
        curve[["effect"]].copy(),
        [name for name in curve.columns[:-1] if name.removeprefix("special_") not in set(curve) - {name}],
    )
    for suffix, name in zip([""] if order == 1 else ["_1", "_2"], names, strict=True):
        values, special = curve[name].astype(object), curve.get(f"special_{name}", pd.Series(None, curve.index, object))
        labels = values.map(lambda value: value if isinstance(value, str) else f"{value:,.4g}", na_action="ignore")
        long[f"feature{suffix}"], long[f"value{suffix}"] = name, values
        long[f"label{suffix}"] = labels.combine_first(special.map("special {}".format, na_action="ignore")).fillna(
            "missing"
        )
    return long


def _check_panels(count: int) -> None:
    if not 0 < count <= _MOST_PANELS:
        raise InputError(f"A figure holds from 1 to {_MOST_PANELS} panels; got {count}. Select some features or pairs.")
