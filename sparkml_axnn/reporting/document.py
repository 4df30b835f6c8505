"""A page for people, and the same figures as JSON."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, StrictUndefined
from pydantic_core import to_json

from sparkml_axnn.errors import InputError
from sparkml_axnn.io.publishing import GENERATOR, FolderKind, check_file, publish_file, publishing
from sparkml_axnn.io.store import Location, PathName, locate
from sparkml_axnn.reporting.blocks import Section
from sparkml_axnn.validation.finding import Finding
from sparkml_axnn.version import __version__, provenance

MONITOR_FOLDER = FolderKind("a folder of monitoring results", "monitor.json", r"monitor\.html")


@dataclass(frozen=True, repr=False)
class Document:
    title: str
    subtitle: str
    verdict: str
    findings: list[Finding]
    tables: dict[str, pd.DataFrame]
    facts: dict[str, Any]
    sections: Sequence[Section]
    made: Mapping[str, Any] = field(default_factory=provenance)

    def __repr__(self) -> str:
        lines = (f"  {own.level}: {f'{own.model}: ' if own.model else ''}{own.text}" for own in self.findings)
        return "\n".join([f"{self.title}. {self.verdict}", *lines])

    @property
    def passed(self) -> bool:
        return not any(finding.level == "problem" for finding in self.findings)

    @property
    def html(self) -> str:
        merged: dict[tuple[str, str], list[str]] = {}  # A finding that several models share is said once.
        for finding in self.findings:
            merged.setdefault((finding.level, finding.text), []).extend(filter(None, [finding.model]))
        engine = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined)
        template = engine.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
        return template.render(
            vars(self) | {"findings": merged, "generator": GENERATOR, "version": __version__, **self.made}
        ).strip()

    @property
    def figures(self) -> dict[str, Any]:
        """What the JSON file holds."""
        figures: dict[str, Any] = json.loads(self._json())
        return figures

    def _json(self) -> bytes:
        content = {
            "generator": GENERATOR,
            **self.made,
            "passed": self.passed,
            "findings": [finding._asdict() for finding in self.findings],
            **self.facts,
            "tables": {name: table.to_dict("records") for name, table in self.tables.items()},
        }
        return to_json(content, indent=1, inf_nan_mode="null", fallback=np.generic.item)


class Report(Document):
    def save(self, path: PathName, *, overwrite: bool = False) -> None:
        """Write FILE.html, and FILE.json beside it."""
        page, figures = report_files(locate(path), overwrite=overwrite)
        publish_file(figures, self._json())
        publish_file(page, self.html.encode())


class Monitoring(Document):
    def save(self, path: PathName, *, overwrite: bool = False) -> None:
        """Write a folder with monitor.html and monitor.json."""
        with publishing(locate(path), MONITOR_FOLDER, overwrite=overwrite) as staged:
            (staged / "monitor.html").write(self.html.encode())
            (staged / MONITOR_FOLDER.marker).write(self._json())


def report_files(page: Location, *, overwrite: bool, inputs: Sequence[Location] = ()) -> tuple[Location, Location]:
    stem, _, ending = page.name.rpartition(".")
    if ending.lower() not in ("html", "htm"):
        raise InputError(f"A report's name must end in .html; got {page.name}.")
    both = page, page.parent / f"{stem}.json"
    for file in both:
        check_file(file, overwrite=overwrite, inputs=inputs)
    return both
