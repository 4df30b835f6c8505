"""What a scoring run counts."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from sparkml_axnn.bundle import Bundle

log = logging.getLogger(__name__)

_ROW_COUNTS = ("total", "scored", "no_score", "adverse", "adverse_without_reason")


@dataclass(frozen=True)
class Tally:
    rows: Counter[str] = field(default_factory=Counter)
    missing: Counter[str] = field(default_factory=Counter)  # by input, among scored rows
    unseen: Counter[str] = field(default_factory=Counter)
    set_aside: Counter[str] = field(default_factory=Counter)  # by the column of the no_score rule that they meet
    largest_additivity_error: float = 0.0
    fingerprint: int = 0  # a sum of row hashes, so that order and partitioning do not matter

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.rows + other.rows,
            self.missing + other.missing,
            self.unseen + other.unseen,
            self.set_aside + other.set_aside,
            max(self.largest_additivity_error, other.largest_additivity_error),
            (self.fingerprint + other.fingerprint) % 2**64,
        )

    def warn(self) -> None:
        for name, count in (+self.unseen).items():
            log.warning("%s rows hold a value of '%s' that the model has not seen.", f"{count:,}", name)
        if count := self.rows["adverse_without_reason"]:
            log.warning(
                "%s adverse loans have no reason: no code does worse than the reference. "
                "The `cutoff` reference leaves each one a reason.",
                f"{count:,}",
            )

    def report(self, bundle: Bundle) -> dict[str, Any]:
        inputs = bundle.encoder.inputs
        return {
            "rows": {name: self.rows[name] for name in _ROW_COUNTS},
            "missing": {source.name: self.missing[source.name] for source in inputs},
            "unseen": {source.name: self.unseen[source.name] for source in inputs if source.kind != "numeric"},
            "largest_additivity_error": self.largest_additivity_error,
        }
