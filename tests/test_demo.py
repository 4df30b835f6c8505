import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import sparkml_axnn as sa
from sparkml_axnn.demo.book import loan_book, make_loans
from sparkml_axnn.demo.truth import true_effects, true_log_odds


def test_the_book_is_the_same_on_spark(spark):
    pd.testing.assert_frame_equal(
        loan_book(spark, 1001, seed=3).toArrow().to_pandas(), make_loans(np.arange(1001), seed=3)
    )


def test_outcomes_follow_the_planted_effects_and_columns_correlate():
    loans = make_loans(np.arange(150_000))
    fitted = LogisticRegression(C=1e6).fit(true_effects(loans), loans["charged_off"])
    assert fitted.coef_[0] == pytest.approx(1, abs=0.3)  # The weakest terms have a standard error near 0.1.
    assert 0.05 < loans["charged_off"].mean() < 0.12
    correlation = loans.query("fico > 0").corr(numeric_only=True)
    assert correlation.loc["fico", "utilization"] < -0.4 < 0.4 < correlation.loc["current_ltv", "original_ltv"]


def test_the_demo_prints_metrics_and_reasons_and_comes_near_the_truth(cli, tmp_path):
    result = cli("demo", "--rows", 40_000, "--out", tmp_path)
    assert result.status == 0
    model, loans = sa.load(tmp_path / "model"), pd.read_parquet(tmp_path / "loans")
    test = loans[(loans["snapshot_date"].astype(str) >= "2018-04-01") & (loans["fico"] > 0)]
    assert model.metrics["test"]["auc"] > roc_auc_score(test["charged_off"], true_log_odds(test)) - 0.025
    assert f"{model.metrics['test']['auc']:.4f}" in result.out
    assert result.out.count(", adverse") == 3
    assert "No credit file" in result.out
    figures = json.loads((tmp_path / "report.json").read_text())
    assert [line["model"] for line in figures["tables"]["comparison"]] == ["xgboost", "logistic", "forest", "axnn"]
    assert figures["passed"]
    assert cli("verify", tmp_path / "model", "--scores", tmp_path / "scores").status == 0
    assert cli("revise", tmp_path / "model", tmp_path / "demo.yaml", "--out", tmp_path / "same").status == 0
    assert sa.load(tmp_path / "same").model_id == model.model_id
    assert cli("demo", "--out", tmp_path).status == 2
