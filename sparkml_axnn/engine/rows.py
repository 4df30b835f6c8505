"""What the jobs may ask of a table of rows, wherever it lives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pyarrow as pa

from sparkml_axnn.config.sections import Compute, Config
from sparkml_axnn.engine.batches import Batches, Result, joined, threaded
from sparkml_axnn.engine.pools import Pool
from sparkml_axnn.engine.summaries import Summary
from sparkml_axnn.features.names import bind, folded_name


def _alone(message: str) -> list[str]:
    return [message]


def _afresh(name: str, key: object, make: Callable[[], Any]) -> Any:
    return make()


@dataclass(frozen=True)
class Worker:
    """One member of a gang."""

    rank: int = 0
    threads: int = 1
    gpu: int | None = None  # the one that Spark assigned
    hosts: Sequence[str] = ("localhost",)  # by rank
    gather: Callable[[str], list[str]] = _alone  # All call it at once, and each gets every rank's message.
    # As `Rows.once`, where the process outlasts the work.
    once: Callable[[str, object, Callable[[], Any]], Any] = _afresh


class Rows(ABC):
    """Functions see Arrow batches with these `columns`. `untyped` says that all arrive as text, as from CSV."""

    columns: list[str]
    untyped: bool = False
    can_copy: bool = True  # whether `side_by_side` works
    can_filter: bool = True  # whether `where` works

    @cached_property
    def _kept(self) -> dict[str, tuple[object, Any]]:
        return {}

    def once(self, name: str, key: object, make: Callable[[], Result]) -> Result:
        """What `make` derives from these rows, kept under `name` for as long as `key` stays the same."""
        if name not in self._kept or self._kept[name][0] != key:
            self._kept.pop(name, None)  # to free it first
            self._kept[name] = key, make()
        kept: Result = self._kept[name][1]
        return kept

    @property
    @abstractmethod
    def schema(self) -> pa.Schema: ...

    @abstractmethod
    def take(self, columns: Sequence[tuple[str, int]]) -> Self:
        """The columns at the given positions, under the given names."""

    def select(self, names: Iterable[str]) -> Self:
        return self.take(list(bind(self.columns, names).items()))

    def has(self, name: str) -> bool:
        return folded_name(name) in map(folded_name, self.columns)

    def respelled(self, names: Iterable[str]) -> Self:
        """All columns, with the named ones spelled as given."""
        spelling = {position: name for name, position in bind(self.columns, names).items()}
        return self.take(
            [(spelling.get(position, name.strip()), position) for position, name in enumerate(self.columns)]
        )

    def for_passes(self, names: Iterable[str]) -> "Rows":
        """For several passes over these columns by one worker, which reads them only once where that saves time."""
        return self

    @abstractmethod
    def where(self, condition: str) -> "Rows":
        """The rows that meet a Spark SQL condition."""

    @abstractmethod
    def without(self, column: str, value: int) -> Self:
        """The other rows, in the same partitions and order."""

    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def map(
        self,
        transform: Callable[[pa.RecordBatch], pa.RecordBatch],
        schema: pa.Schema,
        reads: Sequence[str] | None = None,
        carry: Mapping[str, int] | None = None,
    ) -> "Rows":
        """The untouched columns at the positions in `carry`, then what `transform` makes of those in `reads`."""

    @abstractmethod
    def fold_partitions(self, summarise: Callable[[Batches], Iterable[Summary]]) -> Summary | None:
        """The sum of all the summaries that `summarise` yields for each partition; None for none."""

    def fold(self, summarise: Callable[[pa.RecordBatch], Summary], batch_bytes: int = 0) -> Summary | None:
        """Summaries that are costly to merge can ask for batches of at least `batch_bytes`."""
        threads = self.threads()
        return self.fold_partitions(lambda batches: threaded(summarise, joined(batches, batch_bytes), threads()))

    @abstractmethod
    def threads(self) -> Callable[[], int]:
        """What a task calls to learn how many threads it has."""

    @property
    def idle_threads(self) -> int:
        """How many a function may use itself, where the rows are too few to keep them busy with batches."""
        return 1

    @abstractmethod
    def check_cluster(self, config: Config) -> None:
        """Refuse, without reading a row, a fit that could not run here."""

    @abstractmethod
    def plan_workers(self, compute: Compute, useful: int) -> int:
        """How many workers to use, where `useful` would have enough to do."""

    def plan_slots(self, compute: Compute, useful: int) -> int:
        """How many jobs to run `side_by_side`."""
        return self.plan_workers(compute, useful)

    @abstractmethod
    def dealt(self, workers: int | None, order: Sequence[str]) -> AbstractContextManager["Rows"]:
        """Kept for reuse: one partition for each worker by the first column of `order`, each sorted by all.

        What follows then no longer depends on how the rows arrived. With no gang to follow, `workers` is None.
        """

    @abstractmethod
    def shuffled(self, seed: int) -> Self:
        """`dealt` rows in a random order across all partitions, so that each batch is a fair sample."""

    @abstractmethod
    def gang_results(self, work: Callable[[Batches, Worker], Result | None]) -> list[Result]:
        """Run `work` on all partitions of `dealt` rows at once, and return the results that are not None."""

    def gang(self, work: Callable[[Batches, Worker], Result]) -> Result:
        """For work in which every worker ends with the same result."""

        def run(batches: Batches, worker: Worker) -> Result | None:
            result = work(batches, worker)
            return result if worker.rank == 0 else None

        return self.gang_results(run)[0]

    @abstractmethod
    def side_by_side(self, slots: int) -> AbstractContextManager[Pool]:
        """Run jobs at once, each in one task that holds all the `dealt` rows, in the order that a lone worker would."""

    @abstractmethod
    def frame(self) -> Any:
        """As the kind of DataFrame that the rows came from."""
