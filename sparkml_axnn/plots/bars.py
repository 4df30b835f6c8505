"""Bar charts: of importance, and of one loan's explanations."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sparkml_axnn.errors import InputError
from sparkml_axnn.plots.style import Tables, by_model, legend, look, page, plain, styled, unit

_IMPORTANCES = {  # by the column that names the bars
    "term": ("Importance of the effects", "importance"),
    "text": ("Mean absolute contribution", "mean_absolute_contribution"),
    "feature": ("Permutation importance", "importance"),
    "code": ("Permutation importance of the reason codes", "importance"),
}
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
    key = next(name for name in _IMPORTANCES if name in first)
    title, column = _IMPORTANCES[key]
    indexed = {model: table.set_index(_described(table) if key == "text" else key) for model, table in named.items()}
    values = pd.DataFrame({model: table[column] for model, table in indexed.items()})
    spreads = pd.DataFrame({model: table.get("std") for model, table in indexed.items()}, values.index, dtype=float)
    note = "Whiskers span one standard deviation between repeats." if spreads.notna().any(axis=None) else ""
    return _bars(title, values, spreads, top, first, note)


@styled
def loan(*tables: pd.DataFrame, top: int = 15) -> Figure:
    """One loan's `contributions`, `lime`, `leave_one_out` and `integrated_gradients`, side by side."""
    both = pd.concat(by_model(dict(zip(map(str, range(len(tables))), tables, strict=True))).values())
    if both["loan"].nunique() != 1 or both.duplicated(["method", key := "code" if "code" in both else "feature"]).any():
        raise InputError("This plot is of one loan. Select its lines from the tables.")
    values = both.groupby(key, sort=False)[[name for name in _LOCAL if name in both]].first().rename(columns=_LOCAL)
    made = both.assign(method="; ".join(both["method"].unique()), rows=both["rows"].max())
    return _bars(f"Loan {plain(both['loan'].iloc[0])} against the reference", values, values * np.nan, top, made, "")


def _described(table: pd.DataFrame) -> pd.Series:
    return table["code"].where(table["code"] == table["text"], table["code"] + "  " + table["text"])


def _bars(title: str, values: pd.DataFrame, spreads: pd.DataFrame, top: int, made: pd.DataFrame, note: str) -> Figure:
    order = values.abs().max(axis=1).sort_values(ascending=False, kind="stable").index[:top]
    count, note = values.shape[1], f"The largest {len(order)} of {len(values)}. {note}" if len(values) > top else note
    figure = page(title, 0.6 + len(order) * (0.12 + 0.12 * count), made, note)
    axes, thickness = figure.subplots(), 0.8 / count
    handles: Mapping[str, object] = {
        name: axes.barh(
            np.arange(len(order)) + (series - (count - 1) / 2) * thickness,
            values.loc[order, name],
            thickness,
            xerr=spreads.loc[order, name] if spreads[name].notna().any() else None,
            color=look(series)["color"],
            error_kw={"elinewidth": 0.8},
        )
        for series, name in enumerate(values)
    }
    axes.set_yticks(range(len(order)), [plain(name, 55) for name in order])
    axes.set(ylim=(len(order) - 0.4, -0.6), xlabel=unit(made))
    axes.axvline(0, color="black", linewidth=0.8)
    axes.grid(False, axis="y")
    legend(figure, handles)
    return figure
