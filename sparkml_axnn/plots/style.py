"""What all the plots share."""

import io
import textwrap
from collections.abc import Callable, Collection, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeAlias

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from sparkml_axnn.errors import InputError, listing

Tables: TypeAlias = pd.DataFrame | Mapping[str, pd.DataFrame]
Arguments = ParamSpec("Arguments")
WIDTH = 10  # inches
# Okabe and Ito's colours, which colour-blind readers can tell apart, each with a marker for print in grey.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MARKERS = "os^Dv<>P"
_SETTINGS: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
}
_UNITS = {
    "log_odds": "log-odds",
    "fall in auc": "fall in AUC",
    "rise in mse": "rise in MSE",
    "rise in log_loss": "rise in log-loss",
}


def styled(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    @wraps(draw)
    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> Figure:
        with matplotlib.rc_context(_SETTINGS):
            return draw(*arguments, **options)

    return run


def image(figure: Figure, file_format: str) -> bytes:
    figure.savefig(content := io.BytesIO(), format=file_format)
    return content.getvalue()


def look(series: int) -> dict[str, Any]:
    return {"color": _COLOURS[series % len(_COLOURS)], "marker": _MARKERS[series % len(_MARKERS)]}


def plain(text: object, width: int = 40) -> str:
    """Users' text, cut to fit. Between two dollar signs, matplotlib would read it as a formula."""
    whole = str(text)
    return (whole if len(whole) <= width else whole[: width - 1] + "…").replace("$", r"\$")


def wrapped(text: str, width: int, lines: int = 4) -> str:
    return plain(textwrap.fill(text, width, max_lines=lines, placeholder=" …"), 5 * width)


def unit(table: pd.DataFrame) -> str:
    return str(_UNITS.get(scale := table["scale"].iloc[0], scale))


def need(table: pd.DataFrame, key: str | None, figures: Collection[str]) -> None:
    if (key and key not in table) or not any(name in table for name in figures):
        wanted = listing(figures) + (f" by {key}" if key else "")
        raise InputError(f"This plot draws one of {wanted}, but the table has {listing(table)}.")


def by_model(tables: Tables) -> dict[str, pd.DataFrame]:
    named = {"": tables} if isinstance(tables, pd.DataFrame) else dict(tables)
    if not named or any(table.empty for table in named.values()):
        raise InputError("There is nothing to draw: a table is empty.")
    if len(scales := {scale for table in named.values() for scale in table["scale"]}) > 1:
        raise InputError(f"One plot cannot mix the scales {listing(sorted(scales))}. Compute the tables on one.")
    return named


def blank_page(title: str, height: float, note: str) -> Figure:
    figure = Figure((WIDTH, height + 0.8), dpi=150, layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", fontsize=12, fontweight="bold")
    figure.supxlabel(textwrap.fill(note.strip(), 170), x=0.01, ha="left", fontsize=8, color="#555555")
    return figure


def page(title: str, height: float, table: pd.DataFrame, note: str = "") -> Figure:
    """With a footnote that says how the table was made."""
    return blank_page(title, height, f"{note} {table['rows'].iloc[0]:,} rows. Method: {table['method'].iloc[0]}.")


def legend(figure: Figure, handles: Mapping[str, Any]) -> None:
    if len(handles) > 1:
        # The space keeps a name that starts with an underscore from being dropped.
        names = [f" {plain(name, 70)}" for name in handles]
        is_short = sum(map(len, names)) < 60
        figure.legend(
            handles.values(),
            names,
            loc="outside upper right" if is_short else "outside right upper",
            ncols=len(names) if is_short else 1,
        )
