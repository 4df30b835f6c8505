"""Searches over XGBoost's settings, on all cores."""

from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.tuning import ParamGridBuilder, TrainValidationSplit
from sklearn.metrics import roc_auc_score
from xgboost.spark import SparkXGBClassifier

import sparkml_axnn as sa
from benchmarks import workload
from benchmarks.processes import timed
from sparkml_axnn.engine.session import start_spark

N_ROWS, VALIDATION = 500_000, 0.25
GRID = {"max_depth": [3, 4, 6, 8], "learning_rate": [0.05, 0.1, 0.2], "min_child_weight": [1, 20]}
# xgboost.spark's defaults, which differ from ours.
_FIXED = {"n_estimators": 100, "subsample": 1, "colsample_bytree": 1, "reg_lambda": 1}
_HYPERBAND_ROWS, _HYPERBAND_SHARE = 20_000, 0.75


def _ours(frame, test) -> tuple[float, float]:
    config = {
        "data": {"target": "bad"},
        "split": {"validation": VALIDATION, "test": 0},
        "model": _FIXED | {"early_stopping_rounds": 0},
        "tuning": {"method": "grid", "space": GRID, "metric": "auc"},
    }
    seconds, model = timed(partial(sa.tune, frame, config))
    return seconds, roc_auc_score(test["bad"], model.score(test)["score"])


def _peer(frame, test, workers: int, parallelism: int) -> tuple[float, float]:
    estimator, grid = SparkXGBClassifier(label_col="bad", num_workers=workers, **_FIXED), ParamGridBuilder()
    for name, values in GRID.items():
        grid.addGrid(estimator.getParam(name), values)
    search = TrainValidationSplit(
        estimator=estimator,
        estimatorParamMaps=grid.build(),
        evaluator=BinaryClassificationEvaluator(labelCol="bad"),
        trainRatio=1 - VALIDATION,
        parallelism=parallelism,
        seed=0,
    )
    assembler = VectorAssembler(inputCols=workload.FEATURES, outputCol="features", handleInvalid="keep")
    seconds, model = timed(partial(search.fit, assembler.transform(frame).select("features", "bad")))
    return seconds, roc_auc_score(
        test["bad"], model.bestModel.get_booster().inplace_predict(test[workload.FEATURES].to_numpy())
    )


def run_grid() -> list[dict]:
    """Both start from the same cached frame, and end with the winner refitted."""
    spark, test = start_spark(), workload.loans(100_000, seed=1)
    cores = spark.sparkContext.defaultParallelism
    frame = spark.createDataFrame(pa.Table.from_pandas(workload.loans(N_ROWS, seed=0))).repartition(cores).cache()
    frame.count()
    results = {"ours": _ours(frame, test)}
    for workers, parallelism in ((1, cores), (cores, 1)):
        results[f"TrainValidationSplit, num_workers={workers}, parallelism={parallelism}"] = _peer(
            frame, test, workers, parallelism
        )
    return [
        {
            "search": name,
            "seconds": seconds,
            "over ours": seconds / results["ours"][0],
            "winner's test AUC": f"{auc:.4f}",
        }
        for name, (seconds, auc) in results.items()
    ]


def _race(seed: int) -> dict:
    """Over the default space and budget. Hyperband stops at three quarters of the random search's time."""
    rows = workload.loans(_HYPERBAND_ROWS, seed=10 + seed)
    config = {
        "data": {"target": "bad"},
        "split": {"validation": 0.3, "test": 0},
        "model": {"n_estimators": 810},
        "seed": seed,
    }
    random = sa.tune(rows, config | {"tuning": {"method": "random", "trials": 40}}).trials()
    best, seconds = random["value"].min(), random["finished_at"].max()
    trials = sa.tune(
        rows,
        config | {"tuning": {"method": "hyperband", "trials": 1000, "max_minutes": _HYPERBAND_SHARE * seconds / 60}},
    ).trials()
    reached = trials["finished_at"][trials["value"] <= best].min()
    return {
        "seed": seed,
        "random, s": seconds,
        "its best log-loss": f"{best:.5f}",
        "Hyperband's in half that time": f"{trials['value'][trials['finished_at'] <= seconds / 2].min():.5f}",
        "share of the time to reach it": np.nan_to_num(reached / seconds, nan=np.inf),
    }


def run_hyperband() -> list[dict]:
    table, key = [_race(seed) for seed in range(1, 6)], "share of the time to reach it"
    return [*table, dict.fromkeys(table[0]) | {"seed": "median", key: float(np.median([line[key] for line in table]))}]
