"""Score a whole frame, lazily where it is Spark's."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.local import LocalRows
from sparkml_axnn.engine.summaries import total
from sparkml_axnn.errors import InputError, QualityError
from sparkml_axnn.examples.carrying import carried_columns, check_inputs
from sparkml_axnn.features.names import bind
from sparkml_axnn.scoring.gates import arithmetic_faults, feed_faults
from sparkml_axnn.scoring.scorer import Scorer
from sparkml_axnn.scoring.tally import Tally

log = logging.getLogger(__name__)


def score_rows(rows: Rows, bundle: Bundle, *, contributions: bool, with_inputs: bool) -> Rows:
    scorer = Scorer(bundle, contributions=contributions, threads=rows.idle_threads)
    carry = carried_columns(rows, bundle, scorer.schema, with_inputs=with_inputs)
    if not isinstance(rows, LocalRows):
        check_inputs(rows, bundle)
        return rows.map(scorer.score, scorer.schema, bundle.inputs, carry)
    tallies = []

    def score(batch: pa.RecordBatch) -> pa.RecordBatch:
        scores, tally = scorer.score_and_tally(batch, fingerprint=False)
        tallies.append(tally)
        return scores

    scores = rows.map(score, scorer.schema, bundle.inputs, carry)
    _check(total(tallies) or Tally(), bundle)
    return scores


def score_loan(loan: Mapping[str, Any], scorer: Scorer) -> dict[str, Any]:
    names, values = list(map(str, loan)), list(loan.values())
    inputs = scorer.bundle.inputs
    chosen = (
        [loan[name] for name in inputs]
        if loan.keys() >= set(inputs)
        else [values[place] for place in bind(names, inputs).values()]
    )
    # A slice costs less than an array.
    floats = pa.array([own if type(own) is float else None for own in chosen], pa.float64())
    columns = [
        floats.slice(place, 1) if type(own) is float else pa.array([own], from_pandas=True)
        for place, own in enumerate(chosen)
    ]
    scores, tally = scorer.score_and_tally(pa.record_batch(columns, inputs), fingerprint=False)
    _check(tally, scorer.bundle)
    return {name: column[0].as_py() for name, column in zip(scorer.schema.names, scores.columns, strict=True)}


def _check(tally: Tally, bundle: Bundle) -> None:
    for fault in arithmetic_faults(tally):
        raise QualityError(fault)
    tally.warn()
    if tally.rows["total"] >= bundle.config.gates.min_rows:
        for fault in feed_faults(tally, bundle):  # A frame may be a what-if, so this only warns.
            log.warning("%s", fault)


def scoring_udf(bundle: Bundle, *, contributions: bool) -> Callable[..., Any]:
    from pyspark.sql.pandas.functions import pandas_udf
    from pyspark.sql.pandas.types import from_arrow_schema

    scorer = Scorer(bundle, contributions=contributions)

    def score(*arguments: pd.DataFrame) -> pd.DataFrame:
        if len(arguments) != 1 or not isinstance(arguments[0], pd.DataFrame):
            raise InputError(
                "The scoring UDF takes one struct, so that columns bind by name: call it as udf(struct('*'))."
            )
        return LocalRows.of(arguments[0]).map(scorer.score, scorer.schema, scorer.bundle.inputs).frame()

    return pandas_udf(score, from_arrow_schema(scorer.schema))  # type: ignore[no-any-return,call-overload]
