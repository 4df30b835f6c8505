"""Find which of the given rows a model can be judged on. Where that is in doubt, no row is called a test."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.stats import fisher_exact

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.examples.identity import Identity
from sparkml_axnn.examples.profile import TrainingProfile, saved_profile
from sparkml_axnn.examples.split import PARTS, TEST, TRAIN, VALIDATION, Splitter, saved_splitter

UNVERIFIED, HOLDOUT = "unverified", "holdout"
STANDINGS = (PARTS[TRAIN], UNVERIFIED, PARTS[VALIDATION], PARTS[TEST], HOLDOUT)  # from the least trustworthy
_UNLIKELY = 0.01
_UNSEEN = "If the model has seen none of them, pass --holdout."


@dataclass(frozen=True)
class Placement:
    splitter: Splitter | None  # with None, all rows are one part
    standing: str  # what the judged rows are to the model
    is_development: bool = False
    doubt: str | None = None

    @property
    def judged_part(self) -> int:
        return PARTS.index(self.standing) if self.splitter else TRAIN

    def part_name(self, part: int) -> str | None:
        """None for rows of other data that the split would have trained on: they may be new, or not."""
        if part == self.judged_part:
            return self.standing
        return PARTS[part] if self.is_development else None


def usable_splitter(rows: Rows, bundle: Bundle, *, holdout: bool) -> Splitter | None:
    splitter = None if holdout else saved_splitter(bundle)
    return splitter if splitter and all(map(rows.has, splitter.columns)) else None


def place(examples: Rows, name: str, bundle: Bundle, splitter: Splitter | None, *, holdout: bool) -> Placement:
    """`examples` were split by `splitter`."""
    found, profile = examples.fold(_identity), saved_profile(bundle)
    assert found is not None
    has_training_rows = [
        profile is not None and _holds_training_rows(found, part, profile) for part in range(len(PARTS))
    ]
    is_same = [f"{own:016x}" == (profile and profile.fingerprints[part]) for part, own in enumerate(found.fingerprints)]
    if holdout:
        if not has_training_rows[TRAIN] or not saved_splitter(bundle):
            return Placement(None, HOLDOUT)
        if profile and not profile.chance_matches[0]:
            raise InputError(f"--holdout says that the rows are new, but {name} was trained on some. Leave it out.")
        return Placement(None, UNVERIFIED, doubt="More of these rows equal its training rows than chance would give.")
    if splitter is None:
        cause = "The data lacks the columns of its split" if saved_splitter(bundle) else "It was imported with no split"
        return Placement(None, UNVERIFIED, doubt=f"{cause}, so these rows may be its training rows. {_UNSEEN}")
    part = max(part for part, keys in enumerate(found.least_keys) if len(keys))
    if all(is_same):
        return Placement(splitter, PARTS[part], is_development=True)
    other = "This is not the data that it was developed on" if profile else "It holds no record of its development data"
    hashes_values = bool(splitter.values) and not splitter.keys
    if not is_same[part] and (part == TRAIN or hashes_values or has_training_rows[part]):
        return Placement(
            None, UNVERIFIED, doubt=f"{other}, and the split cannot set its training rows apart. {_UNSEEN}"
        )
    doubt = f"{other}, so it is judged only on the rows that its split assigns to {PARTS[part]}."
    others = any(len(keys) for keys in found.least_keys[:part]) and not any(has_training_rows)
    return Placement(splitter, PARTS[part], doubt=f"{doubt} {_UNSEEN}" if others else doubt)


def _holds_training_rows(found: Identity, part: int, profile: TrainingProfile) -> bool:
    matches = found.matches(np.frombuffer(bytes.fromhex(profile.training_keys), ">u8").astype(np.uint64), [part])
    if not sum(profile.chance_matches):
        return matches[0] > 0
    return bool(fisher_exact([matches, profile.chance_matches], "greater").pvalue < _UNLIKELY)


def _identity(batch: pa.RecordBatch) -> Identity:
    return Identity.of(Examples.of(batch))
