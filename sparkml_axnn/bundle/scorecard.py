"""A binned logistic model as a table, from which a loan can be scored by hand."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sparkml_axnn.features.encoder import Encoder, Input
from sparkml_axnn.ridges.main_effects import MainEffects

_Line = tuple[str, str, str | None, float, float, float]


def scorecard(model: MainEffects, encoder: Encoder) -> pd.DataFrame:
    """A loan's margin is the intercept plus the `log_odds` of one line for each feature.

    A `range` holds `lower` <= x < `upper`, compared as float32. The `missing` line also takes unseen levels.
    """
    lines: list[_Line] = [("", "intercept", None, np.nan, np.nan, float(model.intercept))]
    lines += [line for source in encoder.inputs for line in _lines(model, source)]
    return pd.DataFrame(lines, columns=["feature", "kind", "value", "lower", "upper", "log_odds"])


def _lines(model: MainEffects, source: Input) -> Iterator[_Line]:
    curve, name = model.curve(source.columns[0]), source.name
    if source.kind == "categorical":
        for level, log_odds in zip(source.levels, curve.level, strict=False):
            yield name, "level", level, np.nan, np.nan, log_odds
    else:
        ends = [-np.inf, *(float(str(edge)) for edge in curve.edges), np.inf]  # 0.1, not 0.10000000149
        for lower, upper, log_odds in zip(ends, ends[1:], curve.level, strict=False):
            yield name, "range", None, lower, upper, log_odds
    for special, column in zip(source.flags or [], source.columns[1:], strict=True):
        yield name, "special", special, np.nan, np.nan, curve.missing + model.curve(column).level[1]
    yield name, "missing", None, np.nan, np.nan, curve.missing
