"""A few loans, brought into this process to be explained one by one."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.batches import Batches
from sparkml_axnn.engine.local import LocalRows
from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.examples.carrying import check_id, with_id
from sparkml_axnn.reasons.no_score import SCORABLE
from sparkml_axnn.whatif import Matrix

MAX_LOANS = 100_000


class Loans(NamedTuple):
    names: list[Any]  # their ids, or else a pandas frame's index or their positions
    matrix: Matrix
    inputs: pa.RecordBatch | None = None  # as they came


def gather(rows: Rows, bundle: Bundle, wanted_id: Sequence[str] = ()) -> Loans:
    """All the rows, or those whose leading id columns equal `wanted_id`."""
    ids = bundle.config.data.id
    check_id(bundle, wanted_id)
    ids = ids if wanted_id or all(map(rows.has, ids)) else []
    if not wanted_id and (count := rows.count()) > MAX_LOANS:
        raise InputError(
            f"At most {MAX_LOANS:,} loans are explained one by one; got {count:,}. `score` does any number."
        )
    batches = rows.select(ids + bundle.inputs).fold_partitions(partial(_matching, ids, wanted_id))
    if not batches:
        raise InputError(f"No loan has the id {listing(wanted_id)}." if wanted_id else "There are no loans to explain.")
    batch = pa.Table.from_batches(batches).combine_chunks().to_batches()[0]
    names = [own[0] if len(own) == 1 else own for own in zip(*(batch[name].to_pylist() for name in ids), strict=True)]
    names = names or list(rows.index if isinstance(rows, LocalRows) and rows.index is not None else range(len(batch)))
    if len(unscored := np.flatnonzero(bundle.rules.first_met(batch) != SCORABLE)):
        raise InputError(
            f"A no_score rule sets aside {listing(names[row] for row in unscored)}, so there is no score to explain."
        )
    return Loans(names, bundle.encoder.encode(batch).matrix, batch)


def _matching(ids: list[str], wanted_id: Sequence[str], batches: Batches) -> Iterator[list[pa.RecordBatch]]:
    yield from ([found] for batch in batches if len(found := with_id(batch, ids, wanted_id)))
