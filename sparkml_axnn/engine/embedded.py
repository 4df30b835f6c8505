"""Bring rows out of an embedded Spark, as files that this process maps into memory."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import SparkFiles
from pyspark.sql import SparkSession

from sparkml_axnn.config.sections import Compute
from sparkml_axnn.engine.cluster import plan_workers, task_slots
from sparkml_axnn.engine.copies import on_copies
from sparkml_axnn.engine.local import LocalRows
from sparkml_axnn.engine.pools import Pool
from sparkml_axnn.engine.rows import Batches, Rows, Worker
from sparkml_axnn.engine.sorting import in_buckets, sorted_buckets


@dataclass
class EmbeddedRows(LocalRows):
    """What is made of them goes to files too, so memory does not limit their number."""

    spark: Any = None
    untyped: bool = False

    def stored(self, batches: Batches, schema: pa.Schema) -> list[pa.RecordBatch]:
        with _folder() as folder:
            return _mapped(_written(folder, schema, batches))

    def plan_workers(self, compute: Compute, useful: int) -> int:
        """A search still runs its trials side by side as Spark's tasks."""
        return plan_workers(self.spark, compute, useful)

    def side_by_side(self, slots: int) -> AbstractContextManager[Pool]:
        return on_copies(self.spark, self._table, slots) if slots > 1 else super().side_by_side(slots)


def _holding(rows: Rows, spark: SparkSession) -> EmbeddedRows:
    threads = (task_slots(spark) or 1) * int(spark.conf.get("spark.task.cpus", "1") or 1)
    return EmbeddedRows(rows.columns, [], None, Worker(threads=threads), spark, rows.untyped)


def read_directly(rows: Rows, spark: SparkSession, files: Sequence[str], names: Sequence[str]) -> EmbeddedRows | None:
    """The columns `names` of local Parquet files, where each file stores them just as Spark would deliver them.

    Spark would take the columns apart into rows, and put them together again for Python.
    """
    brought, schema = _holding(rows, spark), rows.schema
    stored = pa.schema(list(zip(names, schema.types, strict=True)))
    try:
        if any(pa.types.is_timestamp(kind) for kind in schema.types) or not all(
            _stores(file, stored) for file in files
        ):
            return None
        batches = (
            batch
            for file in files
            for batch in pq.ParquetFile(file, page_checksum_verification=True).iter_batches(columns=list(names))
        )
        kept = brought.stored(
            (pa.record_batch(batch.select(names).columns, schema=schema) for batch in batches), schema
        )
    except (pa.ArrowException, OSError):  # Spark names the damaged file.
        return None
    return replace(brought, data=pa.Table.from_batches(kept, schema).columns)


def _stores(file: str, wanted: pa.Schema) -> bool:
    found = {(field.name, field.type) for field in pq.read_schema(file)}
    return all((field.name, field.type) in found and "." not in field.name for field in wanted)


def brought_in(rows: Rows, spark: SparkSession, order: Sequence[str] = ()) -> EmbeddedRows:
    with _folder() as folder:
        names = rows.fold_partitions(partial(_spill, folder, order)) or []
        pieces = [batch for name in names for batch in _mapped(name)]
    schema, brought = pieces[0].schema if pieces else rows.schema, _holding(rows, spark)
    if order and brought.worker:
        pieces = brought.stored(sorted_buckets(pieces, order, brought.worker.threads), schema)
    return replace(brought, data=pa.Table.from_batches(pieces, schema).columns)


def _folder() -> tempfile.TemporaryDirectory[str]:
    """Files are unlinked once they are mapped. Spark removes the folder above when it stops."""
    return tempfile.TemporaryDirectory(dir=SparkFiles.getRootDirectory())


def _spill(folder: str, order: Sequence[str], batches: Batches) -> Iterator[list[str]]:
    if (first := next(batches, None)) is not None:
        whole = chain([first], batches)
        yield [_written(folder, first.schema, in_buckets(whole, order[0]) if order else whole)]


def _written(folder: str, schema: pa.Schema, batches: Batches) -> str:
    name = str(Path(tempfile.mkdtemp(dir=folder)) / "rows.arrow")
    with pa.ipc.new_stream(name, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return name


def _mapped(name: str) -> list[pa.RecordBatch]:
    return list(pa.ipc.open_stream(pa.memory_map(name)))
