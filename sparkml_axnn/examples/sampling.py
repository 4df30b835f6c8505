"""Pick rows from all partitions, in a way that does not depend on how they arrived."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.rows import Batches
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.features.hashing import Hashes, mix, uniform
from sparkml_axnn.predictor import Reference


@dataclass(frozen=True)
class Nearest:
    """The first `limit` rows by distance and then by lot, and the weight of all that were offered."""

    limit: int
    offered_weight: float
    distance: NDArray[np.float64]
    lot: Hashes
    examples: Examples

    @classmethod
    def among(
        cls, examples: Examples, offered: NDArray[np.bool_], distance: NDArray[np.float64], lot: Hashes, limit: int
    ) -> "Nearest":
        best = np.flatnonzero(offered)[np.lexsort((lot[offered], distance[offered]))[:limit]]
        return cls(limit, float(examples.weight[offered].sum()), distance[best], lot[best], examples.take(best))

    def __add__(self, other: "Nearest") -> "Nearest":
        distance, lot = np.append(self.distance, other.distance), np.append(self.lot, other.lot)
        pairs: Iterator[Any] = zip(self.examples, other.examples, strict=True)
        examples = Examples._make(map(np.concatenate, pairs))
        both = Nearest.among(examples, np.ones(len(lot), np.bool_), distance, lot, self.limit)
        return replace(both, offered_weight=self.offered_weight + other.offered_weight)


def with_lots(batches: Batches, seed: int) -> Iterator[tuple[Examples, Hashes]]:
    """Identical rows lie together. Each draws its own lot, or one of them could fill a sample."""
    last_key, copies_so_far = None, 0
    for examples in map(Examples.of, batches):
        key, position = examples.key, np.arange(len(examples.key))
        copy = position - np.maximum.accumulate(np.where(np.append(True, key[1:] != key[:-1]), position, 0))
        copy[key == last_key] += copies_so_far
        last_key, copies_so_far = key[-1], copy[-1] + 1
        yield examples, mix(mix(key, seed), copy.astype(np.uint64))


def weighted_sample(examples: Rows, size: int, seed: int, part: int | None = None) -> Reference:
    drawn = sample_examples(examples, size, seed, part)
    return Reference(drawn.matrix, drawn.weight)


def sample_examples(examples: Rows, size: int, seed: int, part: int | None = None) -> Examples:
    """Priority sampling: heavy rows are likelier to be drawn, and light ones that are drawn stand for more."""
    drawn = examples.fold_partitions(partial(_draw, size + 1, seed, part))
    if drawn is None:
        raise InputError("The data has no rows that can be scored.")
    least_weight = 1 / drawn.distance[size] if len(drawn.lot) > size else 0
    return drawn.examples._replace(weight=np.maximum(drawn.examples.weight, least_weight)).take(
        np.arange(min(size, len(drawn.lot)))
    )


def _draw(limit: int, seed: int, part: int | None, batches: Batches) -> Iterator[Nearest]:
    for examples, lot in with_lots(batches, seed):
        offered = np.ones(len(lot), np.bool_) if part is None else examples.part == part
        yield Nearest.among(examples, offered, uniform(lot) / examples.weight, lot, limit)
