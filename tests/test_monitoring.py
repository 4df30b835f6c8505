import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import sparkml_axnn as sa
from sparkml_axnn.engine import rows_of
from sparkml_axnn.examples.profile import saved_profile
from sparkml_axnn.validation.alerts import alerts
from sparkml_axnn.validation.drift import measure_drift
from tests.books import CODES, config, make_book
from tests.test_model_folder import KEPT


@pytest.fixture(scope="module")
def developed():
    rows = make_book(12_000)
    return sa.train(rows, config()), rows


@pytest.fixture(scope="module")
def later():
    return make_book(8000, seed=1)


def raised(model, rows, level="problem"):
    return [finding.text for finding in alerts(measure_drift(rows_of(rows), model.bundle)) if finding.level == level]


def test_the_figures_equal_scipys_and_scorings(developed, later):
    (model, then), now = (
        developed,
        later.assign(income=later["income"] * 1.3, bad=later["bad"].where(later.index % 2 == 0)),
    )
    now.loc[:300, "home"] = "BOAT"
    result, profile = sa.monitor(model, now), saved_profile(model.bundle)
    then, now = (rows.query("fico > 0").join(model.score(rows, contributions=True).iloc[:, 2:]) for rows in (then, now))

    def shares(rows, column, edges):
        cells = np.where(
            rows[column].isna(), len(edges) + 1, np.searchsorted(edges, rows[column].astype(np.float32), "right")
        )
        return np.bincount(cells, rows["weight"]) / rows["weight"].sum()

    def psi(first, second):
        return stats.entropy(first, second) + stats.entropy(second, first)

    features, edges = result.tables["features"].set_index("feature"), profile.features["income"].edges
    old, new = shares(then, "income", edges), shares(now, "income", edges)
    assert old[:10] == pytest.approx(old[:10].mean(), rel=0.01)
    assert features.loc["income", "psi"] == pytest.approx(psi(old, new), abs=1e-4)
    assert features.loc["income", ["missing_training", "missing"]].tolist() == pytest.approx([old[-1], new[-1]])
    assert features.loc["home", "unseen"] == pytest.approx(np.mean(now["home"] == "BOAT"))
    assert result.figures["score"]["psi"] == pytest.approx(
        psi(profile.score.shares, shares(now, "margin", profile.score.edges)), abs=1e-4
    )

    reasons, adverse = result.tables["reasons"].set_index("code"), now[now["adverse"].eq(True)]
    for code in CODES:
        assert reasons.loc[code, "first"] == pytest.approx(
            np.average(adverse["reason_1_code"] == code, weights=adverse["weight"])
        )
        assert reasons.loc[code, "mean_contribution"] == pytest.approx(
            np.average(now[f"contribution_{code}"], weights=now["weight"])
        )
    assert reasons.index[0] == "R03"
    assert reasons["shift"].iloc[0] < 0
    known = now.dropna(subset="bad")
    assert result.figures["outcomes"]["auc"] == pytest.approx(
        roc_auc_score(known["bad"], known["score"], sample_weight=known["weight"])
    )


@pytest.mark.parametrize("size", [1, 30, 120, 400, 8000])
def test_clean_batches_of_any_size_raise_nothing(developed, size):
    for seed in range(1, 9):
        rows = make_book(size, seed=seed)
        assert raised(developed[0], rows) == []
        assert size < 8000 or raised(developed[0], rows.drop(columns=["weight", "bad"]), "caution") == []


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (
            lambda rows: {"income": rows["income"] / 12},
            ["The score has shifted", "'income' has shifted", "The mix of first reasons"],
        ),
        (lambda rows: {"income": rows["income"].where(rows.index % 4 > 0)}, ["'income' is missing in 3"]),
        (lambda rows: {"home": rows["home"].replace("OWN", "OWNED")}, ["'home' holds values that training never saw"]),
        (lambda rows: {"since_delq": -8}, ["The share that is special -8"]),
        (lambda rows: {"fico": -9}, ["100.0% of rows get no score, mostly for 'fico'"]),
        (lambda rows: {"bad": rows["bad"].to_numpy()[::-1]}, ["AUC is 0.[45]"]),
        (lambda rows: {"bad": rows["bad"] * (rows.index % 2)}, ["went bad where"]),
        (lambda rows: {"bad": 0}, ["0.0% went bad where"]),
    ],
)
def test_planted_drift_is_found(developed, later, change, expected):
    found = pd.Series(raised(developed[0], later.assign(**change(later))))
    assert [text for text in expected if not found.str.contains(text).any()] == []


def test_a_forest_that_flatters_its_training_rows_shows_no_drift():
    forest = {"kind": "random_forest", "n_estimators": 10, "min_samples_leaf": 1, "max_depth": 0, "max_features": "all"}
    assert (
        raised(sa.train(make_book(), config(reasons={"reference_rows": 20}) | {"model": forest}), make_book(seed=1))
        == []
    )


def test_limits_are_revisable_and_reasons_follow_a_revision(developed, later):
    (model, rows), shifted = developed, later.assign(inq_12m=later["inq_12m"] + 2)
    assert len(raised(model, shifted)) == 1
    for limits in ({"ignore": "inq_12m"}, {"feature_psi": 50}):
        assert raised(revised := model.revise({"monitoring": limits}), shifted) == []
        assert revised.model_id == model.model_id
    with pytest.raises(sa.InputError, match="Did you mean 'income'"):
        model.revise({"monitoring": {"ignore": "incom"}})

    reworded = {f"new {name}": code | {"text": "Other words"} for name, code in CODES.items()}
    assert raised(model.revise({"reasons": {"codes": reworded}}), later, "caution") == []
    regrouped = {"reasons": {"codes": None}}
    assert "nothing to be compared with" in raised(model.revise(regrouped), later, "caution")[0]
    assert saved_profile(model.revise(regrouped, rows).bundle) == saved_profile(
        sa.train(rows, config(**regrouped)).bundle
    )


def test_a_new_no_score_rule_rebuilds_the_profile(developed, later):
    model, rows = developed
    rules = [
        *config()["decision"]["no_score"],
        {"column": "income", "values": [None], "code": "N02", "text": "No income"},
    ]
    revised = model.revise({"decision": {"no_score": rules}}, rows)
    assert raised(revised, later) + raised(revised, later, "caution") == []
    assert sa.report(revised, rows).figures["models"]["xgboost"]["is_development_data"]
    elsewhere = make_book(12_000, seed=2)
    assert (
        sa.report(model.revise({"decision": {"no_score": rules}}, elsewhere), elsewhere).figures["sample"]
        == "unverified"
    )


def test_a_long_tail_of_levels_is_no_drift():
    then, now = (
        make_book(4000, seed).assign(home=[f"d{n}" for n in np.random.default_rng(seed).zipf(1.45, 4000)])
        for seed in (0, 1)
    )
    model = sa.train(then, config(data={"categorical": ["product", "home"]}))
    assert raised(model, now) + raised(model, now, "caution") == []


def test_a_model_with_no_profile_says_how_to_get_one():
    kept = KEPT / "format-1-xgboost"
    with pytest.raises(sa.InputError, match="`revise` adds one"):
        sa.monitor(sa.load(kept / "model"), pd.read_parquet(kept / "loans.parquet"))


def test_the_command_writes_its_results_and_then_exits_with_3(cli, model, saved, later, tmp_path):
    for status, rows in ((0, later.drop(columns="bad")), (3, later.assign(income=np.nan))):
        rows.to_parquet(tmp_path / "tonight.parquet")
        result = cli(
            "monitor", saved / "model", "--data", tmp_path / "tonight.parquet", "--out", tmp_path / "out", "--overwrite"
        )
        figures = json.loads((tmp_path / "out" / "monitor.json").read_text())
        assert (result.status, figures["passed"]) == (status, not status)
        assert figures["score"] == pytest.approx(sa.monitor(model, rows).figures["score"])
    assert "&#39;income&#39; is missing in 100.0%" in (tmp_path / "out" / "monitor.html").read_text()
