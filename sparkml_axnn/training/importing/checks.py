"""Prove an import: against its own library, against the outcomes, and against production scores."""

import logging
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import expit

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError, QualityError
from sparkml_axnn.examples.sampling import weighted_sample
from sparkml_axnn.features.encoder import Encoder, Input
from sparkml_axnn.features.numbers import to_numbers
from sparkml_axnn.training.importing.foreign import Foreign
from sparkml_axnn.training.metrics import evaluate
from sparkml_axnn.training.survey import Survey
from sparkml_axnn.trees.nodes import LEAF

log = logging.getLogger(__name__)

_PROBES, _SOURCE_TOLERANCE = 1000, 1e-6


def check_against_source(foreign: Foreign, examples: Rows, encoder: Encoder) -> dict[str, Any] | None:
    """Score a sample both ways: as it is, on thresholds and beside them, and with values missing."""
    if foreign.predict is None:
        log.warning("%s is not installed, so the import is not checked against its predictions.", foreign.source)
        return None
    matrix = _probes(foreign, encoder, weighted_sample(examples, _PROBES, 0).matrix)
    names = list(map(str, range(matrix.shape[1])))
    inputs = [Input(name=name, feature=name, kind="numeric", columns=[int(name)]) for name in names]
    for source in encoder.inputs:
        if source.kind == "categorical":
            codes = {"kind": "categorical", "levels": list(map(str, range(len(source.levels))))}
            inputs[source.columns[0]] = inputs[source.columns[0]].model_copy(update=codes)
    encoded = foreign.encoder(inputs, names).encode(pa.record_batch(list(matrix.T), names))
    ours = foreign.ensemble.predict(encoded.matrix)
    ours = expit(ours) if foreign.task == "binary" and not foreign.ensemble.is_probability else ours
    largest = float(_differences(ours, foreign.predict(matrix)).max())
    if not largest <= _SOURCE_TOLERANCE:
        raise QualityError(
            f"The import's scores differ from those of {foreign.source} itself by up to {largest:.3g}, so it is not "
            "kept. The model uses something that the converter does not follow."
        )
    log.info("The import matches %s on %s test rows.", foreign.source, f"{len(matrix):,}")
    return {"rows": len(matrix), "largest_difference": largest}


def _probes(foreign: Foreign, encoder: Encoder, sample: NDArray[np.float32]) -> NDArray[np.float64]:
    random, nodes, every = np.random.default_rng(0), foreign.ensemble.nodes, np.arange(_PROBES)
    rows = np.resize(sample, (_PROBES, sample.shape[1])).astype(np.float64)
    may_miss = ~np.isin(np.arange(rows.shape[1]), encoder.complete_columns)
    probes = [rows, np.where(may_miss & (random.random(rows.shape) < 0.2), np.nan, rows)]
    is_numeric = (nodes.column != LEAF) & ~np.isin(nodes.column, list(foreign.levels)) & np.isfinite(nodes.threshold)
    columns, edges = nodes.column[is_numeric], nodes.threshold[is_numeric]
    if encoder.edges:
        numeric = {column: own for column, own in encoder.edges.items() if column not in foreign.levels}
        columns = np.array([column for column, own in numeric.items() for _ in own])
        edges = np.array([edge for own in numeric.values() for edge in own])
    if len(edges):
        picks = random.integers(len(edges), size=_PROBES)
        for values in (edges[picks], np.nextafter(edges[picks], -np.inf)):  # the two sides of each threshold
            probes.append(rows.copy())
            probes[-1][every, columns[picks]] = values
    return np.concatenate(probes)


def _differences(ours: NDArray[np.floating], theirs: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.asarray(np.abs(ours - theirs) / np.maximum(1, np.abs(ours)))


def check_direction(examples: Rows, bundle: Bundle, survey: Survey) -> None:
    """The wrong `predicts` would turn every reason around."""
    config, bad = bundle.config, int(survey.bad_rows.sum())
    rarer = min(bad, int(survey.rows.sum()) - bad)
    if config.data.task != "binary" or not rarer:
        return
    first, *others = evaluate(examples, bundle).values()
    auc = sum(others, first).margins.ranking_metrics()["auc"]
    if auc is not None and auc < 0.5 - 1 / rarer**0.5:  # about three standard errors of a coin's AUC
        raise InputError(
            f"With `predicts: {config.import_.predicts}`, the model ranks loans backwards (AUC {auc:.3f}). "
            "Check import.predicts and data.bad."
        )


@dataclass(frozen=True)
class _Agreement:
    rows: int = 0
    beyond_tolerance: int = 0
    largest_difference: float = 0.0

    def __add__(self, other: "_Agreement") -> "_Agreement":
        return _Agreement(
            self.rows + other.rows,
            self.beyond_tolerance + other.beyond_tolerance,
            max(self.largest_difference, other.largest_difference),
        )


def check_scores(rows: Rows, bundle: Bundle) -> dict[str, Any] | None:
    settings = bundle.config.import_
    if settings.check_column is None:
        return None
    found = (
        rows.select([*bundle.inputs, settings.check_column]).fold(partial(_compare, bundle, settings.check_column))
        or _Agreement()
    )
    if not found.rows:
        raise InputError(f"import.check_column '{settings.check_column}' has no values to compare with.")
    if found.beyond_tolerance:
        raise QualityError(
            f"The import does not match '{settings.check_column}': "
            f"{found.beyond_tolerance:,} of {found.rows:,} scores differ, by up to "
            f"{found.largest_difference:.3g}. Check import.predicts, missing, "
            "margin_offset and rounds; for rounded scores, raise import.check_tolerance."
        )
    log.info("All %s scores match '%s'.", f"{found.rows:,}", settings.check_column)
    return {"column": settings.check_column, "rows": found.rows, "largest_difference": found.largest_difference}


def _compare(bundle: Bundle, column: str, batch: pa.RecordBatch) -> _Agreement:
    """Production scores are the probability of whatever the model `predicts`."""
    config = bundle.config
    batch = bundle.rules.scorable(batch)
    ours = bundle.scores(bundle.encoder.encode(batch).matrix)
    if config.import_.predicts == "good":
        ours = 1 - ours
    theirs = to_numbers(batch[column], column)
    difference = _differences(ours, theirs)[~np.isnan(theirs)]
    return _Agreement(
        len(difference), int(np.sum(difference > config.import_.check_tolerance)), float(difference.max(initial=0))
    )
