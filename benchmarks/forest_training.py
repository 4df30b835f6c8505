"""Seconds to fit 50 trees of depth 12 on 500,000 rows of 54 features, on all cores.

Ours is the whole `train` call, with encoding, metrics and the reference. A peer's is its `fit` alone, on prepared rows.
"""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.ml.classification import RandomForestClassifier as MLlibForest
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.functions import vector_to_array
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import sparkml_axnn as sa
from benchmarks import workload
from benchmarks.processes import timed
from sparkml_axnn.engine.session import start_spark

N_ROWS, N_TREES, DEPTH = 500_000, 50, 12
_CONFIG = {
    "data": {"target": "bad"},
    "split": {"validation": 0, "test": 0},
    "model": {"kind": "random_forest", "n_estimators": N_TREES, "max_depth": DEPTH, "min_samples_leaf": 1},
    "reasons": {"reference": "population"},
    "decision": {"cutoff": 0.999},  # so that scoring the test rows, which is not timed, needs no reasons
}


def _cached(spark, rows: pd.DataFrame, *, as_vectors: bool):
    frame = spark.createDataFrame(pa.Table.from_pandas(rows)).repartition(spark.sparkContext.defaultParallelism)
    if as_vectors:  # MLlib takes no missing values, so they become one below all others.
        frame = VectorAssembler(inputCols=workload.FEATURES, outputCol="features").transform(frame.fillna(-99))
        frame = frame.select("features", "bad")
    frame.cache().count()
    return frame


def _ours(frame, test: pd.DataFrame) -> tuple[float, float]:
    runs = [timed(partial(sa.train, frame, _CONFIG)) for _ in range(3)]
    return float(np.median([seconds for seconds, _ in runs])), roc_auc_score(
        test["bad"], runs[0][1].score(test)["score"]
    )


def _mllib(spark, rows: pd.DataFrame, test: pd.DataFrame) -> tuple[float, float]:
    """The faster of its default settings and those that trade memory for speed, each with its default 32 bins."""
    frame, forest = _cached(spark, rows, as_vectors=True), partial(MLlibForest, labelCol="bad", maxDepth=DEPTH)
    forest(numTrees=2).fit(frame)  # warms the JVM
    tunings = ({}, {"maxMemoryInMB": 1024}, {"maxMemoryInMB": 1024, "cacheNodeIds": True})
    runs = [timed(partial(forest(numTrees=N_TREES, **tuning).fit, frame)) for tuning in tunings]
    seconds, model = min(runs, key=lambda run: run[0])
    scored = model.transform(_cached(spark, test, as_vectors=True)).select("bad", vector_to_array("probability")[1])
    return seconds, roc_auc_score(*scored.toPandas().to_numpy().T)


def _scikit_learn(rows: pd.DataFrame, test: pd.DataFrame) -> tuple[float, float]:
    forest = RandomForestClassifier(N_TREES, max_depth=DEPTH, n_jobs=-1, random_state=0)
    seconds, _ = timed(partial(forest.fit, rows[workload.FEATURES].to_numpy(), rows["bad"]))
    return seconds, roc_auc_score(test["bad"], forest.predict_proba(test[workload.FEATURES].to_numpy())[:, 1])


def run() -> list[dict]:
    rows, test, spark = workload.loans(N_ROWS, seed=0), workload.loans(100_000, seed=1), start_spark()
    results = {
        "ours, Spark": _ours(_cached(spark, rows, as_vectors=False), test),
        "MLlib": _mllib(spark, rows, test),
        "ours, pandas": _ours(rows, test),
        "scikit-learn": _scikit_learn(rows, test),
    }
    return [
        {
            "trainer": name,
            "seconds": seconds,
            "test AUC": f"{auc:.4f}",
            "over ours on Spark": seconds / results["ours, Spark"][0],
        }
        for name, (seconds, auc) in results.items()
    ]
