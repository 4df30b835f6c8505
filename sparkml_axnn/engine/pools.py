"""Run many jobs over the same rows."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, NamedTuple

Job = Callable[[Any], Any]  # a function of the rows


class Pool(NamedTuple):
    slots: int
    submit: Callable[[Job], Future[Any]]


@contextmanager
def in_turn(rows: object) -> Iterator[Pool]:
    """On the calling thread, where an interrupt can reach the job."""

    def submit(job: Job) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(job(rows))
        except Exception as error:
            future.set_exception(error)
        return future

    yield Pool(1, submit)
