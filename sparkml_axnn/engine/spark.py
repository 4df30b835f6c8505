"""The engine on Spark, through the DataFrame API."""

import base64
import logging
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type
from pyspark.sql.types import DataType, StructField, StructType, TimestampType, UserDefinedType

from sparkml_axnn.config.sections import Compute, Config, Csv
from sparkml_axnn.engine.batches import Batches, Result, threaded
from sparkml_axnn.engine.cluster import (
    is_connect,
    is_embedded,
    plan_workers,
    task_slots,
    task_threads,
    this_worker,
    works_in_process,
)
from sparkml_axnn.engine.copies import on_copies
from sparkml_axnn.engine.embedded import brought_in
from sparkml_axnn.engine.failures import readable_failures
from sparkml_axnn.engine.filtering import filtered
from sparkml_axnn.engine.pools import Pool
from sparkml_axnn.engine.preflight import check_cluster, wait_for_slots
from sparkml_axnn.engine.rows import Rows, Worker
from sparkml_axnn.engine.summaries import Summary, total
from sparkml_axnn.features.names import bind

log = logging.getLogger(__name__)

_Step = Callable[[pa.RecordBatch], tuple[pa.RecordBatch, Any]]
_PARTITIONS_WHEN_UNKNOWN = 16
_FAIR_SAMPLE_ROWS = 10_000


def _positional(count: int) -> list[str]:
    return [f"c{position}" for position in range(count)]


def by_position(df: DataFrame) -> DataFrame:
    """With names that Spark can resolve. Even `df[0]` fails on a name with a dot."""
    return df.toDF(*_positional(len(df.columns)))


def _arrow_type(kind: DataType) -> pa.DataType:
    """One that Arrow lacks, such as a vector, stands as a struct: it is no feature, and is never hashed."""
    if isinstance(kind, TimestampType):
        return pa.timestamp("us", "UTC")
    try:
        return pa.struct([]) if isinstance(kind, UserDefinedType) else to_arrow_type(kind)
    except (TypeError, AssertionError):
        return pa.struct([])


def _pickled(value: object) -> pa.RecordBatch:
    return pa.record_batch({"value": pa.array([pickle.dumps(value)], pa.binary())})


@dataclass(frozen=True)
class SparkRows(Rows):
    """Inside, columns are named by position: users' names may hold dots and backticks, or differ only in case."""

    df: DataFrame
    columns: list[str]
    csv: Csv | None = None  # how they were read, if from CSV
    workers: int = 1
    order: Sequence[str] = ()  # of dealt rows

    @classmethod
    def of(cls, df: DataFrame, csv: Csv | None = None) -> "SparkRows":
        return cls(by_position(df), df.columns, csv)

    @property
    def untyped(self) -> bool:  # type: ignore[override]
        return self.csv is not None

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(
            (name, _arrow_type(field.dataType)) for name, field in zip(self.columns, self.df.schema, strict=True)
        )

    def take(self, columns: Sequence[tuple[str, int]]) -> "SparkRows":
        df = self.df.selectExpr(*(f"c{position} AS c{new}" for new, (_, position) in enumerate(columns)))
        return replace(self, df=df, columns=[name for name, _ in columns])

    def for_passes(self, names: Iterable[str]) -> Rows:
        spark = self.df.sparkSession
        return brought_in(self.select(names), spark) if works_in_process(spark) else self

    def in_spark(self) -> "SparkRows":
        return self

    def where(self, condition: str) -> "SparkRows":
        return replace(self, df=filtered(self.df, self.columns, condition, untyped=self.untyped))

    def without(self, column: str, value: int) -> "SparkRows":
        return replace(self, df=self.df.where(F.col(f"c{self.columns.index(column)}") != value))

    def count(self) -> int:
        with readable_failures():
            return self.df.count()

    def repeated(self) -> tuple[list[Any], int] | None:
        """Some values that several rows share, and how many do. A row of nulls repeats nothing."""
        counts = self.df.dropna(how="all").groupBy(*self.df.columns).count()
        with readable_failures():
            return next(((list(row[:-1]), row[-1]) for row in counts.where(F.col("count") > 1).head(1)), None)

    def map(
        self,
        transform: Callable[[pa.RecordBatch], pa.RecordBatch],
        schema: pa.Schema,
        reads: Sequence[str] | None = None,
        carry: Mapping[str, int] | None = None,
    ) -> "SparkRows":
        df = self._map(lambda batch: (transform(batch), None), schema, reads, carry or {})
        return SparkRows(df.drop("summary"), [*(carry or {}), *schema.names], workers=self.workers)

    def map_and_fold(
        self,
        step: Callable[[pa.RecordBatch], tuple[pa.RecordBatch, Summary]],
        schema: pa.Schema,
        reads: Sequence[str],
        carry: Mapping[str, int],
    ) -> tuple["SparkRows", Callable[[], Summary | None]]:
        """`map` and `fold` in one pass. The second result gives the sum, once an action has run on the first."""
        observation = Observation()
        # As one text, since Spark 3 cannot hand an observed list to Python.
        summaries = F.concat_ws(",", F.collect_list(F.base64("summary"))).alias("summaries")
        df = self._map(step, schema, reads, carry).observe(observation, summaries)

        def folded() -> Summary | None:
            texts = observation.get.get("summaries", "").split(",")
            return total(pickle.loads(base64.b64decode(text)) for text in texts if text)

        return SparkRows(df.drop("summary"), [*carry, *schema.names]), folded

    def _map(self, step: _Step, schema: pa.Schema, reads: Sequence[str] | None, carry: Mapping[str, int]) -> DataFrame:
        read = bind(self.columns, self.columns if reads is None else reads)
        sent = sorted({*read.values(), *carry.values()})
        read_places = [sent.index(position) for position in read.values()]
        carried_places = [sent.index(position) for position in carry.values()]
        fields = self.df.schema.fields
        kinds = [fields[position].dataType for position in carry.values()] + [
            from_arrow_type(field.type) for field in schema
        ]
        names, read_names = _positional(len(kinds)), list(read)

        def run_step(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, Any]:
            made, summary = step(batch.select(read_places).rename_columns(read_names))
            return pa.RecordBatch.from_arrays(
                [batch.column(place) for place in carried_places] + made.columns, names
            ), summary

        output = StructType([StructField(name, kind) for name, kind in zip(names, kinds, strict=True)]).add(
            "summary", "binary"
        )
        source = self.df.selectExpr(*(f"c{position}" for position in sent))
        return source.mapInArrow(lambda batches: _with_summary(threaded(run_step, batches, task_threads())), output)

    def fold_partitions(self, summarise: Callable[[Batches], Iterable[Summary]]) -> Summary | None:
        summaries = self._collect(lambda batches: total(summarise(batches)), barrier=False)
        return total(summaries)

    def threads(self) -> Callable[[], int]:
        return task_threads

    def shuffled(self, seed: int) -> "SparkRows":
        partitions = max(1, min(self.workers, self.count() // _FAIR_SAMPLE_ROWS))
        df = self.df.withColumn("lot", F.rand(seed)).repartition(partitions, "lot").sortWithinPartitions("lot")
        return replace(self, df=df.drop("lot"), workers=partitions)

    def gang_results(self, work: Callable[[Batches, Worker], Result | None]) -> list[Result]:
        together = self.workers > 1
        run = partial(self._collect, lambda batches: work(batches, this_worker(together=together)), barrier=together)
        try:
            return list(run())
        except (PySparkException, Py4JJavaError):
            if not together or is_embedded(self.df.sparkSession):
                raise
        # Spark runs a lost task again, but not a lost gang.
        log.warning("A worker was lost or failed, so the fit starts again.")
        wait_for_slots(self.df.sparkSession, self.workers, f"The fit needs {self.workers} workers to start again")
        return list(run())

    def _collect(self, run: Callable[[Batches], Result | None], *, barrier: bool) -> Iterator[Result]:
        columns = self.columns

        def on_partition(batches: Iterable[pa.RecordBatch]) -> Batches:
            result = run(batch.rename_columns(columns) for batch in batches if len(batch))
            if result is not None:
                yield _pickled(result)

        with readable_failures():
            rows = self.df.mapInArrow(on_partition, "value binary", barrier=barrier).collect()
        return (pickle.loads(row.value) for row in rows)

    def check_cluster(self, config: Config) -> None:
        check_cluster(self.df.sparkSession, config)

    def plan_workers(self, compute: Compute, useful: int) -> int:
        spark = self.df.sparkSession
        return plan_workers(spark, compute, 1 if works_in_process(spark) else useful)

    @contextmanager
    def dealt(self, workers: int | None, order: Sequence[str]) -> Iterator[Rows]:
        if workers in (None, 1) and works_in_process(self.df.sparkSession):
            yield brought_in(self, self.df.sparkSession, order)
            return
        workers = workers or task_slots(self.df.sparkSession) or _PARTITIONS_WHEN_UNKNOWN
        keys = [f"c{self.columns.index(name)}" for name in order]
        # A partition kept in memory comes back from a spill as one buffer, which can outgrow the heap.
        df = self.df.repartition(workers, keys[0]).sortWithinPartitions(*keys).persist(StorageLevel.DISK_ONLY)
        try:
            rows = replace(self, df=df, workers=workers, order=order)
            rows.count()  # Bad input then fails here, before any worker waits for another.
            yield rows
        finally:
            df.unpersist()

    @property
    def can_copy(self) -> bool:  # type: ignore[override]
        return not is_connect(self.df.sparkSession)

    def side_by_side(self, slots: int) -> AbstractContextManager[Pool]:
        table = pa.Table.from_batches(self.fold(lambda batch: [batch]) or [])
        return on_copies(self.df.sparkSession, table.sort_by([(name, "ascending") for name in self.order]), slots)

    def frame(self) -> DataFrame:
        return self.df.toDF(*self.columns)


def _with_summary(results: Iterable[tuple[pa.RecordBatch, Any]]) -> Batches:
    """Add a column that is null but for the partition's last row, which holds the sum of its summaries."""
    held, running = None, None
    for batch, summary in results:
        if held is not None:
            yield held.append_column("summary", pa.nulls(len(held), pa.binary()))
            held = None
        if summary is None:
            yield batch.append_column("summary", pa.nulls(len(batch), pa.binary()))
        elif len(batch):
            held, running = batch, summary if running is None else running + summary
    if held is not None:
        last = pa.concat_arrays([pa.nulls(len(held) - 1, pa.binary()), _pickled(running)["value"]])
        yield held.append_column("summary", last)
