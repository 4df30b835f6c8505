"""Know the development rows again, without keeping any of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sparkml_axnn.engine import Rows
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.examples.split import PARTS
from sparkml_axnn.features.hashing import Hashes, hash_matrix, mix

_KEYS_KEPT = 1024


@dataclass(frozen=True)
class Identity:
    """A key hashes a row's inputs, so new ids do not hide it. The least keys are the same sample in any copy."""

    fingerprints: Hashes  # by part: a sum of hashes, so that order does not matter
    least_keys: tuple[Hashes, ...]  # by part

    @classmethod
    def of(cls, examples: Examples) -> "Identity":
        hashes, masks = (
            mix(examples.key, examples.label.view(np.uint64)),
            np.arange(len(PARTS))[:, None] == examples.part,
        )
        keys = hash_matrix(examples.matrix)
        return cls(
            np.array([hashes[mask].sum() for mask in masks]),
            tuple(np.unique(keys[mask])[:_KEYS_KEPT] for mask in masks),
        )

    def __add__(self, other: "Identity") -> "Identity":
        pairs = zip(self.least_keys, other.least_keys, strict=True)
        return Identity(self.fingerprints + other.fingerprints, tuple(np.union1d(*pair)[:_KEYS_KEPT] for pair in pairs))

    @property
    def printed(self) -> list[str]:
        return [f"{own:016x}" for own in self.fingerprints]

    def matches(self, training_keys: Hashes, parts: Sequence[int]) -> tuple[int, int]:
        """Of the parts' keys that can be checked: how many are training rows', and how many are not."""
        keys = np.concatenate([self.least_keys[part] for part in parts])
        if len(training_keys) == _KEYS_KEPT:
            keys = keys[keys <= training_keys[-1]]
        found = int(np.isin(keys, training_keys).sum())
        return found, len(keys) - found


def identity_of(examples: Rows) -> Identity:
    found = examples.fold(_of_batch)
    assert found is not None
    return found


def _of_batch(batch: pa.RecordBatch) -> Identity:
    return Identity.of(Examples.of(batch))
