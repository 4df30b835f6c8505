"""Freeze the rows that every loan will be compared with."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.bundle import Bundle, to_score
from sparkml_axnn.config.sections import MAX_REFERENCE_ROWS
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.rows import Batches
from sparkml_axnn.errors import InputError
from sparkml_axnn.features.hashing import Hashes, mix, uniform
from sparkml_axnn.training.development import Examples
from sparkml_axnn.training.outcomes import read_weights
from sparkml_axnn.trees.explainer import Reference

_NEAR_CUTOFF_SHARE = 0.1


@dataclass(frozen=True)
class _Nearest:
    """The first `limit` rows by distance and then by lot, and the weight of all that were offered."""

    limit: int
    offered_weight: float
    distance: NDArray[np.float64]
    lot: Hashes
    weight: NDArray[np.float64]
    matrix: NDArray[np.float32]

    @classmethod
    def of(cls, limit: int, offered_weight: float, *columns: NDArray[np.generic]) -> "_Nearest":
        distance, lot = columns[:2]
        best = np.lexsort((lot, distance))[:limit]
        return cls(limit, offered_weight, *(column[best] for column in columns))  # type: ignore[arg-type]

    def __add__(self, other: "_Nearest") -> "_Nearest":
        columns = (
            np.concatenate([getattr(self, name), getattr(other, name)])
            for name in ("distance", "lot", "weight", "matrix")
        )
        return _Nearest.of(self.limit, self.offered_weight + other.offered_weight, *columns)


def draw_reference(examples: Rows, bundle: Bundle) -> Reference:
    """`population`: a sample of all rows. `cutoff`: the nearest passing rows, a tenth of their weight at most."""
    nearest = examples.fold_partitions(partial(_candidates, bundle))
    if nearest is None or not len(nearest.weight):
        raise InputError(
            f"No development row passes the cutoff of {bundle.cutoff:g}, so there is no reference to compare with. "
            "Check decision.cutoff."
        )
    limit, weights = bundle.config.reasons.reference_rows, nearest.weight
    if bundle.config.reference == "cutoff":
        allowed = _NEAR_CUTOFF_SHARE * nearest.offered_weight * (1 + 1e-12)
        limit = min(limit, max(1, int(np.searchsorted(np.cumsum(weights), allowed, side="right"))))
    elif len(weights) > limit:
        # Priority sampling: heavy rows are likelier to be drawn, and light ones that are drawn stand for more.
        weights = np.maximum(weights, 1 / nearest.distance[limit])
    return Reference(nearest.matrix[:limit], weights[:limit])


def _candidates(bundle: Bundle, batches: Batches) -> Iterator[_Nearest]:
    config = bundle.config
    last_key, copies_so_far = None, 0
    for examples in map(Examples.of, batches):
        # Identical rows lie together. Each draws its own lot, or one of them could fill the sample.
        key, position = examples.key, np.arange(len(examples.key))
        copy = position - np.maximum.accumulate(np.where(np.append(True, key[1:] != key[:-1]), position, 0))
        copy[key == last_key] += copies_so_far
        last_key, copies_so_far = key[-1], copy[-1] + 1
        lot = mix(mix(key, config.seed), copy.astype(np.uint64))

        distance, offered = uniform(lot) / examples.weight, np.ones(len(key), np.bool_)
        if config.reference == "cutoff":
            margin = bundle.predictor.predict(examples.matrix)
            distance, offered = -config.decision.sign * margin, ~bundle.is_adverse(to_score(margin, config))
        columns = (column[offered] for column in (distance, lot, examples.weight, examples.matrix))
        yield _Nearest.of(config.reasons.reference_rows + 1, float(examples.weight[offered].sum()), *columns)


def reference_from(table: pa.Table, bundle: Bundle) -> Reference:
    """All the rows of a user's file, with their weights where it has the weight column."""
    config = bundle.config
    if not 0 < len(table) <= MAX_REFERENCE_ROWS:
        raise InputError(f"The reference file must have from 1 to {MAX_REFERENCE_ROWS:,} rows.")
    batch = table.combine_chunks().to_batches()[0]
    applicable = replace(bundle.rules, rules=[rule for rule in bundle.rules.rules if rule.column in batch.schema.names])
    if len(applicable.scorable(batch)) < len(batch):
        raise InputError(
            "The reference file has rows that meet a no_score rule, and the model gives those no margin. Remove them."
        )
    weights = read_weights(batch, config.data) if config.data.weight in batch.schema.names else np.ones(len(batch))
    if not weights.any():
        raise InputError("Every row of the reference file has zero weight.")
    encoded = bundle.encoder.encode(batch)
    if encoded.unseen.any():
        raise InputError(
            f"The reference file has a value of '{bundle.encoder.names[int(np.argmax(encoded.unseen))]}' that "
            "the model has not seen."
        )
    return Reference(encoded.matrix[weights > 0], weights[weights > 0])
