"""The `verify` job: score kept inputs again, and compare every output column."""

import json
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import SparkSession

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.config.sections import Csv
from sparkml_axnn.engine.spark import SparkRows
from sparkml_axnn.errors import InputError, QualityError, listing
from sparkml_axnn.features.matching import to_text
from sparkml_axnn.features.names import bind
from sparkml_axnn.features.numbers import to_numbers
from sparkml_axnn.io.csv_files import without_formula_guards
from sparkml_axnn.io.reading import read_rows
from sparkml_axnn.io.store import Location
from sparkml_axnn.scoring.nightly import RUN_RECORD
from sparkml_axnn.scoring.scorer import Scorer

_TOLERANCE = 1e-6  # relative: room for another CPU's or release's rounding
_LOANS_KEPT = 20


@dataclass(frozen=True)
class Findings:
    rows: int = 0
    wrong_rows: int = 0
    wrong_by_column: Counter[str] = field(default_factory=Counter)
    loans: list[dict[str, Any]] = field(default_factory=list)  # recomputed: those asked for, or else some wrong ones

    def __add__(self, other: "Findings") -> "Findings":
        loans = (self.loans + other.loans)[:_LOANS_KEPT]
        return Findings(
            self.rows + other.rows,
            self.wrong_rows + other.wrong_rows,
            self.wrong_by_column + other.wrong_by_column,
            loans,
        )


def verify_scores(spark: SparkSession, bundle: Bundle, folder: Location, loan_id: list[str]) -> Findings:
    """Check all rows, or those whose leading id columns equal `loan_id`. Raises QualityError on any difference."""
    record = _read_record(bundle, folder)
    ids = bundle.config.data.id
    if len(loan_id) > len(ids):
        raise InputError(f"--id was given {len(loan_id)} times, but the model has {len(ids)} id columns.")
    copied = record["output"]["copied_columns"]
    try:
        stored_name = {
            name: list(copied)[position] for name, position in bind(list(copied.values()), bundle.inputs + ids).items()
        }
    except InputError:
        raise InputError(
            f"The scores in {folder} do not hold the model's inputs. Only a run with --with-inputs can be verified."
        ) from None

    rows = read_rows(spark, f"{record['output']['format']}:{folder}", Csv(delimiter=","))
    if rows.untyped:
        rows = SparkRows.of(without_formula_guards(rows.frame()))
    scorer = Scorer(bundle, contributions=record["output"]["contributions"])
    findings = (
        rows.select([*stored_name.values(), *scorer.schema.names]).fold(partial(_check, scorer, stored_name, loan_id))
        or Findings()
    )

    if loan_id and not findings.rows:
        raise InputError(f"No loan in {folder} has the id {listing(loan_id)}.")
    if findings.wrong_rows:
        examples = (
            f" Among them: {listing(' '.join(str(loan[name]) for name in ids) for loan in findings.loans[:5])}."
            if ids
            else ""
        )
        raise QualityError(
            f"{findings.wrong_rows:,} of {findings.rows:,} rows differ from what the model gives, "
            f"in {listing(findings.wrong_by_column)}.{examples}"
        )
    if not loan_id and findings.rows != record["rows"]["total"]:
        raise QualityError(f"{folder} holds {findings.rows:,} rows, but its run wrote {record['rows']['total']:,}.")
    return findings


def _read_record(bundle: Bundle, folder: Location) -> dict[str, Any]:
    if not (folder / RUN_RECORD).exists():
        raise InputError(f"{folder} is not a folder of scores: it has no {RUN_RECORD}.")
    try:
        record: dict[str, Any] = json.loads((folder / RUN_RECORD).read())
    except ValueError as error:
        raise InputError(f"{RUN_RECORD} in {folder} is damaged: {error}") from None
    if record["model_id"] != bundle.model_id:
        raise InputError(f"These scores were made by model {record['model_id']}, but this model is {bundle.model_id}.")
    return record


def _check(scorer: Scorer, stored_name: dict[str, str], loan_id: list[str], batch: pa.RecordBatch) -> Findings:
    ids = scorer.bundle.config.data.id
    for name, value in zip(ids, loan_id, strict=False):
        batch = batch.filter(pc.equal(to_text(batch[stored_name[name]]), value.strip()))
    inputs = batch.select(list(stored_name.values())).rename_columns(list(stored_name))
    fresh = scorer.score(inputs)
    size = np.fmax(1, np.abs(to_numbers(fresh["margin"], "margin")))
    wrong = {name: _differs(batch[name], fresh[name], name, size) for name in fresh.schema.names}
    is_wrong = np.any(list(wrong.values()), axis=0)
    shown = pa.RecordBatch.from_arrays(inputs.select(ids).columns + fresh.columns, ids + fresh.schema.names)
    loans = (shown if loan_id else shown.filter(is_wrong)).slice(0, _LOANS_KEPT).to_pylist()
    return Findings(
        len(batch), int(is_wrong.sum()), +Counter({name: int(rows.sum()) for name, rows in wrong.items()}), loans
    )


def _differs(stored: pa.Array, fresh: pa.Array, name: str, size: NDArray[np.floating]) -> NDArray[np.bool_]:
    if fresh.type == pa.float64():
        old, new = to_numbers(stored, name), to_numbers(fresh, name)
        return np.asarray(~np.isclose(old, new, rtol=0, atol=_TOLERANCE * size, equal_nan=True))
    old, new = (column.cast(pa.string()).fill_null("") for column in (stored, fresh))
    return np.asarray(pc.not_equal(old, new).to_numpy(zero_copy_only=False))
