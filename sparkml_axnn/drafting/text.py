"""A draft as commented YAML."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from sparkml_axnn.config.kinds import KINDS
from sparkml_axnn.drafting.job import Draft

_ROLES = {
    "id": "Copied to the scores, where each must be unique.",
    "protected": (
        "Never inputs; the report compares their groups. Found by name alone, so look for others and for proxies."
    ),
    "exclude": "Not used.",
    "categorical": "Numbers to treat as categories. Text needs no listing.",
}


def _written(value: Any) -> str:
    """Bare where that is safe. JSON is YAML too, and escapes all else."""
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    is_bare = isinstance(value, str) and re.fullmatch(r"\w[\w./-]*", value) and value.lower() != "null"
    return value if is_bare else json.dumps(value, ensure_ascii=not str(value).isprintable())


def _listed(key: str, purpose: str, reasons: Mapping[str, str]) -> Iterator[str]:
    yield f"  # {purpose}"
    yield f"  {key}:" if reasons else f"  {key}: []"
    yield from (f"    - {_written(name)}" + f"  # {reason}" * bool(reason) for name, reason in reasons.items())


def _lines(draft: Draft) -> Iterator[str]:
    yield "# A first draft. Read each choice before you train on it."
    yield "data:"
    for key, value in draft.data.items():
        if isinstance(value, dict):
            yield f"  {key}:"
            yield from (f"    {name}: {_written(own)}" for name, own in value.items())
        else:
            yield f"  {key}: {_written(value)}" + "  # Rows with these outcomes take no part." * (key == "leave_out")
    for role, purpose in _ROLES.items():
        yield from _listed(role, purpose, draft.roles[role])
    yield "  # Likely codes, not amounts. Each gets an effect of its own."
    yield "  special_values:" if draft.special_values else "  special_values: {}"
    yield from (f"    {_written(name)}: {_written(values)}" for name, values in draft.special_values.items())
    yield from _listed("features", "The model's inputs.", draft.features)
    ids = list(draft.roles["id"])
    yield ""
    yield "split: {validation: 0.15, test: 0.15" + (f", by: {_written(ids[0])}}}" if len(ids) > 1 else "}")
    if draft.dates:
        yield (
            "# Or out of time: "
            f"{{time: {_written(draft.dates[0])}, validation_from: YYYY-MM-DD, test_from: YYYY-MM-DD}}"
        )
    yield f"\nmodel:\n  kind: xgboost  # one of {', '.join(KINDS)}"
    yield """\
  monotone: {}  # as in {fico: decreasing}, of the risk

decision:
  # adverse_rate: 0.2  # or `cutoff`. With neither, every loan gets reasons, as score drivers.

reasons:
  top: 4
  # Each feature is its own reason until `codes` groups them, and words them for customers."""


def as_yaml(draft: Draft) -> str:
    return "\n".join(_lines(draft))
