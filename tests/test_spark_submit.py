"""Whole processes: spark-submit on separate executors, and the installed command."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xgboost as xgb
from sklearn.metrics import roc_auc_score

import sparkml_axnn as sa
from sparkml_axnn.engine import rows_of
from sparkml_axnn.examples.split import TEST, TRAIN, Splitter
from tests.books import assert_same_scores, bare, write_config
from tests.test_networks import QUICK, planted, regression

ROOT, BIN = Path(__file__).parents[1], Path(sys.executable).parent


def submit(job, *arguments):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "SPARK_LOCAL_IP": "127.0.0.1"}
    cluster = ["--master", "local-cluster[2,1,1024]", "--conf", "spark.ui.enabled=false"]
    command = [BIN / "spark-submit", *cluster, f"jobs/{job}.py", *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]
    return done


def test_the_taiwan_file_trains_and_scores_as_well_as_a_tuned_xgboost(public_data, tmp_path):
    data = public_data / "taiwan_credit_cards.csv"
    submit("train", "conf/taiwan.yaml", "--data", data, "--out", tmp_path / "model")
    submit("score", tmp_path / "model", "--data", data, "--out", tmp_path / "scores")
    model, loans = sa.load(tmp_path / "model"), pd.read_csv(data)
    scores = pd.read_parquet(tmp_path / "scores").astype({"ID": int}).sort_values("ID")
    assert scores["ID"].tolist() == loans["ID"].tolist()
    assert scores.query("adverse")["reason_1_code"].notna().all()

    parts = Splitter.of(model.config, rows_of(loans), model.features).parts(pa.RecordBatch.from_pandas(loans))
    inputs, outcome, test = loans[model.features], loans["default_payment_next_month"], parts == TEST
    peer = xgb.XGBClassifier(n_estimators=400, max_depth=4, learning_rate=0.03, subsample=0.8, colsample_bytree=0.7)
    peer.fit(inputs[parts == TRAIN], outcome[parts == TRAIN])
    ours, theirs = (
        roc_auc_score(outcome[test], score) for score in (scores["score"][test], peer.predict_proba(inputs[test])[:, 1])
    )
    print(f"Test AUC: ours {ours:.4f}, the 400-tree XGBoost {theirs:.4f}")
    assert model.metrics["test"]["auc"] == pytest.approx(ours)
    assert ours >= theirs - 0.005


def test_a_50_level_category_is_one_contribution_on_separate_executors(tmp_path):
    rng = np.random.default_rng(0)
    state = rng.integers(0, 50, 4000)
    rows = pd.DataFrame(
        {
            "loan_id": range(4000),
            "state": [f"S{n}" for n in state],
            "bad": rng.random(4000) < 0.1 + 0.7 * (state % 3 == 0),
        }
    )
    rows.to_parquet(tmp_path / "loans.parquet")
    config = write_config(
        tmp_path, bare(data={"id": "loan_id", "path": str(tmp_path / "loans.parquet")}, compute={"workers": 2})
    )
    trained = submit("train", config, "--out", tmp_path / "model", "--master", "local[1]")
    assert "spark-submit has set spark.master, and its value wins" in trained.stdout + trained.stderr
    submit(
        "score",
        tmp_path / "model",
        "--data",
        tmp_path / "loans.parquet",
        "--out",
        tmp_path / "scores",
        "--contributions",
    )
    model, scores = sa.load(tmp_path / "model"), pd.read_parquet(tmp_path / "scores")
    assert model.metrics["test"]["auc"] > 0.8
    assert list(scores.filter(regex="^contribution_")) == ["contribution_state"]
    assert_same_scores(scores, model.score(rows, contributions=True))


def test_axnn_trains_on_two_executor_processes(tmp_path):
    rows = planted("a + b * c")
    rows.to_parquet(tmp_path / "rows.parquet")
    config = write_config(tmp_path, regression(QUICK | {"interaction_rounds": 1}, compute={"workers": 2}))
    submit("train", config, "--data", tmp_path / "rows.parquet", "--out", tmp_path / "model")
    model = sa.load(tmp_path / "model")
    assert model.metrics["test"]["mse"] < 1.15
    assert list(model.effects(rows)["term"][:2]) == ["a", "b:c"]


def test_without_java_the_command_says_which_to_install(saved, tmp_path):
    command = [BIN / "sparkml-axnn", "score", saved / "model", "--data", "table:loans", "--out", tmp_path / "s"]
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith("Error: No Java was found. Spark needs Java 17")
