"""The `verify` job: score kept inputs again, and compare every output column."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError
from pyspark.sql import functions as F

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.config.sections import Csv
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.launcher import Launcher
from sparkml_axnn.engine.spark import SparkRows
from sparkml_axnn.errors import InputError, QualityError, listing
from sparkml_axnn.examples.carrying import check_id, with_id
from sparkml_axnn.features.names import bind
from sparkml_axnn.features.numbers import to_numbers
from sparkml_axnn.io.csv_output import without_formula_guards
from sparkml_axnn.io.formats import FORMATS, Request
from sparkml_axnn.io.reading import open_rows
from sparkml_axnn.scoring.layout import output_schema
from sparkml_axnn.scoring.scorer import Scorer
from sparkml_axnn.scoring.sinks import RUN_RECORD, sink_at
from sparkml_axnn.scoring.tally import Tally

_TOLERANCE = 1e-6  # relative: room for another CPU's or release's rounding
_LOANS_KEPT = 20


class _Input(BaseModel):
    fingerprint: str


class _Output(BaseModel):
    format: Annotated[str, Field(pattern=f"^({'|'.join(FORMATS)})$")]
    contributions: bool
    copied_columns: dict[str, str]
    id_types: list[Annotated[str, Field(pattern=r"^[\w(), ]+$")]]  # They go into SQL.


class _Record(BaseModel, protected_namespaces=()):
    """What verifying needs from the record of a run."""

    model_id: str
    input: _Input
    output: _Output


@dataclass(frozen=True)
class Findings:
    tally: Tally = field(default_factory=Tally)
    wrong_rows: int = 0
    wrong_by_column: Counter[str] = field(default_factory=Counter)
    loans: list[dict[str, Any]] = field(default_factory=list)  # recomputed: those asked for, or else some wrong ones

    @property
    def rows(self) -> int:
        return self.tally.rows["total"]

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(
            self.tally + other.tally,
            self.wrong_rows + other.wrong_rows,
            self.wrong_by_column + other.wrong_by_column,
            (self.loans + other.loans)[:_LOANS_KEPT],
        )


def verify_scores(launcher: Launcher, bundle: Bundle, folder: str, loan_id: list[str]) -> Findings:
    """Check all rows, or those whose leading id columns equal `loan_id`. Raises QualityError on any difference."""
    sink, ids = sink_at(launcher, folder), bundle.config.data.id
    record = _read_record(bundle, sink.record(), folder)
    check_id(bundle, loan_id)
    outputs = output_schema(bundle, contributions=record.output.contributions).names
    stored_name = _stored_names(record.output, ids + bundle.inputs, folder)
    rows = _read_scores(launcher, sink.source(record.output.format), record.output, [*stored_name.values(), *outputs])
    scorer = Scorer(bundle, contributions=record.output.contributions, threads=rows.idle_threads)
    findings = rows.fold(partial(_check, scorer, stored_name, loan_id)) or Findings()

    if loan_id and not findings.rows:
        raise InputError(f"No loan in {folder} has the id {listing(loan_id)}.")
    if findings.wrong_rows:
        examples = listing(" ".join(str(loan[name]) for name in ids) for loan in findings.loans[:1])
        raise QualityError(
            f"{findings.wrong_rows:,} of {findings.rows:,} rows differ from what the model gives, "
            f"in {listing(findings.wrong_by_column)}." + (f" Among them: {examples}." if ids else "")
        )
    if not loan_id and f"{findings.tally.fingerprint:016x}" != record.input.fingerprint:
        raise QualityError(
            f"The {findings.rows:,} rows in {folder} do not match the fingerprint in {RUN_RECORD}: "
            "loans were added or removed, or their ids or inputs changed."
        )
    return findings


def _read_record(bundle: Bundle, saved: bytes | None, folder: str) -> _Record:
    if saved is None:
        raise InputError(f"{folder} is not a folder of scores: it has no {RUN_RECORD}.")
    try:
        record = _Record.model_validate_json(saved)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{RUN_RECORD} in {folder} is damaged at {listing(fault['loc'])}: {fault['msg']}.") from None
    if record.model_id != bundle.model_id:
        raise InputError(f"These scores were made by model {record.model_id}, but this model is {bundle.model_id}.")
    return record


def _stored_names(output: _Output, names: list[str], folder: str) -> dict[str, str]:
    stored, original = list(output.copied_columns), list(output.copied_columns.values())
    try:
        return {name: stored[position] for name, position in bind(original, names).items()}
    except InputError:
        raise InputError(
            f"The scores in {folder} do not hold the model's inputs. Only a run with --with-inputs can be verified."
        ) from None


def _read_scores(launcher: Launcher, source: str, output: _Output, names: list[str]) -> Rows:
    """`names` start with the ids, which get their types back from CSV so that they hash as they did."""
    rows = open_rows(launcher, source, Request(Csv(delimiter=","), verbatim=[*output.copied_columns, *names])).rows
    if not rows.untyped:
        return rows.select(names)
    rows = SparkRows.of(without_formula_guards(rows.in_spark().frame())).select(names)
    typed = {
        name: F.expr(f"try_cast({name} AS {kind})")
        for name, kind in zip(rows.df.columns, output.id_types, strict=False)
    }
    return replace(rows, df=rows.df.withColumns(typed))


def _check(scorer: Scorer, stored_name: dict[str, str], loan_id: list[str], batch: pa.RecordBatch) -> Findings:
    ids = scorer.bundle.config.data.id
    batch = with_id(batch, [stored_name[name] for name in ids], loan_id)
    inputs = batch.select(list(stored_name.values())).rename_columns(list(stored_name))
    fresh, tally = scorer.score_and_tally(inputs)
    size = np.fmax(1, np.abs(to_numbers(fresh["margin"], "margin")))
    wrong = {name: _differs(batch[name], fresh[name], name, size) for name in fresh.schema.names}
    is_wrong = np.any(list(wrong.values()), axis=0)
    shown = pa.RecordBatch.from_arrays(inputs.select(ids).columns + fresh.columns, ids + fresh.schema.names)
    loans = (shown if loan_id else shown.filter(is_wrong)).slice(0, _LOANS_KEPT).to_pylist()
    counts = Counter({name: int(rows.sum()) for name, rows in wrong.items()})
    return Findings(tally, int(is_wrong.sum()), +counts, loans)


def _differs(stored: pa.Array, fresh: pa.Array, name: str, size: NDArray[np.floating]) -> NDArray[np.bool_]:
    if fresh.type == pa.float64():
        old, new = to_numbers(stored, name), to_numbers(fresh, name)
        return np.asarray(~np.isclose(old, new, rtol=0, atol=_TOLERANCE * size, equal_nan=True))
    old, new = (column.cast(pa.string()).fill_null("") for column in (stored, fresh))
    return np.asarray(pc.not_equal(old, new).to_numpy(zero_copy_only=False))
