"""Streams of Arrow batches."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import pyarrow as pa

Result = TypeVar("Result")
Batches = Iterator[pa.RecordBatch]


def joined(batches: Batches, least_bytes: int) -> Batches:
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        if (size := size + batch.nbytes) >= least_bytes:
            yield pa.concat_batches(held) if len(held) > 1 else batch
            held, size = [], 0
    if held:
        yield pa.concat_batches(held)


def threaded(function: Callable[[Any], Result], batches: Iterable[Any], threads: int) -> Iterator[Result]:
    """`map`, in order, with one batch waiting beside those that the threads have."""
    return map(function, batches) if threads == 1 else in_background(function, batches, threads)


def in_background(function: Callable[[Any], Result], batches: Iterable[Any], threads: int) -> Iterator[Result]:
    """As `threaded`, but even one thread works while the caller makes the next batch."""
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for batch in batches:
            running.append(pool.submit(function, batch))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
