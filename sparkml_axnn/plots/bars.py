"""Bar charts: of importance, and of one loan's explanations."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparkml_axnn.errors import InputError
from sparkml_axnn.plots.style import Tables, by_model, legend, look, need, page, plain, styled, unit, wrapped

_LOCAL = {
    "contribution": "Shapley",
    "lime": "LIME",
    "leave_one_out": "Leave one out",
    "integrated_gradient": "Integrated gradients",
}


@styled
def importance(tables: Tables, top: int = 20) -> Figure:
    """Of `permutation_importance`, `mean_contributions` or `effects`."""
    named = by_model(tables)
    first = next(iter(named.values()))
    need(first, None, ("importance", "mean_absolute_contribution"))
    column = "importance" if "importance" in first else "mean_absolute_contribution"
    title = (
        "Permutation importance"
        if "std" in first
        else "Importance of the effects"
        if "term" in first
        else "Mean absolute contribution"
    )
    indexed = {model: table.set_index(_names(table)) for model, table in named.items()}
    values = pd.DataFrame({model: table[column] for model, table in indexed.items()})
    spreads = pd.DataFrame({model: table.get("std") for model, table in indexed.items()}, values.index, dtype=float)
    note = "Whiskers span one standard deviation between repeats." if spreads.notna().any(axis=None) else ""
    return _bars(title, values, spreads, top, first, note)


@styled
def loan(*tables: pd.DataFrame, top: int = 15) -> Figure:
    """One loan's `contributions`, `lime`, `leave_one_out` and `integrated_gradients`, side by side."""
    both = pd.concat(by_model(dict(zip(map(str, range(len(tables))), tables, strict=True))).values())
    if both["loan"].nunique() != 1 or both.assign(name=_names(both)).duplicated(["method", "name"]).any():
        raise InputError("This plot is of one loan. Select its lines from the tables.")
    values = (
        both.groupby(_names(both).to_numpy(), sort=False)[[name for name in _LOCAL if name in both]]
        .first()
        .rename(columns=_LOCAL)
    )
    made = both.assign(method="; ".join(both["method"].unique()), rows=both["rows"].max())
    return _bars(f"Loan {plain(both['loan'].iloc[0])} against the reference", values, values * np.nan, top, made, "")


def _names(table: pd.DataFrame) -> pd.Series:
    if "code" in table:
        return code_names(table)
    return table["term"].str.replace(":", " : ") if "term" in table else table["feature"]


def _bars(title: str, values: pd.DataFrame, spreads: pd.DataFrame, top: int, made: pd.DataFrame, note: str) -> Figure:
    order = values.abs().max(axis=1).sort_values(ascending=False, kind="stable").index[:top]
    count, note = (
        values.shape[1],
        f"The largest {len(order)} of {len(values)}. {note}".strip() if len(values) > top else note,
    )
    figure = page(title, 0.6 + len(order) * (0.12 + 0.12 * count), made, note)
    axes = figure.subplots()
    legend(figure, grouped_bars(axes, values.loc[order], spreads.loc[order]))
    axes.set_xlabel(unit(made))
    return figure


def grouped_bars(axes: Axes, values: pd.DataFrame, spreads: pd.DataFrame | None = None) -> Mapping[str, object]:
    """A group for each line of `values`, with a bar for each column."""
    count, places = values.shape[1], np.arange(len(values))
    handles = {
        str(name): axes.barh(
            places + (series - (count - 1) / 2) * 0.8 / count,
            values[name],
            0.8 / count,
            xerr=spreads[name] if spreads is not None and spreads[name].notna().any() else None,
            color=look(series)["color"],
            error_kw={"elinewidth": 0.8},
        )
        for series, name in enumerate(values)
    }
    axes.set_yticks(places, [wrapped(str(name), 60, 2) for name in values.index])
    axes.set_ylim(len(values) - 0.4, -0.6)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.grid(False, axis="y")
    return handles


def code_names(lines: pd.DataFrame) -> pd.Series:
    return (lines["code"] + "  " + lines["text"]).where(
        lines["code"].notna() & (lines["code"] != lines["text"]), lines["text"]
    )
