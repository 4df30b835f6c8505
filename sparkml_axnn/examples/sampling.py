"""Pick rows from all partitions, in a way that does not depend on how they arrived."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.batches import Batches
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

    @classmethod
    def by_priority(cls, examples: Examples, offered: NDArray[np.bool_], lot: Hashes, size: int) -> "Nearest":
        """Heavy rows are likelier to be drawn, and light ones that are drawn stand for more."""
        return cls.among(examples, offered, uniform(lot) / examples.weight, lot, size + 1)

    def sample(self) -> Examples:
        """Of rows that were drawn `by_priority`."""
        size = self.limit - 1
        least_weight = 1 / self.distance[size] if len(self.lot) > size else 0
        return self.examples._replace(weight=np.maximum(self.examples.weight, least_weight)).take(
            np.arange(min(size, len(self.lot)))
        )

    def __add__(self, other: "Nearest") -> "Nearest":
        distance, lot = np.append(self.distance, other.distance), np.append(self.lot, other.lot)
        examples = Examples.joined([self.examples, other.examples])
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
    drawn = examples.fold_partitions(partial(_draw, size, seed, part))
    if drawn is None:
        raise InputError("The data has no rows that can be scored.")
    return drawn.sample()


def _draw(size: int, seed: int, part: int | None, batches: Batches) -> Iterator[Nearest]:
    """Once the sample is full, few rows can still enter it. Those wait, so that it is copied seldom."""
    best, waiting, count = None, [], 0
    for examples, lot in with_lots(batches, seed):
        offered = np.ones(len(lot), np.bool_) if part is None else examples.part == part
        if best is not None and len(best.lot) > size:
            offered &= uniform(lot) / examples.weight <= best.distance[-1]
        waiting.append((examples.take(offered), lot[offered]))
        if (count := count + len(waiting[-1][1])) > size:
            best, waiting, count = _merged(best, waiting, size), [], 0
    if waiting:
        best = _merged(best, waiting, size)
    if best is not None:
        yield best


def _merged(best: Nearest | None, waiting: list[tuple[Examples, Hashes]], size: int) -> Nearest:
    pieces, lots = zip(*waiting, *([] if best is None else [(best.examples, best.lot)]), strict=True)
    lot = np.concatenate(lots)
    return Nearest.by_priority(Examples.joined(pieces), np.ones(len(lot), np.bool_), lot, size)


def effective_rows(weight: Any, squared_weight: Any) -> Any:
    """How many equal rows would give a mean as precisely as rows with these sums of weights."""
    return weight**2 / np.maximum(squared_weight, np.finfo(np.float64).tiny)
