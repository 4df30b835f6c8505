"""One feature's panel: its numbers along a line, and its levels, special values and missing beside them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from sparkml_axnn.plots.style import plain

ROW_HEIGHT = 2.4


def is_number(points: pd.DataFrame) -> pd.Series:
    return points["value"].map(lambda value: isinstance(value, float) and not np.isnan(value)).astype(bool)


def places(figure: Figure, count: int, across: int) -> Iterator[Any]:
    grid = figure.add_gridspec(-(-count // across), min(across, count))
    return (grid[index] for index in range(count))


class Panel:
    """`points` has the `value` and `label` of all that it will show."""

    def __init__(self, figure: Figure, place: Any, points: pd.DataFrame, name: str, share_with: Any = None) -> None:
        numeric = is_number(points)
        self._states = list(dict.fromkeys(points["label"][~numeric]))
        widths = [10] * bool(numeric.any()) + [0.4 + min(len(self._states), 6)] * bool(self._states)
        cells = place.subgridspec(1, len(widths), width_ratios=widths, wspace=0)
        self.main = self.side = figure.add_subplot(cells[0], sharey=share_with)
        self.main.set_xlabel(plain(name))
        if len(widths) == 2:
            self.side = figure.add_subplot(cells[1], sharey=self.main)
            self.side.tick_params(left=False, labelleft=False)
            self.side.spines["left"].set_visible(False)
        if numeric.any():
            numbers = points["value"][numeric].astype(float)
            self.main.xaxis.set_major_locator(MaxNLocator(4, integer=bool((numbers % 1 == 0).all())))
            self.main.xaxis.set_major_formatter(StrMethodFormatter("{x:,.7g}"))
        if self._states:
            is_crowded = len(widths) == 2 or len(self._states) > 8
            turn = {"rotation": 90} if is_crowded else {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
            self.side.set_xticks(range(len(self._states)), [plain(state, 16) for state in self._states], size=8, **turn)
            self.side.set_xlim(-0.6, len(self._states) - 0.4)

    def draw(self, points: pd.DataFrame, column: str, *, marker: str = "o", **look: Any) -> Any:
        numeric, size = is_number(points), 3 if look.get("alpha") is None else 0
        line, dots = points[numeric], points[~numeric & points["label"].isin(self._states)]
        (handle,) = self.main.plot(line["value"].astype(float), line[column], marker=marker, markersize=size, **look)
        spots = [self._states.index(label) for label in dots["label"]]
        self.side.plot(spots, dots[column], linestyle="none", marker=marker, markersize=3 + size / 1.5, **look)
        return handle

    def tick(self, deciles: Sequence[float]) -> None:
        if deciles:
            self.main.vlines(deciles, 0, 0.04, transform=self.main.get_xaxis_transform(), color="black", linewidth=0.8)
