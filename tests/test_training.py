import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn import metrics

import sparkml_axnn as sa
from sparkml_axnn.examples.histogram import MAX_BINS, MarginHistogram
from sparkml_axnn.training.boosting import checked_device
from tests.books import bare, booster_of, config, make_book, with_sample


def test_scores_equal_the_saved_boosters(model, book):
    scored = book[book["fico"] > 0]
    levels = {source.name: source.levels for source in model.bundle.encoder.inputs}
    special = scored["since_delq"] < 0
    by_hand = scored.assign(
        since_delq=scored["since_delq"].mask(special),
        home=scored["home"].map(lambda level: level and levels["home"].index(level)),
        product=scored["product"] - 1,
        **{f"since_delq={value}": scored["since_delq"] == value for value in (-7, -8)},
    )[model.manifest["schema"]["column_names"]]
    np.testing.assert_allclose(
        model.score(scored)["score"], booster_of(model).inplace_predict(by_hand.to_numpy(float)), atol=1e-6
    )


def test_weighted_binary_metrics_equal_scikit_learns(book):
    rows = with_sample(book)
    model = sa.train(rows, config(split={"column": "sample"}))
    scored = rows.assign(score=model.score(rows)["score"]).dropna(subset="score")
    assert list(model.metrics) == ["train", "validation", "test"]
    for part, rows in scored.groupby(scored["sample"].str.strip().str.lower()):
        figures, outcome = model.metrics[part], (rows["bad"], rows["score"])
        assert figures["rows"] == len(rows)
        for name, oracle in {
            "auc": metrics.roc_auc_score,
            "log_loss": metrics.log_loss,
            "brier": metrics.brier_score_loss,
        }.items():
            assert figures[name] == pytest.approx(oracle(*outcome, sample_weight=rows["weight"]), abs=1e-9)


def test_regression_metrics_equal_scikit_learns():
    rows = with_sample(make_book(20_000))
    rows["bad"] = 1e6 + 100 * rows["inq_6m"] + np.random.default_rng(0).normal(0, 10, len(rows))
    model = sa.train(rows, config(data={"task": "regression"}, split={"column": "sample"}, decision=None))
    test = rows[rows["sample"] == "TEST "]
    scores = model.score(test)
    assert (scores["score"] == scores["margin"]).all()
    assert model.metrics["test"]["r2"] > 0.95
    for name, oracle in {
        "mse": metrics.mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }.items():
        assert model.metrics["test"][name] == pytest.approx(
            oracle(test["bad"], scores["score"], sample_weight=test["weight"])
        )


def test_the_histogram_stays_small_accurate_and_free_of_merge_order():
    rng = np.random.default_rng(0)
    margin = rng.normal(-3, 2, 400_000)
    bad = rng.logistic(size=len(margin)) < margin
    merged = []
    for count in (3, 17):
        first, *others = (
            MarginHistogram.of(margin[i::count], bad[i::count], np.ones(len(bad))[i::count]) for i in range(count)
        )
        merged.append(sum(others, first))
    np.testing.assert_array_equal(merged[0].weights, merged[1].weights)
    assert MAX_BINS / 4 < len(merged[0].low) <= MAX_BINS
    assert merged[0].ranking_metrics()["auc"] == pytest.approx(metrics.roc_auc_score(bad, margin), abs=1e-6)
    assert merged[0].ranking_metrics()["ks"] == pytest.approx(ks_2samp(margin[bad], margin[~bad]).statistic, abs=1e-4)


def test_weights_shape_the_fit_but_their_scale_does_not():
    rows = pd.DataFrame({"id": range(2000), "x": 0, "bad": [0, 1] * 1000, "w": [9.0, 1] * 1000})
    for scale in (1, 1e-9):
        model = sa.train(rows.assign(w=rows["w"] * scale), bare(data={"weight": "w", "id": "id"}))
        assert model.score(rows)["score"][0] == pytest.approx(0.1, abs=0.015)


def test_monotone_constraints_hold_even_against_the_data(book):
    probes = pd.concat([book[book["fico"] > 0].head(40).assign(fico=fico) for fico in range(500, 850, 10)])
    for direction, sign in (("decreasing", -1), ("increasing", 1)):
        model = sa.train(book, config(model={"monotone": {"fico": direction}}))
        steps = np.diff(model.score(probes)["margin"].to_numpy().reshape(-1, 40), axis=0)
        assert np.all(sign * steps >= 0)
        assert direction == "increasing" or steps.min() < -0.05


def test_early_stopping_keeps_only_the_best_rounds(book, tmp_path):
    settings = {"n_estimators": 500, "learning_rate": 0.3, "subsample": 1, "colsample_bytree": 1}
    model = sa.train(book, config(model=settings))
    rounds = model.manifest["training"]["rounds"]
    assert 3 < rounds < 100
    assert booster_of(model).num_boosted_rounds() == rounds
    model.save(tmp_path / "m")
    fixed = sa.train(book, config(model=settings | {"n_estimators": rounds, "early_stopping_rounds": 0}))
    pd.testing.assert_frame_equal(
        sa.load(tmp_path / "m").score(book, contributions=True), fixed.score(book, contributions=True)
    )
    pd.testing.assert_frame_equal(sa.partial_dependence(model, book), sa.partial_dependence(fixed, book))


def test_a_hash_split_has_the_asked_shares_and_keeps_groups_together():
    rows = make_book(12_000).assign(borrower=lambda frame: frame.index // 4)
    model = sa.train(rows, config(split={"validation": 0.3, "test": 0.1, "by": "borrower"}, decision=None))
    counts = np.array([model.metrics[part]["rows"] for part in ("train", "validation", "test")])
    assert counts / len(rows) == pytest.approx([0.6, 0.3, 0.1], abs=0.025)
    assert not np.any(counts % 4)


@pytest.mark.parametrize(
    "as_type",
    [
        lambda days: days,
        lambda days: days.date,
        lambda days: days.astype(str),
        lambda days: days.strftime("%Y%m%d").astype(int),
    ],
)
def test_an_out_of_time_split_starts_on_its_dates(book, as_type):
    rows = book.assign(
        day=as_type(pd.DatetimeIndex(np.repeat(["2015-12-31", "2016-01-01", "2017-01-01"], [2000, 700, 300])))
    )
    model = sa.train(
        rows, config(split={"time": "day", "validation_from": "2016-01-01", "test_from": "2017-01-01"}, decision=None)
    )
    assert [figures["rows"] for figures in model.metrics.values()] == [2000, 700, 300]
    assert "day" not in model.features


def test_a_time_split_may_leave_validation_to_the_hash(book):
    rows = book.assign(vintage=np.repeat([2016, 2017], [2500, 500]))
    counts = sa.train(
        rows, config(split={"time": "vintage", "test_from": 2017, "validation": 0.2}, decision=None)
    ).manifest["rows"]
    assert counts["test"] == 500
    assert counts["validation"] == pytest.approx(500, abs=60)


def test_the_encoder_sees_training_rows_only(book):
    rows = with_sample(book)
    rows.loc[rows["sample"] != "train", "home"] = "BOAT"
    assert "BOAT" not in json.dumps(sa.train(rows, config(split={"column": "sample"})).manifest["schema"])


def test_row_order_and_unscorable_rows_leave_the_model_as_it_is(model, book):
    extra = make_book(200, seed=5).assign(fico=-9, bad=None)
    retrained = sa.train(
        pd.concat([book, extra, book.head(50).assign(weight=0)]).sample(frac=1, random_state=0), config()
    )
    assert retrained.model_id == model.model_id
    assert retrained.manifest["rows"]["no_score"] == 200 + (book["fico"] < 0).sum() + (book.head(50)["fico"] < 0).sum()


def test_named_bad_outcomes_give_the_same_model_as_ones(model, book):
    words = np.where(book["bad"], np.resize(["Charged Off", "default"], len(book)), "Fully Paid")
    assert sa.train(book.assign(bad=words), config(data={"bad": ["Charged Off", "Default"]})).model_id == model.model_id


@pytest.mark.parametrize(
    ("change", "sections", "message"),
    [
        ({"bad": 2}, {}, "has the value 2, so it is not 0/1"),
        ({"bad": np.nan}, {}, "is missing"),
        ({"bad": 0}, {}, "training rows are good"),
        ({}, {"data": {"bad": "yes"}}, "'yes', which the target 'bad' never holds"),
        ({"weight": -1}, {}, "has -1"),
        ({"weight": np.nan}, {}, "has a missing value"),
        ({"fico": -9}, {}, "No row is left"),
        ({"sample": "dev"}, {"split": {"column": "sample"}}, "but has 'dev'"),
        ({"day": "1/2/2017"}, {"split": {"time": "day", "test_from": "2017-01-01"}}, "has the date '1/2/2017'"),
        ({"day": "2016-01-01"}, {"split": {"time": "day", "test_from": "2017-01-01"}}, "no test rows"),
        ({}, {"data": {"id": ["loan_id", "branch"]}}, "by: loan_id"),
        ({}, {"data": {"exclude": "incme"}}, "no column 'incme'. Did you mean 'income'"),
        ({}, {"data": {"special_values": {"branch": 1}}}, "not a feature"),
        ({}, {"data": {"where": "fico > 0"}}, "Spark SQL"),
        ({}, {"compute": {"workers": 2}}, "one process"),
        ({}, {"model": {"monotone": {"home": "increasing"}}}, "a category has no order"),
        ({}, {"model": {"early_stopping_rounds": 5}, "split": {"validation": 0}}, "validation rows"),
        ({}, {"decision": {"cutoff": None, "adverse_rate": 0.1}, "split": {"validation": 0}}, "validation rows"),
        ({}, {"decision": {"cutoff": 1e-6}}, "No development row passes"),
        (
            {},
            {
                "reasons": {"codes": None},
                "decision": {"no_score": [{"column": "fico", "values": -9, "code": "fico", "text": "None"}]},
            },
            "both a reason code and",
        ),
        ({"extra": 1}, {}, "lacks 'extra'"),
        ({}, {"data": {"exclude": "income"}}, "names 'income', which the model does not read"),
        ({}, {"data": {"special_values": {}}}, "special_text has '-8'"),
        ({}, {"import": {"predicts": "bad"}}, "`import` section"),
    ],
)
def test_faults_in_the_data_or_settings_are_named(book, change, sections, message):
    with pytest.raises(sa.InputError, match=message):
        sa.train(book.assign(**change), config(**sections))


def test_a_gpu_that_is_not_there_is_refused():
    with pytest.raises(sa.InputError, match="cannot use cuda:99"):
        checked_device("cuda", 99)


def test_cuda_trains_on_a_gpu_or_is_refused(model, book):
    try:
        checked_device("cuda", None)
    except sa.InputError:
        with pytest.raises(sa.InputError, match="cannot use cuda:0"):
            sa.train(book, config(compute={"device": "cuda"}))
    else:
        on_gpu = sa.train(book, config(compute={"device": "cuda"}))
        assert on_gpu.metrics["test"]["auc"] == pytest.approx(model.metrics["test"]["auc"], abs=0.03)


def test_the_defaults_learn_from_a_dozen_bad_loans():
    rows = pd.DataFrame({"fico": np.arange(2000), "bad": np.arange(2000) < 12})
    scores = sa.train(rows, {"data": {"target": "bad", "features": "fico"}}).score(rows)["score"]
    assert metrics.roc_auc_score(rows["bad"], scores) > 0.95


def test_monotone_is_of_risk_where_low_values_are_adverse(book):
    settings = config(
        data={"task": "regression"},
        decision={"adverse": "below", "cutoff": 600},
        model={"monotone": {"fico": "decreasing"}},
    )
    assert sa.train(book.assign(bad=book["fico"]), settings).metrics["test"]["r2"] > 0.9


def test_values_that_never_occur_are_pointed_out(book, caplog):
    rule = {"column": "home", "values": "rnet", "code": "N02", "text": "Renting"}
    sa.train(book, config(data={"special_values": {"since_delq": [-7, -8, -77]}}, decision={"no_score": [rule]}))
    assert "no_score rule N02" in caplog.text
    assert "special value '-77' of 'since_delq'" in caplog.text


def test_features_take_the_spelling_that_the_config_gives_them(book, model):
    assert sa.train(book.rename(columns=str.upper), config()).model_id == model.model_id


def test_another_spelling_never_makes_an_excluded_column_a_feature(book):
    with pytest.raises(sa.InputError, match="'Branch', which is not a feature"):
        sa.train(book, bare(data={"id": "loan_id", "exclude": ["branch"], "categorical": ["Branch"]}))
