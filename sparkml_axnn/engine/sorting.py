"""Sort rows that may not fit in memory, a bucket at a time. The first key is a uniform 64-bit hash."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from sparkml_axnn.engine.batches import Batches, joined, threaded

_BUCKET_BITS = 6
BUCKETS = 1 << _BUCKET_BITS
_PIECE_BYTES = 32 << 20


def in_buckets(batches: Batches, key: str) -> Batches:
    """Runs of BUCKETS batches, one for each range of the key."""
    for batch in joined(batches, _PIECE_BYTES):
        bucket = ((batch[key].to_numpy() >> (64 - _BUCKET_BITS)) + BUCKETS // 2).astype(np.uint8)
        ordered, ends = batch.take(np.argsort(bucket, kind="stable")), np.cumsum(np.bincount(bucket, minlength=BUCKETS))
        yield from (ordered.slice(start, stop - start) for start, stop in pairwise([0, *ends]))


def sorted_buckets(runs: Sequence[pa.RecordBatch], order: Sequence[str], threads: int) -> Iterator[pa.RecordBatch]:
    """`runs` are what `in_buckets` gave, for any number of partitions."""
    size = sum(batch.nbytes for batch in runs[::BUCKETS]) * BUCKETS
    span = max(1, min(BUCKETS, BUCKETS * _PIECE_BYTES // (size + 1)))  # Small buckets are sorted together.

    def ordered(first: int) -> pa.RecordBatch:
        pieces = [batch for bucket in range(first, min(first + span, BUCKETS)) for batch in runs[bucket::BUCKETS]]
        return pa.concat_batches(pieces).sort_by([(name, "ascending") for name in order])

    return threaded(ordered, range(0, BUCKETS if runs else 0, span), threads)
