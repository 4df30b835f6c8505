"""Score one Arrow batch. Every interface ends here."""

from collections import Counter
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.bundle.prepared import Prepared, prepared
from sparkml_axnn.features.encoder import Encoded
from sparkml_axnn.features.hashing import hash_keys, hash_matrix, mix
from sparkml_axnn.features.matching import MISSING
from sparkml_axnn.reasons.no_score import SCORABLE
from sparkml_axnn.reasons.ranking import NO_REASON
from sparkml_axnn.scoring.layout import output_schema
from sparkml_axnn.scoring.tally import Tally

_NOISE_TO_SIZE, _LARGEST = 1e5, np.finfo(np.float64).max
_STATUSES = pa.array(["no_score", "scored"])


class _Results(NamedTuple):
    """All but `rule` cover the scored rows only."""

    rule: NDArray[np.int32]
    encoded: Encoded
    margin: NDArray[np.float64]
    score: NDArray[np.float64]
    adverse: NDArray[np.bool_]
    explained: NDArray[np.intp]  # the scored rows that have contributions
    figures: list[NDArray[np.float64]]  # (codes, explained rows): contributions, then any standard errors
    reasons: NDArray[np.int32]  # (slots, explained rows)


class Scorer:
    """Light enough to send with each task: tables are built on first use, and kept by the process."""

    def __init__(self, bundle: Bundle, *, contributions: bool, threads: int = 1) -> None:
        self.bundle, self.contributions, self._threads = bundle.for_workers(), contributions, threads
        self.model_id = self.bundle.model_id
        self.schema = output_schema(bundle, contributions=contributions)

    @property
    def _prepared(self) -> Prepared:
        return prepared(self.bundle)

    def score(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        return self._columns(self._compute(batch))

    def score_and_tally(self, batch: pa.RecordBatch, *, fingerprint: bool = True) -> tuple[pa.RecordBatch, Tally]:
        """For the fingerprint, the batch must hold the ids too."""
        results = self._compute(batch)
        tally = self._tally(results)
        if fingerprint:
            values = results.rule.astype(np.uint64)
            values[results.rule == SCORABLE] = hash_matrix(results.encoded.matrix)
            tally = replace(tally, fingerprint=int(mix(hash_keys(batch, self.bundle.config.data.id)[0], values).sum()))
        return self._columns(results), tally

    def _compute(self, batch: pa.RecordBatch) -> _Results:
        bundle, prepared = self.bundle, self._prepared
        rule = bundle.rules.first_met(batch)
        encoded = bundle.encoder.encode(batch if np.all(rule == SCORABLE) else batch.filter(rule == SCORABLE))
        margin = bundle.predictor.predict(encoded.matrix)
        score = bundle.to_score(margin)
        adverse = bundle.is_adverse(score)
        gets_reasons = adverse | (bundle.cutoff is None)
        explained = np.flatnonzero(gets_reasons | self.contributions)
        matrix = encoded.matrix if len(explained) == len(margin) else encoded.matrix.T.take(explained, axis=1).T
        figures = prepared.figures(matrix, self._threads)
        reasons = prepared.reasons(figures[0])
        reasons[:, ~gets_reasons[explained]] = NO_REASON
        return _Results(rule, encoded, margin, score, adverse, explained, figures, reasons)

    def _columns(self, results: _Results) -> pa.RecordBatch:
        is_scored = results.rule == SCORABLE
        spread = None if is_scored.all() else pa.array(np.cumsum(is_scored) - 1, mask=~is_scored)

        def for_all_rows(values: NDArray[Any]) -> pa.Array:
            return pa.array(values) if spread is None else pa.array(values).take(spread)

        columns = [_STATUSES.take(is_scored.astype(np.int8)), for_all_rows(results.score), for_all_rows(results.margin)]
        if self.bundle.config.decision.points:
            columns.append(for_all_rows(self.bundle.to_points(results.score)))
        if self.bundle.cutoff is not None:
            columns.append(for_all_rows(results.adverse))
        columns += self._reason_columns(results)
        if self.contributions:
            base = np.full(len(results.margin), self._prepared.explainer.base_value)
            columns += [for_all_rows(values) for values in chain([base], *results.figures)]
        return pa.RecordBatch.from_arrays([*columns, pa.repeat(self.model_id, len(is_scored))], schema=self.schema)

    def _reason_columns(self, results: _Results) -> list[pa.Array]:
        prepared, n_rows = self._prepared, len(results.rule)
        rows = np.flatnonzero(results.rule == SCORABLE)[results.explained]
        (slots, given), n_slots = np.nonzero(results.reasons != NO_REASON), len(results.reasons)
        reasons, places = results.reasons[slots, given], slots * n_rows + rows[given]
        text_indexes = prepared.codebook.text_indexes(results.encoded.states, np.flatnonzero(np.bincount(reasons)))
        # All slots lie end to end, so that each kind of column is made at once.
        code, text = np.full((2, n_slots * n_rows), NO_REASON, np.int32)
        values = np.full((len(results.figures), n_slots * n_rows), np.nan)
        code[places], text[places] = reasons, text_indexes[reasons, results.explained[given]]
        values[:, places] = [figure[reasons, given] for figure in results.figures]
        unscored = np.flatnonzero(results.rule != SCORABLE)
        code[unscored] = len(prepared.codebook.wordings) + results.rule[unscored]
        text[unscored] = len(prepared.codebook.texts) + results.rule[unscored]
        empty = code == NO_REASON
        columns = [
            prepared.codes.take(pa.array(code, mask=empty)),
            prepared.texts.take(pa.array(text, mask=empty)),
            *(pa.array(value, from_pandas=True) for value in values),
        ]
        return [column.slice(slot * n_rows, n_rows) for slot in range(n_slots) for column in columns]

    def _tally(self, results: _Results) -> Tally:
        encoded, names = results.encoded, self.bundle.encoder.names
        contributions, explainer = results.figures[0], self._prepared.explainer
        margin = results.margin[results.explained]
        gaps = np.fmin(np.abs(contributions.sum(axis=0) + explainer.base_value - margin), _LARGEST)  # for NaN too
        # Rounding grows with the terms that were summed, which `noise` measures.
        sizes = np.maximum(np.abs(margin), np.abs(contributions).max(axis=0))
        sizes = np.maximum(np.where(np.isfinite(sizes), sizes, 0), max(1, _NOISE_TO_SIZE * explainer.noise))
        allowed = self.bundle.config.gates.additivity * sizes
        without_reason = results.adverse[results.explained] & (results.reasons[0] == NO_REASON)
        return Tally(
            rows=Counter(
                total=len(results.rule),
                scored=len(results.margin),
                no_score=len(results.rule) - len(results.margin),
                adverse=int(results.adverse.sum()),
                adverse_without_reason=int(without_reason.sum()),
                not_adding_up=int(np.sum(gaps > allowed)),
            ),
            missing=Counter(
                dict(zip(names, np.count_nonzero(encoded.states == MISSING, axis=1).tolist(), strict=True))
            ),
            unseen=Counter(dict(zip(names, encoded.unseen.tolist(), strict=True))),
            set_aside=self.bundle.rules.count_by_column(results.rule),
            largest_additivity_error=float(gaps.max(initial=0)),
        )
