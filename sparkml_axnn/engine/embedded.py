"""Work in this process in place of an embedded Spark's tasks, on files that it maps into memory."""

import mmap
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import IO

import pyarrow as pa
from pyspark import SparkFiles
from pyspark.sql import SparkSession

from sparkml_axnn.config.sections import Compute
from sparkml_axnn.engine.batches import Batches
from sparkml_axnn.engine.cluster import plan_workers, task_slots
from sparkml_axnn.engine.copies import on_copies
from sparkml_axnn.engine.local import LocalRows
from sparkml_axnn.engine.pools import Pool
from sparkml_axnn.engine.rows import Rows, Worker
from sparkml_axnn.engine.sorting import in_buckets


@dataclass(frozen=True)
class Host:
    """What such work takes from that Spark, which starts only if `spark` is called."""

    threads: int
    folder: str | None  # for temporary files
    spark: Callable[[], SparkSession]

    @classmethod
    def of(cls, spark: SparkSession) -> "Host":
        threads = (task_slots(spark) or 1) * int(spark.conf.get("spark.task.cpus", "1") or 1)
        return cls(threads, SparkFiles.getRootDirectory(), lambda: spark)

    def holding(self, batches: Sequence[pa.RecordBatch], schema: pa.Schema, *, untyped: bool = False) -> "EmbeddedRows":
        columns = pa.Table.from_batches(batches, schema).columns
        return EmbeddedRows(schema.names, columns, worker=Worker(threads=self.threads), host=self, untyped=untyped)


@dataclass
class EmbeddedRows(LocalRows):
    """What is made of them goes to files too, so memory does not limit their number."""

    host: Host = field(kw_only=True)
    untyped: bool = False

    def stored(self, batches: Batches, schema: pa.Schema) -> list[pa.RecordBatch]:
        with tempfile.TemporaryFile(dir=self.host.folder) as file:  # It has no name, so a killed run leaves nothing.
            _write(file, schema, batches)
            return _mapped(file)

    def plan_slots(self, compute: Compute, useful: int) -> int:
        """A search still runs its trials side by side as Spark's tasks."""
        return plan_workers(self.host.spark(), compute, useful)

    def side_by_side(self, slots: int) -> AbstractContextManager[Pool]:
        return on_copies(self.host.spark(), self._table, slots) if slots > 1 else super().side_by_side(slots)


def brought_in(rows: Rows, spark: SparkSession, order: Sequence[str] = ()) -> EmbeddedRows:
    host, pieces = Host.of(spark), []
    with tempfile.TemporaryDirectory(dir=host.folder) as folder:
        for name in rows.fold_partitions(partial(_spill, folder, order)) or []:
            with open(name, "rb") as file:
                pieces += _mapped(file)
    brought = host.holding(pieces, pieces[0].schema if pieces else rows.schema, untyped=rows.untyped)
    return brought.merged(pieces, order) if order else brought


def _spill(folder: str, order: Sequence[str], batches: Batches) -> Iterator[list[str]]:
    if (first := next(batches, None)) is not None:
        whole = chain([first], batches)
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            _write(file, first.schema, in_buckets(whole, order[0]) if order else whole)
        yield [file.name]


def _write(file: IO[bytes], schema: pa.Schema, batches: Batches) -> None:
    with pa.ipc.new_stream(file, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    file.flush()


def _mapped(file: IO[bytes]) -> list[pa.RecordBatch]:
    return list(pa.ipc.open_stream(pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))))
