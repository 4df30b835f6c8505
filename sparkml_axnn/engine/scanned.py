"""Rows that this process reads from their files, afresh on each pass, and hands to Spark only when it must."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from sparkml_axnn.config.sections import Csv
from sparkml_axnn.engine.batches import Batches, threaded
from sparkml_axnn.engine.embedded import EmbeddedRows, Host
from sparkml_axnn.engine.rows import Rows, Worker
from sparkml_axnn.engine.spark import SparkRows
from sparkml_axnn.engine.summaries import Summary
from sparkml_axnn.features.names import bind

_MOST_COMPARED = 20_000_000  # Finding repeats holds them all in memory, where Spark would spill.


class Scan(NamedTuple):
    schema: pa.Schema  # with distinct names
    n_rows: int
    batches: Callable[[list[str]], Batches]  # of the named columns
    csv: Csv | None = None  # how they are read, if from CSV


class Stream(NamedTuple):
    """Rows that are made as they are read, once."""

    schema: pa.Schema
    batches: Batches


@dataclass
class ScannedRows(EmbeddedRows):
    """`data` holds fields of the scan, so only what `map` makes of them can be dealt."""

    scan: Scan = field(kw_only=True)
    by_spark: Callable[[], SparkRows] = field(kw_only=True)  # the scan's rows and columns
    can_filter = True

    @classmethod
    def of_scan(cls, scan: Scan, host: Host, by_spark: Callable[[], SparkRows]) -> "ScannedRows":
        return cls(
            scan.schema.names, list(scan.schema), worker=Worker(threads=host.threads), untyped=scan.csv is not None,
            host=host, scan=scan, by_spark=by_spark,
        )  # fmt: skip

    @property
    def csv(self) -> Csv | None:
        return self.scan.csv

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(own.with_name(name) for name, own in zip(self.columns, self.data, strict=True))

    def count(self) -> int:
        return self.scan.n_rows

    def _batches(self) -> Batches:
        names = [own.name for own in self.data]
        for batch in self.scan.batches(list(dict.fromkeys(names))):
            yield batch.select(names).rename_columns(self.columns)

    def in_spark(self) -> SparkRows:
        places = [self.scan.schema.get_field_index(own.name) for own in self.data]
        return self.by_spark().take(list(zip(self.columns, places, strict=True)))

    def where(self, condition: str) -> SparkRows:
        return self.in_spark().where(condition)

    def map(
        self,
        transform: Callable[[pa.RecordBatch], pa.RecordBatch],
        schema: pa.Schema,
        reads: Sequence[str] | None = None,
        carry: Mapping[str, int] | None = None,
    ) -> Rows:
        made, _ = self.map_and_fold(lambda batch: (transform(batch), 0), schema, reads or self.columns, carry or {})
        return self.host.holding(self.stored(made.batches, made.schema), made.schema)

    def map_and_fold(
        self,
        step: Callable[[pa.RecordBatch], tuple[pa.RecordBatch, Summary]],
        schema: pa.Schema,
        reads: Sequence[str],
        carry: Mapping[str, int],
    ) -> tuple[Stream, Callable[[], Summary | None]]:
        """As Spark's. The second result gives the sum, once the first has been read."""
        read = bind(self.columns, reads)
        source = self.take([*read.items(), *carry.items()])
        output, running = pa.schema([*list(source.schema)[len(read) :], *schema]), None

        def run_step(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, Summary]:
            made, summary = step(batch.select(range(len(read))))
            return pa.record_batch(batch.columns[len(read) :] + made.columns, schema=output), summary

        def batches() -> Batches:
            nonlocal running
            for batch, summary in threaded(run_step, source._batches(), self.threads()()):
                running = summary if running is None else running + summary
                yield batch

        return Stream(output, batches()), lambda: running

    def repeated(self) -> tuple[list[Any], int] | None:
        """As Spark's."""
        if self.count() > _MOST_COMPARED:
            return self.in_spark().repeated()
        names = list(map(str, range(len(self.columns))))
        table = pa.Table.from_batches(self._batches(), self.schema).rename_columns(names)
        is_blank = reduce(pc.and_, (column.is_null(nan_is_null=True) for column in table.columns))
        counts = table.filter(pc.invert(is_blank)).group_by(names, use_threads=False).aggregate([([], "count_all")])
        found = counts.filter(pc.greater(counts["count_all"], 1)).slice(0, 1).to_pylist()
        return next((([row[name] for name in names], row["count_all"]) for row in found), None)
