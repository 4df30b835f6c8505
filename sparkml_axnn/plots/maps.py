"""A heat map of pairs of features."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sparkml_axnn.plots.style import by_model, need, page, plain, styled, unit

_TITLES = {"h_absolute": "Interactions: absolute H", "h": "Interactions: relative H", "correlation": "Correlations"}


@styled
def heat_map(table: pd.DataFrame, column: str | None = None, top: int = 15) -> Figure:
    """Of `h_statistics` or `correlations`, for the `top` features of the strongest pairs."""
    need(table, "feature_1", [column] if column else _TITLES)
    column = column or next(name for name in _TITLES if name in by_model(table)[""])
    strongest = table.sort_values(column, key=np.abs, ascending=False, kind="stable")
    every = list(dict.fromkeys(strongest[["feature_1", "feature_2"]].to_numpy().ravel()))
    names, half = every[:top], table.pivot(index="feature_1", columns="feature_2", values=column)
    square = half.reindex(index=names, columns=names).to_numpy()
    cells = np.where(np.tri(len(names), k=-1), np.fmax(square, square.T), np.nan)[1:, :-1]
    note = f"The {top} of {len(every)} features that are in the strongest pairs." if len(every) > top else ""
    figure, is_signed = page(_TITLES[column], 2 + 0.36 * len(names), table, note), column == "correlation"
    axes, limit = figure.subplots(), 1 if is_signed else np.nanmax(cells) or 1
    image = axes.imshow(
        cells, cmap="RdBu_r" if is_signed else "Blues", vmin=-limit * is_signed, vmax=limit, aspect="auto"
    )
    digits = max(0, 2 - int(np.ceil(np.log10(limit))))
    for row, place in zip(*np.nonzero(~np.isnan(cells)), strict=True):
        shade = "white" if abs(cells[row, place]) > 0.6 * limit else "black"
        axes.text(place, row, f"{cells[row, place]:z,.{digits}f}", ha="center", va="center", size=8, color=shade)
    axes.set_xticks(
        range(len(names) - 1), [plain(name, 28) for name in names[:-1]], rotation=40, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(range(len(names) - 1), [plain(name, 28) for name in names[1:]])
    axes.grid(False)
    figure.colorbar(image, label=unit(table) if column == "h_absolute" else "", shrink=0.7)
    return figure
