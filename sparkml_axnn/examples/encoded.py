"""Rows that are selected, split, and encoded once for every later step."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.config import Config
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.batches import Batches
from sparkml_axnn.examples.outcomes import read_labels, read_weights, with_outcomes
from sparkml_axnn.examples.split import TRAIN, VALIDATION, Splitter
from sparkml_axnn.features.encoder import Encoder
from sparkml_axnn.features.hashing import Hashes, hash_keys, hash_matrix, mix
from sparkml_axnn.reasons.no_score import Rules

# The matrix travels as one binary value a row, which Spark shuffles and caches far faster than many columns.
_SCHEMA = pa.schema(
    {"key": pa.int64(), "part": pa.int8(), "label": pa.float64(), "weight": pa.float64(), "matrix": pa.binary()}
)


class Examples(NamedTuple):
    key: Hashes  # of a row's id, inputs and weight
    part: NDArray[np.int8]
    label: NDArray[np.float64]
    weight: NDArray[np.float64]
    matrix: NDArray[np.float32]

    @classmethod
    def of(cls, batch: pa.RecordBatch) -> "Examples":
        key, part, label, weight = (batch[name].to_numpy() for name in _SCHEMA.names[:4])
        rows = batch["matrix"].cast(pa.binary(len(batch["matrix"][0].as_py())))
        width = rows.type.byte_width
        matrix = np.frombuffer(rows.buffers()[1], np.float32, len(rows) * width // 4, rows.offset * width)
        return cls(key.view(np.uint64), part, label, weight, matrix.reshape(len(rows), -1))

    def batch(self) -> pa.RecordBatch:
        packed = pa.py_buffer(np.ascontiguousarray(self.matrix))
        rows = pa.Array.from_buffers(pa.binary(4 * self.matrix.shape[1]), len(self.key), [None, packed])
        columns = [self.key.view(np.int64), self.part, self.label, self.weight, rows.cast(pa.binary())]
        return pa.record_batch(columns, schema=_SCHEMA)

    @classmethod
    def joined(cls, pieces: Sequence["Examples"]) -> "Examples":
        return cls._make(np.concatenate(column) for column in zip(*pieces, strict=True))

    def thinned(self, count: int) -> "Examples":
        """A fair part of a sample. Its own first rows would not be one, since heavy rows come early."""
        return self.take(np.sort(np.random.default_rng(0).permutation(len(self.key))[:count]))

    def take(self, rows: NDArray[Any]) -> "Examples":
        return Examples._make(column[rows] for column in self)


def select_rows(rows: Rows, config: Config, names: Sequence[str]) -> tuple[Rows, int]:
    """Apply `data.where`, and spell `names` as the config does. Also counts the rows left out."""
    rows = rows.respelled([*names, *config.decision.ruled_columns])
    if not config.data.where:
        return rows, 0
    selected = rows.where(config.data.where)
    return selected, rows.count() - selected.count()


def needed_columns(config: Config, inputs: Sequence[str], splitter: Splitter | None) -> list[str]:
    data, rules = config.data, config.decision.ruled_columns
    return [
        *inputs,
        *data.id,
        *rules,
        *filter(None, [data.target, data.weight]),
        *(splitter.columns if splitter else []),
    ]


@contextmanager
def encoded_examples(
    rows: Rows,
    config: Config,
    encoder: Encoder,
    splitter: Splitter | None,
    workers: int | None = None,
    *,
    with_labels: bool = True,
) -> Iterator[Rows]:
    """Rows for `Examples.of`, without those of no weight or no score. With no splitter, all count as train."""
    reads = [
        name for name in needed_columns(config, encoder.names, splitter) if with_labels or name != config.data.target
    ]
    encode = partial(_encode, config, encoder, splitter)
    with rows.map(encode, _SCHEMA, reads).dealt(workers, ["key", "part", "label"]) as examples:
        yield examples


def _encode(config: Config, encoder: Encoder, splitter: Splitter | None, batch: pa.RecordBatch) -> pa.RecordBatch:
    batch = with_outcomes(Rules.of(config, encoder).scorable(batch), config.data)
    matrix = encoder.encode(batch).matrix
    weights = read_weights(batch, config.data)
    key = mix(
        mix(hash_keys(batch, config.data.id)[0], hash_matrix(matrix)),
        weights.astype(np.float32).view(np.uint32).astype(np.uint64),
    )
    parts = splitter.parts(batch) if splitter else np.full(len(batch), TRAIN, np.int8)
    labels = read_labels(batch, config.data) if config.data.target in batch.schema.names else np.zeros(len(batch))
    encoded = Examples(key, parts, labels, weights, matrix).batch()
    return encoded if weights.all() else encoded.filter(weights > 0)


def read_shards(
    batches: Batches, n_columns: int, transform: Callable[[Any], Any] = np.asarray
) -> dict[int, dict[str, Any]]:
    """A worker's `data`, `label` and `weight` arrays, for TRAIN and VALIDATION."""
    empty: dict[str, Any] = {
        "data": transform(np.empty((0, n_columns), np.float32)),
        "label": np.empty(0),
        "weight": np.empty(0),
    }
    pieces = {part: {name: [nothing] for name, nothing in empty.items()} for part in (TRAIN, VALIDATION)}
    for examples in map(Examples.of, batches):
        for part, arrays in pieces.items():
            rows = examples.part == part
            for name, values in zip(empty, (transform(examples.matrix), examples.label, examples.weight), strict=True):
                arrays[name].append(np.asarray(values)[rows])
    return {part: {name: np.concatenate(arrays.pop(name)) for name in empty} for part, arrays in pieces.items()}
