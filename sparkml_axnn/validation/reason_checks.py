"""How often each reason is given, and how much the reasons depend on the reference."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.bundle.prepared import Prepared, prepared
from sparkml_axnn.config.sections import DRAWN_REFERENCES
from sparkml_axnn.diagnostics.portfolio import Portfolio
from sparkml_axnn.engine.batches import Batches
from sparkml_axnn.engine.local import cores
from sparkml_axnn.engine.summaries import Sums, total
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.examples.reason_mix import reason_counts
from sparkml_axnn.reasons.ranking import NO_REASON
from sparkml_axnn.training.reference import draw_reference

ANOTHER_SAMPLE, OTHER_METHOD = "another sample", "cutoff against population"
_SLOW_ROWS = 500
_Pairs = dict[str, tuple[int, int]]  # places among the versions of the model


def reason_checks(portfolio: Portfolio) -> dict[str, pd.DataFrame]:
    bundle, (versions, pairs) = portfolio.bundle, _versions(portfolio)
    if prepared(bundle).is_slow:
        sums = total(_compare(versions, pairs, [_explained(bundle, portfolio.sample).thinned(_SLOW_ROWS)], cores()))
    else:
        sums = portfolio.examples.fold_partitions(partial(_compare_batches, versions, pairs))
    if sums is None or not sums[0][0]:
        return {}
    (rows, weight), counts, agreement = sums
    codes = [*((wording.code, wording.text) for wording in bundle.wordings), (None, "No reason")]
    frequency = pd.DataFrame(codes, columns=["code", "text"]).assign(first=counts[0] / weight, given=counts[1] / weight)
    stability = pd.DataFrame(agreement / weight, columns=["same_first", "same_set", "shared"]).assign(
        comparison=list(pairs)
    )
    return {
        "reasons": frequency.sort_values("given", ascending=False, kind="stable").assign(rows=int(rows)),
        "reason_stability": stability.assign(rows=int(rows)),
    }


def _versions(portfolio: Portfolio) -> tuple[list[Bundle], _Pairs]:
    """The model, and then copies of it with other references from these rows."""
    bundle, config = portfolio.bundle, portfolio.bundle.config
    versions, pairs = [bundle], {}

    def version(kind: str, *, another: bool = False) -> int:
        if kind == config.reference and not another:
            return 0
        asking = replace(
            bundle, config=config.model_copy(update={"reasons": config.reasons.model_copy(update={"reference": kind})})
        )
        versions.append(replace(asking, reference=draw_reference(portfolio.examples, asking, another=another)))
        return len(versions) - 1

    with suppress(InputError):  # too few rows pass the cutoff
        if config.draws_reference:
            pairs[ANOTHER_SAMPLE] = 0, version(str(config.reference), another=True)
    with suppress(InputError):
        if bundle.cutoff is not None:
            cutoff, population = map(version, DRAWN_REFERENCES)
            pairs[OTHER_METHOD] = cutoff, population
    return versions, pairs


def _explained(bundle: Bundle, examples: Examples) -> Examples:
    return examples.take(bundle.gets_reasons(bundle.scores(examples.matrix)))


def _compare_batches(versions: list[Bundle], pairs: _Pairs, batches: Batches) -> Iterator[Sums]:
    return _compare(versions, pairs, (_explained(versions[0], Examples.of(batch)) for batch in batches))


def _compare(versions: list[Bundle], pairs: _Pairs, pieces: Iterable[Examples], threads: int = 1) -> Iterator[Sums]:
    ready = [prepared(versions[0]), *map(Prepared, versions[1:])]
    for examples in pieces:
        reasons, weight = [own.reasons(own.figures(examples.matrix, threads)[0]) for own in ready], examples.weight
        agreement = np.array([_agreement(reasons[first], reasons[second]) @ weight for first, second in pairs.values()])
        counts = reason_counts(reasons[0], weight, len(versions[0].wordings))
        yield Sums((np.array([len(weight), weight.sum()]), counts, agreement.reshape(-1, 3)))


def _agreement(ours: NDArray[np.int32], theirs: NDArray[np.int32]) -> NDArray[np.float64]:
    """([same first reason, same set, share of the longer list that both hold], loan)."""
    common = sum((slot != NO_REASON) & (slot == theirs).any(axis=0) for slot in ours)
    longer = np.maximum(*((own != NO_REASON).sum(axis=0) for own in (ours, theirs)))
    return np.array([ours[0] == theirs[0], common == longer, np.where(longer, common / np.maximum(longer, 1), 1)])
