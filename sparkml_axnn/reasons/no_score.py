"""The rules that set a loan aside unscored."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.config.sections import NoScoreRule
from sparkml_axnn.features.matching import MISSING, find

SCORABLE = -1


def first_rule(batch: pa.RecordBatch, rules: Sequence[NoScoreRule]) -> NDArray[np.int32]:
    """The index of the first rule that each row meets, or SCORABLE."""
    met = np.full(len(batch), SCORABLE, np.int32)
    for index, rule in reversed(list(enumerate(rules))):
        places = find(batch[rule.column], rule.column, [value for value in rule.values if value is not None])
        met[(places >= 0) | ((places == MISSING) & (None in rule.values))] = index
    return met


def scorable(batch: pa.RecordBatch, rules: Sequence[NoScoreRule]) -> pa.RecordBatch:
    return batch.filter(first_rule(batch, rules) == SCORABLE) if rules else batch
