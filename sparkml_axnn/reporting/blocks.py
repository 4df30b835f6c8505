"""The pieces of a page. They hold plain text, which the template escapes."""

import base64
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from sparkml_axnn.plots.style import image

Format = Callable[[Any], str]
Columns = Mapping[str, tuple[str, Format]]  # each one's heading, and how it is shown
count: Format = "{:,.0f}".format
three: Format = "{:z.3f}".format
two: Format = "{:z.2f}".format


class Words(NamedTuple):
    kind: str
    text: str


class Chart(NamedTuple):
    title: str
    svg: str
    kind: str = "chart"


class Table(NamedTuple):
    title: str
    headings: list[str]
    styles: list[str]  # by column
    lines: list[tuple[str, list[str]]]  # each one's style and cells
    kind: str = "table"


Block = str | Words | Chart | Table


class Section(NamedTuple):
    title: str
    blocks: list[Block]


def heading(text: str) -> Words:
    return Words("heading", text)


def note(text: str) -> Words:
    return Words("note", text)


def chart(figure: Figure) -> Chart:
    """As an image, where nothing in it can run or fetch."""
    return Chart(figure.get_suptitle(), base64.b64encode(image(figure, "svg")).decode())


def table(title: str, frame: pd.DataFrame, columns: Columns, marked: Iterable[bool] | None = None) -> Table:
    """Columns that the frame lacks are left out. A line that is `small` gets a dagger."""
    shown, lines = {name: own for name, own in columns.items() if name in frame}, []
    for line, is_marked in zip(
        frame.to_dict("records"), [False] * len(frame) if marked is None else marked, strict=True
    ):
        cells = ["" if pd.isna(line[name]) else show(line[name]) for name, (_, show) in shown.items()]
        cells[0] += " †" * bool(line.get("small"))
        lines.append(("small" if line.get("small") else "marked" * bool(is_marked), cells))
    return Table(
        title,
        [own for own, _ in shown.values()],
        ["text" if show is str else "figure" for _, show in shown.values()],
        lines,
    )


def side_by_side(title: str, by_model: Mapping[str, Mapping[str, Any]]) -> Table:
    """A column for each model, and a line for each key that any has."""
    keys = dict.fromkeys(key for own in by_model.values() for key in own)
    lines = [("", [key, *(str(own.get(key, "")) for own in by_model.values())]) for key in keys]
    return Table(title, ["", *by_model], ["text"] * (1 + len(by_model)), lines)
