"""A model's parts, and the ids that name them."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from sparkml_axnn.config import Config
from sparkml_axnn.features.encoder import Encoder
from sparkml_axnn.predictor import Predictor, Reference, digest
from sparkml_axnn.reasons.codebook import Wording
from sparkml_axnn.reasons.no_score import Rules
from sparkml_axnn.trees.ensemble import TreeEnsemble


@dataclass(frozen=True, eq=False)
class Bundle:
    config: Config
    encoder: Encoder
    predictor: Predictor
    wordings: list[Wording]
    cutoff: float | None  # as configured, or as `adverse_rate` fixed it
    reference: Reference | None  # None for `tree_path`
    history: dict[str, Any] = field(
        default_factory=dict
    )  # metrics, row counts and the like: nothing that scoring reads
    native_files: dict[str, bytes] = field(default_factory=dict)  # the predictor in formats for other tools

    @property
    def inputs(self) -> list[str]:
        """The columns that scoring computes from."""
        return list(dict.fromkeys(self.encoder.names + [rule.column for rule in self.config.decision.no_score]))

    @cached_property
    def rules(self) -> Rules:
        return Rules.of(self.config, self.encoder)

    def for_workers(self) -> "Bundle":
        """Without the parts that scoring never reads."""
        return replace(self, history={}, native_files={})

    @property
    def is_log_odds(self) -> bool:
        """Whether the margin is. Otherwise it is the score itself, as for forests and regression."""
        is_probability = isinstance(self.predictor, TreeEnsemble) and self.predictor.is_probability
        return self.config.data.task == "binary" and not is_probability

    def to_score(self, margin: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(expit(margin)) if self.is_log_odds else margin

    def to_log_odds(self, margin: NDArray[np.float64], least: float) -> NDArray[np.float64]:
        """Of a binary model. A forest's score is first held at `least` from 0 and 1."""
        return margin if self.is_log_odds else np.asarray(logit(np.clip(margin, least, 1 - least)))

    def log_loss(self, margin: NDArray[np.float64], label: NDArray[np.float64]) -> NDArray[np.float64]:
        log_odds = self.to_log_odds(margin, float(np.finfo(np.float64).eps))
        return np.asarray(np.logaddexp(0, log_odds) - label * log_odds)

    def is_adverse(self, score: NDArray[np.float64]) -> NDArray[np.bool_]:
        if self.cutoff is None:
            return np.zeros(len(score), np.bool_)
        return self.config.decision.sign * (score - self.cutoff) > 0

    @cached_property
    def predictor_id(self) -> str:
        return digest(
            [self.config.data.task, self.encoder.model_dump(exclude_defaults=True)], self.predictor.to_arrays().values()
        )

    @cached_property
    def model_id(self) -> str:
        config = self.config
        settings = {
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
        return digest(settings, self.reference or ())
