"""A model made ready to give reasons."""

import threading
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.bundle.contents import Bundle
from sparkml_axnn.bundle.forms import form_of
from sparkml_axnn.engine.batches import threaded
from sparkml_axnn.predictor import Ranking, Sampler
from sparkml_axnn.reasons.codebook import Codebook
from sparkml_axnn.reasons.ranking import NO_REASON, rank_reasons

_BUILDING = threading.Lock()


class Prepared:
    """What is worth building once for a model in each process."""

    def __init__(self, bundle: Bundle) -> None:
        self.codebook = Codebook(bundle.wordings, bundle.encoder)
        self.explainer = form_of(bundle.predictor).explainer(
            bundle.predictor, self.codebook.player_of, bundle.reference
        )
        rules = bundle.config.decision.no_score
        self.codes = pa.array(self.codebook.codes + [rule.code for rule in rules])
        self.texts = pa.array(self.codebook.texts + [rule.text for rule in rules])
        self.code_order = np.argsort(self.codebook.codes)
        is_inquiries = np.array([wording.inquiries for wording in bundle.wordings])
        self.ranking = Ranking(bundle.config.decision.sign, bundle.config.reasons.top, is_inquiries)
        self._slots = bundle.reason_slots

    @property
    def is_slow(self) -> bool:
        """Whether a loan's reasons take milliseconds, not microseconds."""
        return getattr(self.explainer, "is_slow", False)

    def figures(self, matrix: NDArray[np.float32], threads: int = 1) -> list[NDArray[np.float64]]:
        """(codes, rows) contributions, then any standard errors. Only slow ones are worth the `threads`."""
        if (threads := min(threads, len(matrix))) > 1 and self.is_slow:
            shares = threaded(self.figures, np.array_split(matrix, threads), threads)
            return [np.hstack(own) for own in zip(*shares, strict=True)]
        if isinstance(self.explainer, Sampler):
            return [values.T for values in self.explainer.estimates(matrix, self.ranking)]
        return [self.explainer.contributions(matrix).T]

    def reasons(self, contributions: NDArray[np.float64]) -> NDArray[np.int32]:
        """(slots, rows) codes, or NO_REASON."""
        reasons = np.full((self._slots, contributions.shape[1]), NO_REASON, np.int32)
        rank_reasons(contributions, *self.ranking, self.explainer.noise, self.code_order, reasons)
        return reasons


@dataclass(frozen=True)
class _ById:
    model_id: str
    bundle: Bundle = field(compare=False)


@lru_cache(maxsize=2)  # a champion and a challenger
def _prepare(model: _ById) -> Prepared:
    return Prepared(model.bundle)


def prepared(bundle: Bundle) -> Prepared:
    """Built on first use, and kept by the process."""
    with _BUILDING:
        return _prepare(_ById(bundle.model_id, bundle))
