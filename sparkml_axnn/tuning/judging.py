"""Fit one trial's settings, and measure them on rows that it was not fitted on."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.config import Config
from sparkml_axnn.config.sections import Split
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.examples.split import PARTS, TEST, TRAIN, VALIDATION, Splitter
from sparkml_axnn.features.encoder import Encoder
from sparkml_axnn.features.hashing import mix
from sparkml_axnn.training.metrics import evaluate
from sparkml_axnn.training.survey import Survey
from sparkml_axnn.training.train import new_trainer

_FIRST_FOLD = len(PARTS)  # the part of fold 0
_MOST_PARTS = 128
_KEPT = ("auc", "ks", "log_loss", "mse", "rounds")


@dataclass(frozen=True)
class FoldSplitter(Splitter):
    """Test rows stay so. The others' part is their fold, by a hash of their borrower."""

    borrowers: Splitter
    folds: int

    @classmethod
    def around(cls, splitter: Splitter, config: Config, rows: Rows, features: list[str]) -> "FoldSplitter":
        assert config.tuning.folds
        by = config.tuning.by or config.split.by
        if len(config.data.id) > 1 and not by:
            raise InputError("data.id has several columns, so name the one that identifies a borrower as tuning.by.")
        hashed = Split(by=by, seed=config.split.seed ^ 1)  # The split's own draws leave out the test rows' range.
        borrowers = Splitter.of(config.model_copy(update={"split": hashed}), rows, features)
        return cls(splitter.config, splitter.keys, splitter.values, borrowers, config.tuning.folds)

    @property
    def columns(self) -> list[str]:
        return super().columns + self.borrowers.columns

    def parts(self, batch: pa.RecordBatch) -> NDArray[np.int8]:
        fold = _FIRST_FOLD + (self.borrowers.draws(batch) * self.folds).astype(np.int8)
        return np.where(super().parts(batch) == TEST, np.int8(TEST), fold)


@dataclass(frozen=True)
class Census:
    """Of the rows that trials see."""

    counts: NDArray[np.float64]  # (part, [good, bad], [rows, weight])
    fingerprint: int

    def __add__(self, other: "Census") -> "Census":
        return Census(self.counts + other.counts, (self.fingerprint + other.fingerprint) % 2**64)

    @classmethod
    def of(cls, batch: pa.RecordBatch) -> "Census":
        examples = Examples.of(batch)
        cells = 2 * examples.part.astype(np.int64) + (examples.label == 1)
        counts = np.transpose([np.bincount(cells, own, 2 * _MOST_PARTS) for own in (None, examples.weight)])
        hashes = mix(mix(examples.key, examples.label.view(np.uint64)), examples.part.astype(np.uint64))
        return cls(counts.reshape(-1, 2, 2).astype(np.float64), int(hashes.sum()))


@dataclass(frozen=True)
class Judge:
    encoder: Encoder
    surveys: dict[int, Survey]  # by the part that is held out

    @classmethod
    def of(cls, config: Config, encoder: Encoder, survey: Survey, census: Census) -> "Judge":
        folds, counts, surveys = config.tuning.folds, census.counts, {}
        for part in range(_FIRST_FOLD, _FIRST_FOLD + folds) if folds else [VALIDATION]:
            held_out, fitted = counts[part], counts.sum(axis=0) - counts[part]
            rows = np.array([fitted[:, 0].sum(), held_out[:, 0].sum(), 0], np.int64)
            if not (np.all([held_out, fitted]) if config.data.task == "binary" else rows[:2].all()):
                place = f"One of the {folds} folds" if folds else "The validation split"
                raise InputError(
                    f"{place} has too few rows to judge trials on: {rows[1]:,}, and both outcomes are needed. "
                    "Change `split` or tuning.folds."
                )
            surveys[part] = replace(survey, rows=rows, training_weight=fitted[:, 1])
        return cls(encoder, surveys)

    def metrics(self, config: Config, examples: Rows) -> dict[str, float]:
        """The mean over the folds."""
        found = []
        for part, survey in self.surveys.items():
            rows = (
                examples
                if part == VALIDATION
                else examples.once(f"fold {part}", None, partial(_holding_out, examples, part))
            )
            fitted = new_trainer(config, self.encoder, survey).fit(rows)
            bundle = Bundle(config, self.encoder, fitted.predictor, [], None, None)
            metrics = evaluate(rows, bundle, only=VALIDATION)["validation"].metrics(config.data.task)
            metrics["mse"] = metrics.get("brier", metrics.get("mse"))
            found.append({name: own[name] for own in (metrics, fitted.record) for name in _KEPT if name in own})
        return {name: float(np.mean([own[name] for own in found])) for name in found[0]}


def _holding_out(examples: Rows, part: int) -> Rows:
    return examples.map(partial(_with_parts, part), examples.schema)


def _with_parts(held_out: int, batch: pa.RecordBatch) -> pa.RecordBatch:
    parts = np.where(batch["part"].to_numpy() == held_out, VALIDATION, TRAIN).astype(np.int8)
    return batch.set_column(batch.schema.get_field_index("part"), "part", pa.array(parts))
