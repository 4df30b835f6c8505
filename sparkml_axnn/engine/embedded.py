"""Bring encoded rows out of an embedded Spark, as a file that this process maps into memory."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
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
    """A search still runs its trials side by side as Spark's tasks."""

    spark: SparkSession | None = None

    def plan_workers(self, compute: Compute, useful: int) -> int:
        assert self.spark is not None
        return plan_workers(self.spark, compute, useful)

    def side_by_side(self, slots: int) -> AbstractContextManager[Pool]:
        assert self.spark is not None
        return on_copies(self.spark, self._table, slots) if slots > 1 else super().side_by_side(slots)


def brought_in(rows: Rows, spark: SparkSession, order: Sequence[str]) -> EmbeddedRows:
    """The files are unlinked once they are mapped, so even a killed process leaves none."""
    threads, schema = (task_slots(spark) or 1) * int(spark.conf.get("spark.task.cpus", "1") or 1), rows.schema
    with tempfile.TemporaryDirectory(dir=SparkFiles.getRootDirectory()) as folder:
        names = rows.fold_partitions(partial(_spill, folder, schema, order[0])) or []
        runs = [batch for name in names for batch in _mapped(name)]
        table = pa.Table.from_batches(_mapped(_written(folder, schema, sorted_buckets(runs, order, threads))), schema)
    return EmbeddedRows(rows.columns, table.columns, worker=Worker(threads=threads), spark=spark)


def _spill(folder: str, schema: pa.Schema, key: str, batches: Batches) -> Iterator[list[str]]:
    yield [_written(folder, schema, in_buckets(batches, key))]


def _written(folder: str, schema: pa.Schema, batches: Batches) -> str:
    name = str(Path(tempfile.mkdtemp(dir=folder)) / "rows.arrow")
    with pa.ipc.new_stream(name, schema) as writer:
        for batch in batches:
            writer.write_batch(batch.cast(schema))
    return name


def _mapped(name: str) -> list[pa.RecordBatch]:
    return list(pa.ipc.open_stream(pa.memory_map(name)))
