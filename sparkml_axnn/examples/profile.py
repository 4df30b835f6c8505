"""What training saw, as `profile.json` holds it: shares and means, and no loan."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.bundle.files import PROFILE
from sparkml_axnn.examples.axes import Axis, State
from sparkml_axnn.examples.reason_mix import ReasonMix
from sparkml_axnn.predictor import digest


class FeatureProfile(BaseModel, frozen=True):
    columns: list[int]
    edges: list[float] | None  # None where it has no numbers
    states: list[tuple[str, list[float | None]]]  # each label, and how it is encoded
    shares: list[float]  # by cell
    missing: float  # the share that is encoded as a null is
    unseen: float  # what a long tail of rare levels brings in any new rows

    @classmethod
    def of(cls, axis: Axis, shares: NDArray[np.number], missing: float, unseen: float) -> "FeatureProfile":
        states = [
            (state.label, [None if own != own else own for own in state.columns.tolist()]) for state in axis.states
        ]
        edges = axis.edges.tolist() if len(axis.numbers) else None
        return cls(
            columns=axis.columns, edges=edges, states=states, shares=shares.tolist(), missing=missing, unseen=unseen
        )

    def axis(self, feature: str) -> Axis:
        """It has cells, but its points are not those of the data."""
        edges, size = np.array(self.edges or [], np.float32), 0 if self.edges is None else len(self.edges) + 1
        states = [State(label, None, np.array(columns, np.float32)) for label, columns in self.states]
        return Axis(feature, self.columns, np.zeros(size, np.float32), edges, np.zeros(size), states)


class ScoreProfile(BaseModel, frozen=True):
    effective_rows: float
    edges: list[float]  # of the margin
    shares: list[float]
    mean: float


class DecisionProfile(BaseModel, frozen=True):
    """The part that a revision can outdate."""

    basis: str
    adverse_rate: float | None
    reasons: ReasonMix


class TrainingProfile(BaseModel, frozen=True):
    fingerprints: list[str]  # by part
    least_keys: list[str]  # of the training and validation rows, in hexadecimal
    chance_matches: tuple[int, int]  # of held-out rows with the training keys, as coarse features give
    rules: str  # a hash of the no_score rules that chose the rows below
    scored_share: float
    effective_rows: float
    features: dict[str, FeatureProfile]
    score: ScoreProfile
    decisions: DecisionProfile


def saved_profile(bundle: Bundle) -> TrainingProfile | None:
    saved = bundle.native_files.get(PROFILE)
    return None if saved is None else _parsed(saved)


@lru_cache(maxsize=2)
def _parsed(saved: bytes) -> TrainingProfile:
    return TrainingProfile.model_validate_json(saved)


def rules_basis(bundle: Bundle) -> str:
    return digest([(rule.column, rule.values) for rule in bundle.config.decision.no_score], ())


def usual_scored_share(bundle: Bundle) -> float | None:
    """Of the development rows. Unknown once the no_score rules are revised without them."""
    profile = saved_profile(bundle)
    return profile.scored_share if profile and profile.rules == rules_basis(bundle) else None


def decision_basis(bundle: Bundle) -> str:
    """A hash of all that decides which codes a loan gets. Their names and wording do not."""
    codes = [(sorted(wording.features), wording.inquiries) for wording in bundle.wordings]
    return digest(
        [bundle.cutoff, bundle.config.decision.sign, bundle.config.reasons.top, codes], bundle.reference or ()
    )
