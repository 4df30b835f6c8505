"""Write Parquet through Arrow: from this process, or from tasks that need no connector."""

import uuid
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq

from sparkml_axnn.engine.batches import Batches, in_background, joined
from sparkml_axnn.engine.scanned import Stream
from sparkml_axnn.engine.spark import SparkRows
from sparkml_axnn.io.store import Location

_ROW_GROUP_BYTES = 32 << 20


def write_parts(rows: SparkRows | Stream, folder: Location) -> None:
    """Only the attempts that Spark accepted are kept. With no rows, one empty part holds the schema."""
    write = partial(_write_part, folder)
    names = next(write(rows.batches), None) if isinstance(rows, Stream) else rows.fold_partitions(write)
    names = names or next(write(iter([pa.RecordBatch.from_pylist([], rows.schema)])))
    for stray in set(folder.entries() or []) - set(names):
        (folder / stray).remove()
    if folder.renames_folders:  # On an object store it could arrive before the parts.
        (folder / "_SUCCESS").write(b"")


def _write_part(folder: Location, batches: Batches) -> Iterator[list[str]]:
    groups, name = joined(batches, _ROW_GROUP_BYTES), f"part-0-{uuid.uuid4().hex}.parquet"
    if (first := next(groups, None)) is not None:
        repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
        with (
            (folder / name).writing() as file,
            pq.ParquetWriter(file, first.schema, use_dictionary=repeating, write_page_checksum=True) as writer,
        ):
            deque(in_background(writer.write_batch, chain([first], groups), 1), maxlen=0)
        yield [name]
