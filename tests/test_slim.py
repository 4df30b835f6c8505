import numpy as np
import pandas as pd
import pytest

import sparkml_axnn as sa
from sparkml_axnn.demo.book import make_loans
from tests.books import to_spark
from tests.models import formula_model, model_of

PLANTED = [{"months_after_snapshot", other} for other in ("delinquency", "current_ltv", "remaining_term")]


@pytest.fixture(scope="module")
def rows():
    """Identical rows are held out together, so their weights differ a little."""
    values = np.random.default_rng(0).integers(-3, 4, (40_000, 3))
    return pd.DataFrame(values, columns=list("abc")).assign(w=np.linspace(1, 1.1, 40_000))


def test_one_split_recovers_a_switch_and_each_leafs_slope(rows):
    slim = sa.slim(formula_model(lambda a, b, c: np.where(a > 0, 3 * b, -b) + c**2, weight="w"), rows)
    assert list(slim.nodes["rule"]) == ["all loans", "a < 0.5", "a >= 0.5"]
    assert slim.fidelity == pytest.approx(1, abs=1e-6)
    assert slim.main_effects_fidelity == pytest.approx(1 - 16 * 4 * 12 / 49 / (4 * 31 / 7 + 12), abs=0.04)
    for node, slope in ((1, -1), (2, 3)):
        effect = slim.effects.query(f"node == {node} and feature == 'b'")
        np.testing.assert_allclose(np.diff(effect["effect"]), slope, atol=1e-3)
        assert effect["importance"].iloc[0] == pytest.approx(4 * slope**2, rel=0.06)


def test_an_additive_model_needs_no_split(rows):
    slim = sa.slim(formula_model(lambda a, b, c: np.sin(a) + b**3), rows)
    assert (len(slim.nodes), slim.fidelity) == (1, pytest.approx(1))


def test_on_few_real_loans_splits_neither_overfit_nor_stand_in_for_knots(public_data):
    loans = pd.read_csv(public_data / "taiwan_credit_cards.csv").drop(columns=["SEX", "MARRIAGE", "AGE"])
    data = {"target": "default_payment_next_month", "id": "ID"}
    model, stumps = (sa.train(loans.head(6000), {"data": data, "model": {"max_depth": depth}}) for depth in (5, 1))
    slim = sa.slim(model, loans.head(2000))
    assert slim.fidelity >= slim.main_effects_fidelity > 0.8
    assert slim.effects["effect"].abs().max() < 2.5
    assert len(sa.slim(stumps, loans).nodes) == 1


def test_fidelity_is_measured_on_rows_that_were_not_fitted():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=list("abc"))
    assert sa.slim(formula_model(lambda a, b, c: np.sin(1e4 * a * b * c)), noise).fidelity < 0.02


def test_a_category_splits_by_a_set_of_levels():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"kind": rng.choice(list("pqrstu"), 8000), "x": rng.integers(-2, 3, 8000), "z": rng.random(8000)}
    )
    rows["y"] = np.where(rows["kind"].isin(["q", "s", "t"]), rows["x"], -rows["x"])
    model = sa.train(rows, {"data": {"target": "y", "task": "regression"}, "model": {"kind": "cart", "max_depth": 0}})
    assert sa.slim(model, rows, depth=1).nodes["rule"][1] in ("kind is q or s or t", "kind is p or r or u")


def test_spark_gives_the_same_tree(spark, book):
    ours, theirs = (
        sa.slim(model_of("xgboost"), frame, depth=2) for frame in (book, to_spark(spark, book).repartition(5))
    )
    assert len(ours.nodes) > 1
    pd.testing.assert_frame_equal(ours.nodes, theirs.nodes)
    pd.testing.assert_frame_equal(ours.effects, theirs.effects, atol=1e-6)


def test_on_the_demo_book_h_finds_the_planted_interactions_first_and_slim_splits_on_them():
    loans = make_loans(np.arange(200_000))
    model = sa.train(loans, "conf/demo.yaml")
    strongest = sa.h_statistics(model, loans).head(3)
    assert sorted(map(sorted, strongest[["feature_1", "feature_2"]].to_numpy())) == sorted(map(sorted, PLANTED))
    slim = sa.slim(model, loans, depth=2)
    assert set(slim.nodes["split_feature"].dropna()) <= set.union(*PLANTED)
    assert slim.fidelity > slim.main_effects_fidelity + 0.02
