"""The engine in this process, for pandas frames. It starts no JVM."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numba
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sparkml_axnn.config.sections import Compute, Config
from sparkml_axnn.engine.batches import Batches, Result, threaded
from sparkml_axnn.engine.pools import Pool, in_turn
from sparkml_axnn.engine.rows import Rows, Worker
from sparkml_axnn.engine.sorting import in_buckets, sorted_buckets
from sparkml_axnn.engine.summaries import Summary, total
from sparkml_axnn.errors import InputError

BATCH_ROWS = 1 << 14


@cache
def cores() -> int:
    from joblib import cpu_count  # Unlike the standard library's, it heeds a container's quota.

    return int(min(cpu_count(), numba.config.NUMBA_NUM_THREADS))


def to_arrow(column: pd.Series | pa.ChunkedArray) -> pa.ChunkedArray:
    if isinstance(column, pd.Series):
        try:
            column = pa.array(column, from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # Python objects of mixed types
            column = pa.array(column.astype("string"))
    return pa.chunked_array(column)


def _own_values(column: pd.Series | pa.ChunkedArray) -> Any:
    """A copy that pandas can hold as it is."""
    if isinstance(column, pd.Series):
        return column.to_numpy(copy=True) if isinstance(column.dtype, np.dtype) else column.array.copy()
    if column.type == pa.bool_():
        return pd.arrays.BooleanArray(np.array(column.fill_null(False), np.bool_), np.array(column.is_null(), np.bool_))
    if column.type == pa.string() and len(column) > BATCH_ROWS // 64:
        return column.to_pandas().to_numpy()  # It makes each distinct text once.
    return np.require(column.to_numpy(), requirements="W")


@dataclass
class LocalRows(Rows):
    """Columns become Arrow only when a function reads them, so carried ones keep their pandas types."""

    columns: list[str]
    data: list[pd.Series | pa.ChunkedArray]
    index: pd.Index | None = None
    worker: Worker | None = None  # None for all of this process's cores
    can_filter = False

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "LocalRows":
        return cls([str(name) for name in frame.columns], [column for _, column in frame.items()], frame.index)

    @cached_property
    def _table(self) -> pa.Table:
        return pa.Table.from_arrays([to_arrow(column) for column in self.data], self.columns)

    def _batches(self) -> Batches:
        for start in range(0, len(self._table), BATCH_ROWS):
            yield from self._table.slice(start, BATCH_ROWS).combine_chunks().to_batches()

    def stored(self, batches: Batches, schema: pa.Schema) -> list[pa.RecordBatch]:
        """New rows, wherever these keep them."""
        return list(batches)

    @property
    def schema(self) -> pa.Schema:
        return self._table.schema

    def take(self, columns: Sequence[tuple[str, int]]) -> Self:
        return replace(
            self, columns=[name for name, _ in columns], data=[self.data[position] for _, position in columns]
        )

    def where(self, condition: str) -> Rows:
        raise InputError(
            "data.where is Spark SQL, which a pandas frame cannot run. "
            "Filter the frame and remove the setting, or pass a Spark DataFrame."
        )

    def without(self, column: str, value: int) -> Self:
        return replace(self, data=self._table.filter(pc.not_equal(self._table[column], value)).columns, index=None)

    def count(self) -> int:
        return len(self.data[0])

    def map(
        self,
        transform: Callable[[pa.RecordBatch], pa.RecordBatch],
        schema: pa.Schema,
        reads: Sequence[str] | None = None,
        carry: Mapping[str, int] | None = None,
    ) -> Rows:
        batches = (self if reads is None else self.select(reads))._batches()
        made = pa.Table.from_batches(self.stored(threaded(transform, batches, self.threads()()), schema), schema)
        carried = self.take(list((carry or {}).items()))
        index = self.index if len(made) == self.count() else None
        return replace(self, columns=carried.columns + schema.names, data=carried.data + made.columns, index=index)

    def fold_partitions(self, summarise: Callable[[Batches], Iterable[Summary]]) -> Summary | None:
        return total(summarise(self._batches()))

    @property
    def _worker(self) -> Worker:
        return replace(self.worker or Worker(threads=cores()), once=self.once)

    def threads(self) -> Callable[[], int]:
        return lambda: self._worker.threads if self.count() > BATCH_ROWS else 1

    @property
    def idle_threads(self) -> int:
        return self._worker.threads if 1 < self.count() <= BATCH_ROWS else 1

    def check_cluster(self, config: Config) -> None:
        if config.compute.workers not in ("auto", 1):
            raise InputError(
                f"compute.workers is {config.compute.workers}, but a pandas frame trains in one process. "
                "Use auto, or pass a Spark DataFrame."
            )

    def plan_workers(self, compute: Compute, useful: int) -> int:
        return 1

    @contextmanager
    def dealt(self, workers: int | None, order: Sequence[str]) -> Iterator[Rows]:
        ordered = self._sorted(order)
        del self  # to free the unsorted rows
        yield ordered

    def _sorted(self, order: Sequence[str]) -> Self:
        return self.merged(self.stored(in_buckets(self._batches(), order[0]), self.schema), order)

    def merged(self, runs: Sequence[pa.RecordBatch], order: Sequence[str]) -> Self:
        """These rows in order, given the `runs` that `in_buckets` made of them."""
        ordered = self.stored(sorted_buckets(runs, order, self.threads()()), self.schema)
        return replace(self, data=pa.Table.from_batches(ordered, self.schema).columns, index=None)

    def shuffled(self, seed: int) -> Self:
        lots = np.random.default_rng(seed).integers(-(2**63), 2**63 - 1, self.count())
        drawn = replace(self, columns=[*self.columns, "lot"], data=[*self.data, pa.chunked_array([lots])])
        return drawn._sorted(["lot"]).select(self.columns)

    def gang_results(self, work: Callable[[Batches, Worker], Result | None]) -> list[Result]:
        result = work(self._batches(), self._worker)
        return [] if result is None else [result]

    def side_by_side(self, slots: int) -> AbstractContextManager[Pool]:
        return in_turn(self)

    def frame(self) -> pd.DataFrame:
        values = dict(zip(self.columns, map(_own_values, self.data), strict=True))
        return pd.DataFrame(values, index=self.index, copy=False)
