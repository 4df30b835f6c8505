"""Each code's mean contribution over a portfolio: the same Shapley values that give the reasons."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.bundle.forms import form_of
from sparkml_axnn.bundle.prepared import prepared
from sparkml_axnn.diagnostics.portfolio import Portfolio
from sparkml_axnn.diagnostics.response import Response, naming, recorded
from sparkml_axnn.examples.encoded import Examples


def shapley_method(bundle: Bundle) -> str:
    reference = bundle.config.reference
    kind = (
        "Shapley values, sampled where codes are many,"
        if form_of(bundle.predictor).has_standard_errors
        else "exact Shapley values"
    )
    return f"{kind} against the {reference if isinstance(reference, str) else 'file'} reference"


def mean_contributions(portfolio: Portfolio) -> pd.DataFrame:
    bundle = portfolio.bundle
    weight, sizes, totals = portfolio.fold(partial(_sums, bundle, portfolio.examples.idle_threads))
    table = naming(bundle, "code", [wording.code for wording in bundle.wordings])
    table = table.assign(mean_absolute_contribution=sizes / weight, mean_contribution=totals / weight)
    table = table.sort_values("mean_absolute_contribution", ascending=False, kind="stable")
    return recorded(table, Response(bundle).unit, portfolio.n_rows, shapley_method(bundle))


def _sums(bundle: Bundle, threads: int, examples: Examples) -> tuple[NDArray[np.float64], ...]:
    weighted = prepared(bundle).figures(examples.matrix, threads)[0] * examples.weight
    return examples.weight.sum(keepdims=True), np.abs(weighted).sum(axis=1), weighted.sum(axis=1)
