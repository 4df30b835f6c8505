import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.inspection import permutation_importance
from sklearn.metrics import log_loss, roc_auc_score

import sparkml_axnn as sa
from tests.books import to_spark
from tests.models import KINDS, formula_model, model_of, scorable


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options", [{}, {"by": "code", "metric": "log_loss"}, {"features": ["home", "fico"], "metric": "mse"}]
)
def test_each_shortcut_equals_brute_force(kind, options, book):
    fast, slow = (
        sa.permutation_importance(model_of(kind), book, repeats=2, method=method, **options)
        for method in ("auto", "brute")
    )
    assert fast["method"][0] != slow["method"][0]
    assert fast["importance"][0] > 0.005
    pd.testing.assert_frame_equal(
        fast.drop(columns="method"), slow.drop(columns="method"), check_exact=False, atol=1e-5
    )


@pytest.mark.parametrize("kind", ["xgboost", "random_forest", "ffnn"])
def test_the_baselines_are_scikit_learns_weighted_metrics(kind, book):
    model, rows = model_of(kind), scorable(book)
    for name, metric in (("auc", roc_auc_score), ("log_loss", log_loss)):
        table = sa.permutation_importance(model, book, features="fico", repeats=1, metric=name)
        expected = metric(rows["bad"], model.score(rows)["score"], sample_weight=rows["weight"])
        assert (table["baseline"][0], table["rows"][0]) == (pytest.approx(expected, abs=1e-4), len(rows))


def test_means_and_spreads_agree_with_scikit_learns():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(3000, 3)), columns=list("abc")).assign(flat=0.0)
    rows = x.assign(y=(rng.logistic(size=3000) < 2 * x["a"] + x["b"] * x["c"]) * 1)
    fitted = HistGradientBoostingClassifier(max_iter=20).fit(x, rows["y"])
    model = sa.import_model(fitted, rows, {"data": {"target": "y"}, "import": {"predicts": "bad"}})
    ours = sa.permutation_importance(model, rows, repeats=60).set_index("feature").loc[list(x)]
    theirs = permutation_importance(fitted, x, rows["y"], scoring="roc_auc", n_repeats=60, random_state=0)
    assert np.all(
        np.abs(ours["importance"] - theirs.importances_mean) <= 0.8 * theirs.importances_std
    )  # 4 standard errors
    np.testing.assert_allclose(ours["std"], theirs.importances_std, rtol=0.4)
    assert ours["share"].sum() == pytest.approx(1)


def test_the_shuffle_is_fair_on_rows_sorted_and_partitioned_by_the_feature(spark):
    """With four distinct rows, no hash of a row could mix them. Shuffling adds twice the variance to the MSE."""
    rows = pd.DataFrame({"a": np.repeat([0.0, 1, 2, 3], 20_000)}).assign(y=lambda rows: rows["a"])
    model = sa.train(
        rows,
        {
            "data": {"target": "y", "task": "regression"},
            "split": {"validation": 0, "test": 0},
            "model": {"kind": "cart"},
        },
    )
    for frame in (rows, to_spark(spark, rows).repartition(4, "a").sortWithinPartitions("a")):
        assert sa.permutation_importance(model, frame, repeats=2)["importance"][0] == pytest.approx(2 * 1.25, rel=0.02)


def test_new_values_are_drawn_by_weight():
    rows = pd.DataFrame({"a": np.arange(20_000) % 2, "b": 0, "c": 0}).assign(
        y=lambda rows: rows["a"], w=lambda rows: 1 + 8 * rows["a"]
    )
    table = sa.permutation_importance(formula_model(lambda a, b, c: a, weight="w"), rows)
    assert table["importance"].tolist() == pytest.approx([2 * 0.9 * 0.1, 0, 0], rel=0.03)


def test_a_codes_features_move_together():
    a = np.random.default_rng(0).normal(size=5000)
    rows, model = pd.DataFrame({"a": a, "b": a, "c": 0, "y": 0}), formula_model(lambda a, b, c: a - b)
    codes = {"AB": {"features": ["a", "b"]}, "C": {"features": ["c"]}}
    assert sa.permutation_importance(model, rows)["importance"][0] == pytest.approx(2, rel=0.1)
    assert not sa.permutation_importance(model.revise({"reasons": {"codes": codes}}), rows, by="code")[
        "importance"
    ].any()


def test_a_seed_fixes_the_result_and_a_sample_is_recorded(book):
    first, again, other = (
        sa.permutation_importance(model_of("xgboost"), book, seed=seed, sample=1000) for seed in (1, 1, 2)
    )
    assert first.equals(again)
    assert not first.equals(other)
    assert first["rows"][0] == 1000


def test_it_needs_both_outcomes_and_a_metric_that_suits(book):
    with pytest.raises(sa.InputError, match="no column 'bad'"):
        sa.permutation_importance(model_of("xgboost"), book.drop(columns="bad"))
    with pytest.raises(sa.InputError, match="only one outcome"):
        sa.permutation_importance(model_of("xgboost"), book.assign(bad=0))
    with pytest.raises(sa.InputError, match="metric must be one of"):
        sa.permutation_importance(model_of("xgboost"), book, metric="ks")
