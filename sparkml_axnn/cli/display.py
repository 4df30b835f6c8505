"""Results, printed for people. Users' text is never read as markup."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from sparkml_axnn.reporting.document import Document


def _cell(value: Any) -> Text:
    if isinstance(value, float):
        return Text(f"{value:.4f}" if abs(value) < 1e4 else f"{value:.4g}")
    return Text("" if value is None else f"{value:,}" if isinstance(value, int) else str(value))


def _print(title: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    table = Table(*header, title=Text(title), title_justify="left", box=None, min_width=len(title))
    for row in rows:
        table.add_row(*map(_cell, row))
    Console().print(table, "")


def show_metrics(metrics: Mapping[str, Mapping[str, Any]]) -> None:
    names = list(next(iter(metrics.values())))
    _print("Metrics", ["", *metrics], [[name, *(figures[name] for figures in metrics.values())] for name in names])


def show_settings(title: str, settings: Mapping[str, Any]) -> None:
    _print(title, ["setting", "value"], [[name, str(value)] for name, value in settings.items()])


def show_counts(title: str, counts: Mapping[str, int]) -> None:
    _print(title, ["", "loans"], [[name.replace("_", " "), count] for name, count in counts.items()])


def show_findings(document: "Document") -> None:
    header = ["", "model", "finding"] if any(own.model for own in document.findings) else ["", "finding"]
    _print(
        document.verdict, header, [[own.level, *[own.model] * (len(header) - 2), own.text] for own in document.findings]
    )


def show_loan(loan: Mapping[str, Any], ids: Sequence[str]) -> None:
    """One row of scores, with its reasons."""
    name = " ".join(str(loan[column]) for column in ids)
    outcome = (
        "no score"
        if loan["score"] is None
        else f"score {loan['score']:.4f}" + (", adverse" if loan.get("adverse") else "")
    )
    slots = [
        column.removesuffix("code")
        for column in loan
        if column.startswith("reason_") and column.endswith("_code") and column not in ids
    ]
    reasons = [
        [loan[slot + part] for part in ("code", "text", "contribution")] for slot in slots if loan[slot + "code"]
    ]
    _print(f"Loan {name}: {outcome}", ["code", "reason", "contribution"], reasons)
