"""How often each code is a reason, and what it adds to the mean margin."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.bundle.prepared import prepared
from sparkml_axnn.engine.local import cores
from sparkml_axnn.engine.summaries import Sums
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.examples.sampling import effective_rows
from sparkml_axnn.reasons.ranking import NO_REASON
from sparkml_axnn.whatif import Matrix


def reason_counts(reasons: NDArray[np.int32], weight: NDArray[np.float64], n_codes: int) -> NDArray[np.float64]:
    """([as the first reason, as any], code), with a last code for the loans that have none."""
    counts = np.array(
        [np.bincount(np.where(slot == NO_REASON, n_codes, slot), weight, n_codes + 1) for slot in reasons]
    )
    return np.array([counts[0], np.append(counts[:, :-1].sum(axis=0), counts[0, -1])])


def mix_sums(bundle: Bundle, matrix: Matrix, weight: NDArray[np.float64], threads: int = 1) -> Sums:
    ready, given = prepared(bundle), bundle.gets_reasons(bundle.scores(matrix))
    contributions = ready.figures(matrix, threads)[0]
    counts = reason_counts(ready.reasons(contributions)[:, given], weight[given], len(contributions))
    weights = np.array([[own.sum(), (own**2).sum()] for own in (weight, weight[given])])
    return Sums((weights, counts, contributions @ weight, contributions**2 @ weight))


class ReasonMix(BaseModel, frozen=True):
    """Lists are by code. `first` and `given` are shares of the loans that get reasons, and end with those with none."""

    effective_rows: float
    effective_explained: float
    first: list[float]
    given: list[float]
    means: list[float]
    variances: list[float]

    @classmethod
    def of(cls, sums: Sums) -> "ReasonMix":
        (everyone, explained), counts, totals, squares = sums
        first, given = (counts / (explained[0] or 1)).tolist()
        means = totals / everyone[0]
        return cls(
            effective_rows=effective_rows(*everyone),
            effective_explained=effective_rows(*explained),
            first=first,
            given=given,
            means=means.tolist(),
            variances=np.maximum(0, squares / everyone[0] - means**2).tolist(),
        )


def stratified_mix(bundle: Bundle, sample: Examples, size: int) -> ReasonMix:
    """From at most `size` rows of a sample. Adverse loans get half, and the weights make up for that."""
    adverse = bundle.is_adverse(bundle.scores(sample.matrix))
    n_adverse, strata = min(int(adverse.sum()), max(size // 2, size - int(np.sum(~adverse)))), []
    for rows, count in ((adverse, n_adverse), (~adverse, size - n_adverse)):
        kept = sample.take(rows).thinned(count)
        strata.append(kept._replace(weight=kept.weight * (sample.weight[rows].sum() / (kept.weight.sum() or 1))))
    chosen = Examples.joined(strata)
    return ReasonMix.of(mix_sums(bundle, chosen.matrix, chosen.weight, cores()))
