"""Seconds to score with reasons through each interface, by case and size."""

from collections import deque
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

_SMALL, _MOST_SECONDS = 10_000, 12


def _sizes(case: Case, model: sa.Model) -> dict[str, int]:
    """Each is cut to what pandas scores within `_MOST_SECONDS`."""
    loans, n_rows = pd.read_parquet(case.book.path(_SMALL)), 100
    model.score(loans.head(1), contributions=True)
    while (elapsed := timed(partial(model.score, loans.head(n_rows)))[0]) < 0.3 and n_rows < _SMALL:
        n_rows *= 10
    counts = [own for own in (100, 1000, _SMALL, 100_000, case.book.large) if elapsed * own / n_rows <= _MOST_SECONDS]
    return {"one": 1, "small": min(_SMALL, max(counts)), "large": max(counts)}


def _discard(batches):
    """The floor under any Python scorer: Spark reads the inputs and hands them over."""
    deque(batches, maxlen=0)
    return iter(())


def _calls(spark, case: Case, model: sa.Model, n_rows: int) -> dict[str, float]:
    """In a warm process. Spark's read the files and write Parquet."""
    spark.udf.register("score", model.udf())
    inputs = ", ".join(model.inputs)
    ways = {
        "Spark alone": lambda loans: loans.select(*model.inputs).mapInArrow(_discard, "nothing int"),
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
