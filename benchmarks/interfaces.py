"""Seconds to score with reasons through each interface, by case and size."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from pyspark.ml import PipelineModel

import sparkml_axnn as sa
from benchmarks.cases import CASES, Case
from benchmarks.processes import IN_TASKS, command, seconds, submitted, timed
from benchmarks.workload import WORK
from sparkml_axnn.engine.session import start_spark
from sparkml_axnn.ml import CreditModel

_SMALL, _MOST_SECONDS = 10_000, 30


def _sizes(case: Case, model: sa.Model) -> dict[str, int]:
    """Each is cut to what pandas scores in about `_MOST_SECONDS`, in powers of ten."""
    loans, n_rows = pd.read_parquet(case.book.path(_SMALL)), 100
    model.score(loans.head(1), contributions=True)
    while (elapsed := timed(partial(model.score, loans.head(n_rows)))[0]) < 0.3 and n_rows < _SMALL:
        n_rows *= 10
    while elapsed * 10 <= _MOST_SECONDS / 3 and n_rows < case.book.large:
        n_rows, elapsed = 10 * n_rows, 10 * elapsed
    return {"one": 1, "small": min(_SMALL, n_rows), "large": min(case.book.large, n_rows)}


def _calls(spark, case: Case, model: sa.Model, n_rows: int) -> dict[str, float]:
    """In a warm process. Spark's read the files and write Parquet."""
    spark.udf.register("score", model.udf())
    inputs = ", ".join(model.inputs)
    ways = {
        "Spark": model.score,
        "SQL UDF": lambda loans: spark.sql(f"SELECT loan_id, score(struct({inputs})) FROM {{loans}}", loans=loans),
        "Pipeline": lambda loans: PipelineModel([CreditModel(model)]).transform(loans).select("loan_id", *outputs),
    }
    outputs = [name for name in model.score(pd.read_parquet(case.book.path(1))) if name != "loan_id"]

    def write(score, count: int) -> None:
        score(spark.read.parquet(str(case.book.path(count)))).write.parquet(str(WORK / "peer-scores"), "overwrite")

    figures = {"pandas": timed(partial(model.score, pd.read_parquet(case.book.path(n_rows))))[0]}
    for name, score in ways.items():
        write(score, 1)
        figures[name] = timed(partial(write, score, n_rows))[0]
    return figures


def _processes(case: Case, n_rows: int) -> dict[str, float]:
    def options(suffix: str) -> list[object]:
        return [case.model(), "--data", case.book.path(n_rows, suffix), "--out", WORK / "scores", "--overwrite"]

    ways = {
        "command": command("score", *options("parquet")),
        "spark-submit": submitted("score", *options("parquet")),
        "in tasks": submitted("score", *options("parquet"), *IN_TASKS),
        "CSV": command("score", *options("csv")),
    }
    return {name: seconds(process) for name, process in ways.items()}


def _table(measure, cases: list[str], sizes: list[str]) -> Iterator[dict]:
    for name in cases:
        model = sa.load(CASES[name].model())
        for n_rows in sorted({count for size, count in _sizes(CASES[name], model).items() if size in sizes}):
            yield {"case": name, "rows": f"{n_rows:,}"} | measure(CASES[name], model, n_rows)


def run_calls(cases: list[str], sizes: list[str]) -> Iterator[dict]:
    spark = start_spark()
    yield from _table(partial(_calls, spark), cases or list(CASES), sizes)
    spark.stop()


def run_processes(cases: list[str], sizes: list[str]) -> Iterator[dict]:
    return _table(lambda case, _, n_rows: _processes(case, n_rows), cases or list(CASES), sizes)
