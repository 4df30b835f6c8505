"""A model's parts, and the ids that name them."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from sparkml_axnn.config import Config
from sparkml_axnn.config.decision import LEAST_SCORE
from sparkml_axnn.features.encoder import Encoder
from sparkml_axnn.predictor import Predictor, Reference, digest
from sparkml_axnn.reasons.codebook import Wording
from sparkml_axnn.reasons.no_score import Rules


@dataclass(frozen=True, eq=False)
class Bundle:
    config: Config
    encoder: Encoder
    predictor: Predictor
    wordings: list[Wording]
    cutoff: float | None  # as configured, or as `adverse_rate` fixed it
    reference: Reference | None  # None for `tree_path`
    history: dict[str, Any] = field(default_factory=dict)  # metrics, row counts and the like, which scoring never reads
    native_files: dict[str, bytes] = field(default_factory=dict)  # the predictor in formats for other tools

    @cached_property
    def inputs(self) -> list[str]:
        """The columns that scoring computes from."""
        return list(dict.fromkeys(self.encoder.names + self.config.decision.ruled_columns))

    @property
    def reason_slots(self) -> int:
        return self.config.reasons.top + any(wording.inquiries for wording in self.wordings)

    @cached_property
    def rules(self) -> Rules:
        return Rules.of(self.config, self.encoder)

    def for_workers(self) -> "Bundle":
        """Without the parts that scoring never reads."""
        return self._light if self.history or self.native_files else self

    @cached_property
    def _light(self) -> "Bundle":
        """Kept, so that its ids are hashed once."""
        return replace(self, history={}, native_files={})

    @property
    def is_log_odds(self) -> bool:
        """Whether the margin is. Otherwise it is the score itself, as for forests and regression."""
        return self.config.data.task == "binary" and not getattr(self.predictor, "is_probability", False)

    def to_score(self, margin: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(expit(margin)) if self.is_log_odds else margin

    def scores(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        return self.to_score(self.predictor.predict(matrix))

    def to_log_odds(self, margin: NDArray[np.float64], least: float) -> NDArray[np.float64]:
        """Of a binary model. A forest's score is first held at `least` from 0 and 1."""
        return margin if self.is_log_odds else np.asarray(logit(np.clip(margin, least, 1 - least)))

    def log_loss(self, margin: NDArray[np.float64], label: NDArray[np.float64]) -> NDArray[np.float64]:
        log_odds = self.to_log_odds(margin, float(np.finfo(np.float64).eps))
        return np.asarray(np.logaddexp(0, log_odds) - label * log_odds)

    def to_points(self, score: NDArray[np.float64]) -> NDArray[np.float64]:
        scale, least = self.config.decision.points, float(np.finfo(np.float64).eps) if self.is_log_odds else LEAST_SCORE
        assert scale is not None
        return np.asarray(scale.offset - scale.factor * logit(np.clip(score, least, 1 - least)))

    def is_adverse(self, score: NDArray[np.float64]) -> NDArray[np.bool_]:
        if self.cutoff is None:
            return np.zeros(len(score), np.bool_)
        decision = self.config.decision
        if decision.cutoff_points is not None:  # so that the written points and the decision never differ by rounding
            return decision.sign * (decision.cutoff_points - self.to_points(score)) > 0
        return decision.sign * (score - self.cutoff) > 0

    def gets_reasons(self, score: NDArray[np.float64]) -> NDArray[np.bool_]:
        return self.is_adverse(score) | (self.cutoff is None)

    @cached_property
    def predictor_id(self) -> str:
        return digest(
            [self.config.data.task, self.encoder.model_dump(exclude_defaults=True)], self.predictor.to_arrays().values()
        )

    @cached_property
    def model_id(self) -> str:
        config = self.config
        settings: dict[str, Any] = {
            "predictor": self.predictor_id,
            "id": config.data.id,
            "keep": config.data.keep,
            "csv": config.data.csv.model_dump(exclude_defaults=True),
            "cutoff": self.cutoff,
            "adverse": config.decision.adverse,
            "no_score": [rule.model_dump() for rule in config.decision.no_score],
            "top": config.reasons.top,
            "codes": [asdict(wording) for wording in self.wordings],
        }
        if config.decision.points:
            settings["points"] = [config.decision.points.model_dump(), config.decision.cutoff_points]
        return digest(settings, self.reference or ())
