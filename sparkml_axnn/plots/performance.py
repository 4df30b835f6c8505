"""The charts of the validation report. Each table has the column `model`."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sparkml_axnn.plots.bars import grouped_bars
from sparkml_axnn.plots.style import blank_page, legend, look, plain, styled

_GREY = "#777777"


def _lines(axes: Axes, table: pd.DataFrame, x: str, y: str, size: float = 3.5) -> dict[str, object]:
    by_model = enumerate(table.groupby("model", sort=False))
    return {
        str(name): axes.plot(own[x], own[y], markersize=size, linewidth=1.2, **look(series))[0]
        for series, (name, own) in by_model
    }


def _outcome_axis(axes: Axes, label: str, *, is_binary: bool) -> None:
    axes.set_ylabel(label)
    if is_binary:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylim(bottom=0)


@styled
def ranking(roc: pd.DataFrame | None, deciles: pd.DataFrame, note: str) -> Figure:
    """The ROC curve of a binary task, the calibration by decile, and lift where it has a meaning."""
    figure = blank_page("Ranking and calibration", 3.1, f"{note} Decile 1 has the worst scores.")
    panels = list(figure.subplots(1, (roc is not None) + 1 + ("lift" in deciles), squeeze=False)[0])
    if roc is not None:
        axes = panels.pop(0)
        axes.axline((0, 0), slope=1, color=_GREY, linewidth=0.8, linestyle=":")
        _lines(axes, roc, "false_positive_rate", "true_positive_rate", 0)
        axes.set(title="ROC curve", xlabel="Share of good loans", ylabel="Share of bad loans", xlim=(0, 1), ylim=(0, 1))
    axes, ends = panels.pop(0), [deciles["predicted"].min(), deciles["predicted"].max()]
    axes.plot(ends, ends, color=_GREY, linewidth=0.8, linestyle=":")
    legend(figure, _lines(axes, deciles, "predicted", "actual"))
    axes.set(title="Calibration by decile", xlabel="Predicted")
    _outcome_axis(axes, "Actual", is_binary=roc is not None)
    if roc is not None:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    for axes in panels:
        axes.axhline(1, color=_GREY, linewidth=0.8, linestyle=":")
        _lines(axes, deciles, "decile", "lift")
        axes.set(title="Lift", xlabel="Decile", ylabel="Times the overall rate", xticks=range(1, 11))
    return figure


@styled
def strategy(cutoffs: pd.DataFrame, note: str, *, is_binary: bool) -> Figure:
    figure = blank_page(
        "What each cutoff approves", 2.6, note + " A ring marks the cutoff in use." * bool(cutoffs["in_use"].any())
    )
    axes, in_use = figure.subplots(), cutoffs[cutoffs["in_use"].astype(bool)]
    legend(figure, _lines(axes, cutoffs, "approval_rate", "actual_approved"))
    axes.scatter(
        in_use["approval_rate"], in_use["actual_approved"], s=120, facecolors="none", edgecolors="black", zorder=3
    )
    axes.set_xlabel("Approval rate")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _outcome_axis(
        axes, "Bad rate of the approved" if is_binary else "Mean outcome of the approved", is_binary=is_binary
    )
    return figure


@styled
def over_time(periods: pd.DataFrame, standing: str, *, is_binary: bool) -> Figure:
    """Rows that some model was fitted on are faint, and never joined to the judged ones."""
    note = f"Solid lines are {standing} rows. Whiskers span two standard errors."
    figure = blank_page(
        "Predicted against actual, by period",
        2.9,
        note + " Faint lines are the other rows." * bool((periods["sample"] != standing).any()),
    )
    axes, names, handles = figure.subplots(), list(periods["period"].unique()), {}
    periods = periods.assign(place=periods["period"].map(names.index))
    for sample, own in sorted(periods.groupby("sample"), key=lambda item: item[0] == standing):
        before, first = set(axes.get_children()), own[own["model"] == own["model"].iloc[0]]
        actual = axes.errorbar(
            first["place"],
            first["actual"],
            2 * first["error"],
            color="black",
            marker="o",
            markersize=4,
            linewidth=1.5,
            elinewidth=0.6,
        )
        handles = {"actual ": actual, **_lines(axes, own, "place", "predicted")}
        for artist in set(axes.get_children()) - before:
            artist.set_alpha(1 if sample == standing else 0.3)
    axes.set_xticks(
        range(len(names)), [plain(name, 30) for name in names], rotation=40, ha="right", rotation_mode="anchor"
    )
    _outcome_axis(axes, "Bad rate" if is_binary else "Mean outcome", is_binary=is_binary)
    legend(figure, handles)
    return figure


@styled
def shares(
    title: str, values: pd.DataFrame, label: str, note: str = "", *, mark: float | None = None, as_percent: bool = True
) -> Figure:
    figure = blank_page(title, 0.5 + len(values) * (0.14 + 0.09 * values.shape[1]), note)
    axes = figure.subplots()
    bars = grouped_bars(axes, values)
    axes.set_xlabel(label)
    if mark is not None:
        axes.axvline(mark, color="#B00020", linewidth=1, linestyle="--")
    if as_percent:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    legend(figure, bars)
    return figure


@styled
def distributions(bins: dict[str, pd.DataFrame]) -> Figure:
    """A panel for each table of `bin`, `training` and `now`, under its title."""
    across = min(2, len(bins))
    handles: Mapping[str, object] = {}
    down = -(-len(bins) // across)
    figure = blank_page("Training against now", 2.7 * down, "Shares of the scored loans.")
    for place, (title, own) in enumerate(bins.items(), 1):
        own = own.loc[own[["training", "now"]].max(axis=1).nlargest(14).index.sort_values()]
        axes = figure.add_subplot(down, across, place)
        handles = grouped_bars(axes, own.set_index("bin")[["training", "now"]])
        axes.set_title(plain(title, 55))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    legend(figure, handles)
    return figure
