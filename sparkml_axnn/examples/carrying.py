"""Check a frame's inputs, and copy its ids and other columns beside a job's output."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError
from sparkml_axnn.features.matching import to_text
from sparkml_axnn.features.names import bind


def check_inputs(rows: Rows, bundle: Bundle) -> None:
    """Fail now, not in a task, where a column is absent or of a type that cannot be read."""
    bundle.encoder.encode(pa.RecordBatch.from_pylist([], rows.select(bundle.inputs).schema))


def carried_columns(rows: Rows, bundle: Bundle, outputs: pa.Schema, *, with_inputs: bool = False) -> dict[str, int]:
    """The input columns to copy: their names in the output, and their positions in the input."""
    named = bind(rows.columns, bundle.config.passed_through + (bundle.inputs if with_inputs else []))
    columns = (
        list(named.items())
        if bundle.config.data.id
        else [(name, position) for position, name in enumerate(rows.columns)]
    )
    names = carried_names([name for name, _ in columns], outputs.names)
    return {name: position for name, (_, position) in zip(names, columns, strict=True)}


def carried_names(names: Sequence[str], outputs: Sequence[str]) -> list[str]:
    """What input columns are called in the output: one whose name is taken gets the prefix `input_`."""
    taken = {name.lower() for name in outputs}
    wanted = {name.lower() for name in names}
    result = []
    for name in names:
        new = name
        while new.lower() in taken or (new != name and new.lower() in wanted):
            new = f"input_{new}"
        taken.add(new.lower())
        result.append(new)
    return result


def check_id(bundle: Bundle, loan_id: Sequence[str]) -> None:
    if len(loan_id) > (count := len(bundle.config.data.id)):
        raise InputError(f"--id was given {len(loan_id)} times, but the model has {count} id columns.")


def with_id(batch: pa.RecordBatch, columns: Sequence[str], loan_id: Sequence[str]) -> pa.RecordBatch:
    """The rows whose leading id columns hold `loan_id`."""
    for name, value in zip(columns, loan_id, strict=False):
        batch = batch.filter(pc.equal(to_text(batch[name]), value.strip()))
    return batch
