"""Run jobs side by side on Spark, each on its worker's own copy of all the rows."""

import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark import Broadcast, inheritable_thread_target
from pyspark.sql import SparkSession

from sparkml_axnn.engine.cluster import this_worker
from sparkml_axnn.engine.local import LocalRows
from sparkml_axnn.engine.pools import Job, Pool

_COPY: dict[str, LocalRows] = {}  # a worker process's copy, with all that jobs have made `once` from it


@contextmanager
def on_copies(spark: SparkSession, table: pa.Table, slots: int) -> Iterator[Pool]:
    """Each job is a Spark job of one task, so it reports as soon as it ends, and its failure is its own."""
    context, name, threads = spark.sparkContext, f"sparkml-axnn-{uuid.uuid4().hex}", ThreadPoolExecutor(slots)
    shared = context.broadcast(table)
    del table

    def run(job: Job) -> Any:
        context.addJobTag(name)
        try:
            (outcome,) = context.parallelize([0], 1).map(partial(_on_copy, name, shared, job)).collect()
        except Py4JError as error:
            raise RuntimeError(f"Spark lost the task. {getattr(error, 'java_exception', error)}") from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    try:
        yield Pool(slots, lambda job: threads.submit(inheritable_thread_target(run), job))
    finally:
        with suppress(Py4JError, ConnectionError):  # The JVM may be what failed.
            context.cancelJobsWithTag(name)
            threads.shutdown(cancel_futures=True)
            context.parallelize(range(slots), slots).foreach(_forget)
            shared.destroy()


def _on_copy(name: str, shared: Broadcast[pa.Table], job: Job, _: int) -> Any:
    """A job's own error is returned, since Spark would retry it and bury its message."""
    if name not in _COPY:
        _COPY.clear()
        _COPY[name] = LocalRows(shared.value.column_names, shared.value.columns, worker=this_worker(together=False))
    try:
        return job(_COPY[name])
    except Exception as error:
        return error


def _forget(_: int) -> None:
    _COPY.clear()
