"""A search's progress, and what each setting did to its metric."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from sparkml_axnn.config.tuning import HIGHER_IS_BETTER
from sparkml_axnn.plots.panels import ROW_HEIGHT, places
from sparkml_axnn.plots.style import blank_page, legend, look, plain, styled

_LABELS = {"auc": "AUC", "ks": "KS", "log_loss": "log-loss", "mse": "MSE"}


def _page(title: str, height: float, trials: pd.DataFrame) -> tuple[Figure, pd.DataFrame, bool]:
    """Also the trials that have a value, and whether a higher one is better."""
    done, is_rising = trials.dropna(subset="value"), trials["metric"].iloc[0] in HIGHER_IS_BETTER
    note = f"{len(trials):,} trials, of which {len(trials) - len(done):,} failed."
    note += f" {'Higher' if is_rising else 'Lower'} is better."
    return blank_page(title, height, f"{note} Trials far worse than the rest are drawn on the edge."), done, is_rising


def _scatter(axes: Any, x: pd.Series, done: pd.DataFrame, is_rising: bool) -> dict[str, object]:
    values, budgets = done["value"], done.get("budget", pd.Series(0, done.index))
    best, middle = values.max() if is_rising else values.min(), values.median()
    shown = values.clip(*sorted([best, best + 5 * (middle - best)])) if middle != best else values
    handles = {}
    for series, budget in enumerate(sorted(set(budgets), reverse=True)):
        own = budgets == budget
        handles[f"budget {budget:,}" if budget else "trial"] = axes.scatter(
            x[own], shown[own], s=16, alpha=0.7, **look(series)
        )
    won = done["status"] == "winner"
    handles["winner"] = axes.scatter(x[won], shown[won], s=130, marker="*", color="black")
    return handles


@styled
def search_progress(trials: pd.DataFrame) -> Figure:
    """Of `model.trials()`."""
    figure, done, is_rising = _page("Progress of the search", 3.5, trials)
    axes, done = figure.subplots(), done.sort_values("finished_at")
    handles = _scatter(axes, done["finished_at"], done, is_rising)
    limits, best = axes.get_ylim(), done["value"].cummax() if is_rising else done["value"].cummin()
    (handles["best so far"],) = axes.step(done["finished_at"], best, where="post", color="black", linewidth=1)
    axes.set(xlabel="seconds", ylabel=_LABELS[done["metric"].iloc[0]], ylim=limits)
    legend(figure, handles)
    return figure


@styled
def search_settings(trials: pd.DataFrame) -> Figure:
    """Of `model.trials()`: each trial's metric against each setting."""
    names = [name for name in trials if name.startswith("model.")]
    figure, done, is_rising = _page("Each setting's effect", ROW_HEIGHT * -(-len(names) // 3), trials)
    for index, (name, place) in enumerate(zip(names, places(figure, len(names), 3), strict=True)):
        axes, x = figure.add_subplot(place), done[name]
        if not pd.api.types.is_numeric_dtype(x):
            codes, levels = pd.factorize(x.astype(str), sort=True)
            x = pd.Series(codes, done.index)
            axes.set_xticks(range(len(levels)), list(map(plain, levels)), rotation=20)
        elif x.min() > 0 and x.max() > 10 * x.min() and np.median(x) < (x.min() + x.max()) / 3:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        handles = _scatter(axes, x, done, is_rising)
        axes.set(xlabel=name.removeprefix("model."), ylabel=_LABELS[done["metric"].iloc[0]] * (index % 3 == 0))
    legend(figure, handles)
    return figure
