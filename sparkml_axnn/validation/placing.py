"""Find which of the given rows a model can be judged on. Where that is in doubt, no row is called a test."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import fisher_exact

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.identity import Identity, identity_of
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
    found, profile = identity_of(examples), saved_profile(bundle)
    if holdout:
        return _as_holdout(name, bundle, found, profile)
    has_training_rows = [profile is not None and _holds(found, part, profile, TRAIN) for part in range(len(PARTS))]
    is_same = [profile is not None and own == profile.fingerprints[part] for part, own in enumerate(found.printed)]
    if splitter is None:
        cause = "The data lacks the columns of its split" if saved_splitter(bundle) else "It was imported with no split"
        return Placement(None, UNVERIFIED, doubt=f"{cause}, so these rows may be its training rows. {_UNSEEN}")
    part = max(part for part, keys in enumerate(found.least_keys) if len(keys))
    if all(is_same):
        return Placement(splitter, PARTS[part], is_development=True)
    other = "This is not the data that it was developed on" if profile else "It holds no record of its development data"
    # A date keeps its meaning in any extract. An id or a label does so if training rows lie where they should.
    hashes_values, by_date = (
        bool(splitter.values) and not splitter.keys,
        bool(bundle.config.split.test_from) and part == TEST,
    )
    is_consistent = by_date or (not hashes_values and (has_training_rows[TRAIN] or is_same[TRAIN]))
    if not is_same[part] and (part == TRAIN or has_training_rows[part] or not is_consistent):
        return Placement(
            None, UNVERIFIED, doubt=f"{other}, and the split cannot set its training rows apart. {_UNSEEN}"
        )
    return Placement(
        splitter,
        PARTS[part],
        doubt=f"{other}, so it is judged only on the rows that its split assigns to {PARTS[part]}.",
    )


def _as_holdout(name: str, bundle: Bundle, found: Identity, profile: TrainingProfile | None) -> Placement:
    if profile is None:
        return Placement(None, HOLDOUT)
    if not _holds(found, TRAIN, profile, TRAIN):
        doubt = "Some of these rows are its validation rows, which helped to choose it."
        return Placement(None, HOLDOUT, doubt=doubt if _holds(found, TRAIN, profile, VALIDATION) else None)
    if not saved_splitter(bundle):
        return Placement(None, HOLDOUT, doubt="It was imported with these rows. Check that it was not trained on them.")
    if profile.chance_matches[0]:
        return Placement(None, UNVERIFIED, doubt="More of these rows equal its training rows than chance would give.")
    raise InputError(f"--holdout says that the rows are new, but {name} was trained on some. Leave it out.")


def _holds(found: Identity, part: int, profile: TrainingProfile, saved_part: int) -> bool:
    """Whether a part of these rows holds more rows of a saved part than coarse features would explain."""
    matches = found.matches(
        np.frombuffer(bytes.fromhex(profile.least_keys[saved_part]), ">u8").astype(np.uint64), [part]
    )
    if not sum(profile.chance_matches):
        return matches[0] > 0
    return bool(fisher_exact([matches, profile.chance_matches], "greater").pvalue < _UNLIKELY)
