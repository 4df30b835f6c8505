"""Freeze the rows that every loan will be compared with."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.batches import Batches, threaded
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.examples.outcomes import read_weights
from sparkml_axnn.examples.sampling import Nearest, weighted_sample, with_lots
from sparkml_axnn.features.hashing import Hashes
from sparkml_axnn.predictor import Reference

_NEAR_CUTOFF_SHARE = 0.1


def draw_reference(examples: Rows, bundle: Bundle, *, another: bool = False) -> Reference:
    """`population`: a sample of all rows. `cutoff`: the nearest passing rows, a tenth of their weight at most.

    `another` is a fresh sample, or the passing rows that come next.
    """
    size, skipped = (
        bundle.config.reasons.reference_rows,
        len(bundle.reference.weights) if another and bundle.reference else 0,
    )
    if bundle.config.reference == "population":
        return weighted_sample(examples, size, bundle.config.seed + another)
    nearest = examples.fold_partitions(partial(_near_cutoff, bundle, skipped + size, examples.threads()))
    if nearest is None or len(nearest.lot) <= skipped:
        raise InputError(
            f"No development row passes the cutoff of {bundle.cutoff:g}, so there is no reference to compare with. "
            "Check decision.cutoff."
        )
    allowed = _NEAR_CUTOFF_SHARE * nearest.offered_weight * (1 + 1e-12)
    matrix, weights = nearest.examples.matrix[skipped:], nearest.examples.weight[skipped:]
    count = max(1, int(np.searchsorted(np.cumsum(weights), allowed, side="right")))
    return Reference(matrix[:count], weights[:count])


def _near_cutoff(bundle: Bundle, limit: int, threads: Callable[[], int], batches: Batches) -> Iterator[Nearest]:
    config = bundle.config

    def nearest(drawn: tuple[Examples, Hashes]) -> Nearest:
        margin = bundle.predictor.predict(drawn[0].matrix)
        passes = ~bundle.is_adverse(bundle.to_score(margin))
        return Nearest.among(drawn[0], passes, -config.decision.sign * margin, drawn[1], limit)

    return threaded(nearest, with_lots(batches, config.seed), threads())


def reference_from(table: pa.Table, bundle: Bundle) -> Reference:
    """All the rows of a user's file, with their weights where it has the weight column."""
    config = bundle.config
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
