"""A few loans, each with its inputs and every code's contribution. This is customers' data."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.engine import Rows
from sparkml_axnn.features.hashing import hash_matrix, mix
from sparkml_axnn.features.matching import to_text
from sparkml_axnn.scoring.scorer import Scorer


@dataclass(frozen=True)
class _Drawn:
    count: int
    by_lot: dict[int, pa.RecordBatch]

    def __add__(self, other: "_Drawn") -> "_Drawn":
        return _Drawn(self.count, dict(sorted((self.by_lot | other.by_lot).items())[: self.count]))


def worked_loans(rows: Rows, bundle: Bundle, count: int, seed: int) -> pd.DataFrame:
    """Drawn at random from the loans that get reasons, with a line for each loan and code."""
    ids = bundle.config.data.id if all(map(rows.has, bundle.config.data.id)) else []
    drawn, scorer = (
        rows.select(ids + bundle.inputs).fold(partial(_draw, bundle, count, seed)),
        Scorer(bundle, contributions=True),
    )
    lines: list[dict[str, Any]] = []
    for number, loan in enumerate(drawn.by_lot.values() if drawn else [], 1):
        (scores,), values = (
            scorer.score(loan).to_pylist(),
            {name: to_text(loan[name])[0].as_py() for name in loan.schema.names},
        )
        slots = {scores[f"reason_{slot}_code"]: slot for slot in range(1, bundle.reason_slots + 1)}
        whole = {key: scores[key] for key in ("score", "points", "margin", "base_value") if key in scores}
        for wording in sorted(
            bundle.wordings, key=lambda own: -bundle.config.decision.sign * scores[f"contribution_{own.code}"]
        ):
            slot, names = (
                slots.get(wording.code),
                [own.name for own in bundle.encoder.inputs if own.feature in wording.features],
            )
            lines.append(
                {
                    "number": number,
                    "loan": " ".join(str(values[name]) for name in ids) or str(number),
                    **whole,
                    "code": wording.code,
                    "inputs": "; ".join(f"{name} = {values[name] or 'missing'}" for name in names),
                    "contribution": scores[f"contribution_{wording.code}"],
                    "reason": slot and f"{slot}. {scores[f'reason_{slot}_text']}",
                }
            )
    return pd.DataFrame(lines)


def _draw(bundle: Bundle, count: int, seed: int, batch: pa.RecordBatch) -> _Drawn:
    batch = bundle.rules.scorable(batch)
    matrix = bundle.encoder.encode(batch).matrix
    offered = np.flatnonzero(bundle.gets_reasons(bundle.scores(matrix)))
    lots, first = np.unique(mix(hash_matrix(matrix), seed)[offered], return_index=True)
    return _Drawn(count, {int(lot): batch.take([row]) for lot, row in zip(lots[:count], offered[first], strict=False)})
