"""Each interface on the demo book: categories, special values and text ids, and nothing was tuned on it."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from pyspark.sql import functions as F

import sparkml_axnn as sa
from benchmarks.contributions import timed
from benchmarks.nightly import seconds
from benchmarks.workload import WORK
from sparkml_axnn.config import load_config
from sparkml_axnn.demo.book import make_loans
from sparkml_axnn.engine.session import start_spark

SIZES = (1, 10_000, 1_000_000)
CONFIG, MODEL = WORK / "demo.yaml", WORK / "demo-model"
_BIN = Path(sys.executable).parent


def _book(n_rows: int, suffix: str) -> str:
    path = WORK / f"book-{n_rows}.{suffix}"
    if not path.exists():
        loans = make_loans(np.arange(n_rows), seed=1)
        loans.to_csv(path, index=False) if suffix == "csv" else loans.to_parquet(path, row_group_size=100_000)
    return str(path)


def _row(name: str, measure, sizes=SIZES) -> dict:
    return {"seconds, by rows": name} | {
        f"{n_rows:,}": measure(n_rows) if n_rows in sizes else None for n_rows in SIZES
    }


def _process(launcher: list[str], suffix: str, out: Path, n_rows: int) -> float:
    return seconds([*launcher, "--data", _book(n_rows, suffix), "--out", str(out), "--overwrite"])


def _warm(call) -> float:
    call()
    return timed(call)[0]


def run(kind: str) -> list[dict]:
    config = load_config("conf/demo.yaml").given()
    WORK.mkdir(exist_ok=True)
    CONFIG.write_text(yaml.safe_dump(config if kind == "xgboost" else config | {"model": {"kind": kind}}))
    command, submit, scores = str(_BIN / "sparkml-axnn"), str(_BIN / "spark-submit"), WORK / "scores"
    rows = [
        _row("train: command", partial(_process, [command, "train", str(CONFIG)], "parquet", MODEL), SIZES[1:]),
        _row(
            "train: pandas",
            lambda n: timed(partial(sa.train, pd.read_parquet(_book(n, "parquet")), CONFIG))[0],
            SIZES[1:],
        ),
        _row("score: command", partial(_process, [command, "score", str(MODEL)], "parquet", scores)),
        _row("score: command, CSV", partial(_process, [command, "score", str(MODEL)], "csv", scores)),
        _row("score: spark-submit", partial(_process, [submit, "jobs/score.py", str(MODEL)], "parquet", scores)),
    ]
    model = sa.load(MODEL)
    rows.append(_row("score: pandas", lambda n: _warm(partial(model.score, pd.read_parquet(_book(n, "parquet"))))))
    spark = start_spark()

    def on_spark(score, n_rows: int) -> float:
        writer = score(spark.read.parquet(_book(n_rows, "parquet"))).write.mode("overwrite")
        return _warm(partial(writer.parquet, str(WORK / "peer-scores")))

    def by_udf(loans):
        return loans.select("loan_id", "state", model.udf()(F.struct(*model.inputs)).alias("result"))

    rows += [
        _row("score: Spark DataFrame", partial(on_spark, model.score)),
        _row("score: UDF", partial(on_spark, by_udf)),
    ]
    spark.stop()
    return rows


def run_jobs() -> list[dict]:
    """The slower commands, whole, under default settings."""
    config, command, table = load_config("conf/demo.yaml").given(), str(_BIN / "sparkml-axnn"), []
    WORK.mkdir(exist_ok=True)
    forest, search = WORK / "forest.yaml", WORK / "search.yaml"
    forest.write_text(yaml.safe_dump(config | {"model": {"kind": "random_forest"}}))
    search.write_text(yaml.safe_dump(config | {"tuning": {"trials": 6}}))
    jobs = {
        "train a forest": (["train", str(forest)], WORK / "forest-model"),
        "score with it": (["score", str(WORK / "forest-model")], WORK / "scores"),
        "tune XGBoost, 6 trials": (["tune", str(search)], MODEL),
        "explain the winner": (["explain", str(MODEL)], WORK / "explanations"),
    }
    for n_rows in (2000, 100_000):
        times = {f"{name}, s": _process([command, *job], "parquet", out, n_rows) for name, (job, out) in jobs.items()}
        table.append({"rows": f"{n_rows:,}"} | times)
    return table
