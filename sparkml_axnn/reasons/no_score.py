"""The rules that set a loan aside unscored."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.config import Config
from sparkml_axnn.config.decision import NoScoreRule
from sparkml_axnn.features.encoder import Encoder
from sparkml_axnn.features.matching import MISSING, find, is_missing_word

SCORABLE = -1


@dataclass(frozen=True)
class Rules:
    rules: Sequence[NoScoreRule]
    real_words: Mapping[str, Sequence[str]]  # by column: words such as NA that are a category there, not a null

    @classmethod
    def of(cls, config: Config, encoder: Encoder) -> "Rules":
        rules = config.decision.no_score
        ruled = [source for source in encoder.inputs if any(rule.column == source.name for rule in rules)]
        return cls(rules, {source.name: list(filter(is_missing_word, source.levels)) for source in ruled})

    def first_met(self, batch: pa.RecordBatch) -> NDArray[np.int32]:
        """The index of the first rule that each row meets, or SCORABLE."""
        met = np.full(len(batch), SCORABLE, np.int32)
        for index, rule in reversed(list(enumerate(self.rules))):
            column = batch[rule.column]
            if values := [value for value in rule.values if value is not None]:
                met[find(column, rule.column, values) >= 0] = index
            if None in rule.values:
                met[find(column, rule.column, self.real_words.get(rule.column, ())) == MISSING] = index
        return met

    def count_by_column(self, met: NDArray[np.int32]) -> Counter[str]:
        counts: Counter[str] = Counter()
        for index, rule in enumerate(self.rules):
            counts[rule.column] += int(np.sum(met == index))
        return counts

    def scorable(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch.filter(self.first_met(batch) == SCORABLE) if self.rules else batch
