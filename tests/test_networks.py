import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import sparkml_axnn as sa
from tests.books import assert_same_scores, by_id, config, make_book, to_spark, write_config

QUICK = {
    "kind": "axnn",
    "units": 3,
    "ridges": 4,
    "steps": 1000,
    "main_rounds": 1,
    "interaction_rounds": 3,
    "refit_steps": 3000,
}


def planted(truth, n=12_000):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.uniform(-1, 1, (n, 5)), columns=list("abcde"))
    return rows.assign(y=1000 + 10 * (rows.eval(truth) + rng.normal(0, 0.1, n)))


def regression(model, **sections):
    return {"data": {"target": "y", "task": "regression"}, "model": model} | sections


@pytest.fixture(scope="module")
def loans():
    return make_book(12_000)


@pytest.fixture(scope="module")
def axnn(loans):
    return sa.train(loans, config() | {"model": QUICK})


@pytest.mark.parametrize("ensemble", ["boosting", "stacking"])
def test_axnn_reaches_the_noise_and_finds_the_planted_effects(ensemble):
    rows = planted("a + b**2 + a * c")
    model = sa.train(rows, regression(QUICK | {"ensemble": ensemble}))
    assert model.metrics["test"]["mse"] < 1.15
    found = model.effects(rows).query("importance > 0.01").set_index("term")
    variances = {"a": 1 / 3, "a:c": 1 / 9, "b": 4 / 45}
    assert found["importance"].to_dict() == pytest.approx(
        {term: 100 * variance / rows["y"].var() for term, variance in variances.items()}, abs=0.02
    )
    assert found["order"].to_dict() == {"a": 1, "a:c": 2, "b": 1}
    history = model.manifest["training"]["history"]
    kept = [entry["validation_loss"] for entry in history if entry["kept"]]
    assert kept == sorted(kept, reverse=True)
    assert (history[0]["stage"], history[1]["stage"], list(history[1]["objective_by_units"])) == (1, 2, ["3", "4"])


def test_an_additive_truth_gives_no_interaction():
    rows = planted("a + b**2 + sin(3 * c)")
    model = sa.train(rows, regression(QUICK | {"main_rounds": 3}))
    assert model.effects(rows)["order"].max() == 1
    assert model.metrics["test"]["mse"] < 1.1


def test_a_gamnet_is_additive_and_an_xnn_is_not():
    rows = planted("b**2 + a * c")
    gamnet, xnn = (
        sa.train(rows, regression({"kind": kind, "steps": 3000, "units": 4} | extra))
        for kind, extra in (("gamnet", {}), ("xnn", {"ridges": 8}))
    )
    assert gamnet.metrics["test"]["mse"] == pytest.approx(1 + 100 / 9, rel=0.1)
    assert gamnet.effects(rows)["order"].max() == 1
    assert xnn.metrics["test"]["mse"] < 1.3


def test_a_category_interacts_with_a_number_and_categories_alone_train():
    rows = planted("b + a * (c > 0)").assign(c=lambda rows: np.where(rows["c"] > 0, "RENT", "OWN"))
    effects = sa.train(rows, regression(QUICK)).effects(rows)
    assert list(effects.query("order > 1 and importance > 0.01")["term"]) == ["a:c"]
    rows = rows.assign(a=np.where(rows["a"] > 0, "high", "low"))[["a", "c", "y"]].assign(id=range(len(rows)))
    model = sa.train(rows, regression(QUICK) | {"data": {"target": "y", "task": "regression", "id": "id"}})
    np.testing.assert_allclose(model.score(rows)["score"], rows.groupby(["a", "c"])["y"].transform("mean"), atol=0.3)


def test_interactions_are_sought_among_the_largest_main_effects():
    rows = planted("d + e + d * e + 0.3 * a + a * b")
    effects = sa.train(rows, regression(QUICK | {"interaction_features": 3, "refit_steps": 0})).effects(rows)
    assert effects["term"][2].endswith("d:e")
    assert not any("b" in term or "c" in term for term in effects.query("order > 1")["term"])


@pytest.mark.parametrize("n_nulls", [0, 400])
@pytest.mark.parametrize(
    "model",
    [{"kind": "logistic"}, {"kind": "ffnn", "steps": 2000}, {"kind": "xnn", "ridges": 4, "steps": 2000}, QUICK],
    ids=lambda model: model["kind"],
)
def test_a_null_does_not_inherit_a_special_values_effect(model, n_nulls):
    rng, n = np.random.default_rng(0), 12_000
    rows = pd.DataFrame({"x": np.where(rng.random(n) < 0.1, -9, rng.random(n)), "z": rng.normal(size=n)})
    rows.loc[rows.index < n_nulls, "x"] = np.nan
    rows["bad"] = rng.logistic(size=n) < -1 + 3 * (rows["x"] == -9) - rows["x"].isna() + rows["z"]
    fitted = sa.train(rows, {"data": {"target": "bad", "special_values": {"x": -9}}, "model": model})
    margins = fitted.score(pd.DataFrame({"x": [0.5, -9, np.nan], "z": 0}))["margin"]
    assert list(margins) == pytest.approx([-1, 2, -2 if n_nulls else -1], abs=0.4)


def test_a_category_of_noise_stays_out_of_an_interaction():
    rows = planted("a + b * c").assign(e=np.random.default_rng(1).integers(0, 50, 12_000).astype(str))
    settings = regression(QUICK) | {"data": {"target": "y", "task": "regression", "categorical": "e"}}
    assert list(sa.train(rows, settings).effects(rows).query("importance > 0.01")["term"]) == ["a", "b:c"]


def test_pure_noise_gives_a_flat_model():
    rows = planted("0 * a", 4000)
    assert sa.train(rows, regression(QUICK)).score(rows)["margin"].std() < 0.05


def test_a_constant_target_gives_a_constant_model_and_a_warning(caplog):
    rows = planted("a", 1000).assign(y=5.0)
    assert set(sa.train(rows, regression(QUICK)).score(rows)["score"]) == {5}
    assert "No learner lowered" in caplog.text


def test_a_feature_that_only_ridges_read_has_a_whole_curve():
    model = sa.train(planted("(a + c) ** 2"), regression({"kind": "xnn", "ridges": 4, "steps": 3000}))
    curve = model.effect_curve("a").dropna()
    assert len(curve) == 20
    assert np.std(curve["effect"] - 10 * curve["a"] ** 2) < 0.7


def test_weights_shape_the_fit():
    rows = pd.DataFrame({"id": range(8000), "x": [0, 0, 1, 1] * 2000, "bad": [0, 1] * 4000, "w": [9, 1, 1, 3] * 2000})
    model = sa.train(
        rows, {"data": {"target": "bad", "id": "id", "weight": "w"}, "model": {"kind": "gamnet", "steps": 1000}}
    )
    assert model.score(rows)["score"][[0, 2]].tolist() == pytest.approx([0.1, 0.75], abs=0.03)


def test_loans_need_no_preparation(axnn, loans):
    assert axnn.metrics["test"]["auc"] > sa.train(loans, config()).metrics["test"]["auc"] - 0.005
    loan = loans.query("fico > 0").head(1)
    margins = axnn.score(pd.concat([loan.assign(since_delq=value) for value in (-7, 30, -8)]))["margin"]
    assert np.diff(margins) == pytest.approx([0.5, 1.5], abs=0.35)
    scores = axnn.score(loans)
    assert scores[scores["adverse"].fillna(False)]["reason_1_code"].notna().all()


def test_effect_values_sum_to_the_margin_on_pandas_and_spark(spark, axnn, loans):
    values = axnn.effect_values(loans)
    np.testing.assert_allclose(
        values.filter(regex="^effect_|intercept").sum(axis=1, skipna=False), axnn.score(loans)["margin"], atol=1e-9
    )
    on_spark = to_spark(spark, loans).repartition(3)
    pd.testing.assert_frame_equal(by_id(axnn.effect_values(on_spark)), by_id(values))
    pd.testing.assert_frame_equal(axnn.effects(on_spark), axnn.effects(loans))


def test_a_saved_network_scores_the_same_on_spark_and_with_no_keras(spark, axnn, loans, tmp_path):
    axnn.save(tmp_path / "model")
    loans.to_parquet(tmp_path / "loans.parquet")
    expected = axnn.score(loans, contributions=True)
    assert_same_scores(
        sa.load(tmp_path / "model").score(to_spark(spark, loans).repartition(3), contributions=True), expected
    )
    code = (
        "import sys; sys.modules.update(keras=None, tensorflow=None); import pandas, sparkml_axnn as sa;"
        "sa.load('model').score(pandas.read_parquet('loans.parquet'), contributions=True).to_parquet('scores.parquet')"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert_same_scores(pd.read_parquet(tmp_path / "scores.parquet"), expected)


@pytest.mark.parametrize(
    ("optimizer", "activation"), [("adam", "tanh"), ("rmsprop", "relu"), ("adadelta", "sigmoid"), ("sgd", "relu")]
)
def test_an_ffnn_learns_with_each_optimizer(optimizer, activation):
    settings = {"kind": "ffnn", "hidden_layers": [16], "optimizer": optimizer, "activation": activation}
    assert sa.train(planted("a + b**2 + a * c"), regression(settings)).metrics["test"]["mse"] < 1.6


def test_an_identity_ffnn_is_least_squares():
    rows = planted("a + b**2")
    model = sa.train(rows, regression({"kind": "ffnn", "hidden_layers": 3, "activation": "identity", "steps": 2000}))
    assert model.metrics["test"]["mse"] == pytest.approx(1 + 400 / 45, rel=0.1)


def test_sampled_reasons_carry_standard_errors_and_are_the_same_everywhere(cli, spark, loans, tmp_path):
    rng = np.random.default_rng(0)
    rows = loans.head(3000).assign(**{f"noise_{index}": rng.normal(size=3000) for index in range(4)})
    settings = config(reasons={"codes": None, "reference": "population"}) | {"model": {"kind": "ffnn", "steps": 500}}
    rows.to_parquet(tmp_path / "loans.parquet")
    data, folder = ("--data", tmp_path / "loans.parquet"), tmp_path / "model"
    assert cli("train", write_config(tmp_path, settings), *data, "--out", folder).status == 0
    options = ("--where", "loan_id < '00060'", "--with-inputs", "--contributions")
    assert cli("score", folder, *data, *options, "--out", tmp_path / "scores").status == 0
    assert cli("verify", folder, "--scores", tmp_path / "scores").status == 0
    model = sa.load(folder)
    scores = model.score(rows[:60], contributions=True)
    assert_same_scores(pd.read_parquet(tmp_path / "scores")[scores.columns], scores)
    brief = model.score(rows[:60][::-1])
    assert_same_scores(brief, scores[brief.columns])
    loan = scores[scores["adverse"].fillna(False)].iloc[0]
    assert 0 < loan["reason_1_standard_error"] == loan[f"standard_error_{loan['reason_1_code']}"] < 0.01
    assert loan.filter(regex="^contribution_|base_value").sum() == pytest.approx(loan["margin"], abs=1e-9)


@pytest.mark.parametrize("model", [QUICK, {"kind": "ffnn", "steps": 3000}], ids=["axnn", "ffnn"])
def test_rare_events_heavy_tails_and_useless_columns_need_no_preparation(model):
    rng, n = np.random.default_rng(0), 100_000
    rows = pd.DataFrame({"id": range(n), "debt": rng.lognormal(8, 3, n), "noise": rng.standard_cauchy(n)})
    truth = -8 + 0.5 * (np.log(rows["debt"]) - 8)
    rows = rows.assign(empty=np.nan, constant=7, bad=rng.logistic(size=n) < truth)
    fitted = sa.train(rows, {"data": {"target": "bad", "id": "id"}, "model": model})
    scores = fitted.score(rows[:2000], contributions=True)
    assert scores["margin"].corr(truth) > 0.85
    assert fitted.metrics["train"]["mean_score"] == pytest.approx(fitted.metrics["train"]["bad_rate"], rel=0.15)
    assert not scores[["contribution_empty", "contribution_constant"]].any(axis=None)


def test_curves_and_surfaces_show_the_planted_shapes():
    rows = planted("b**2 + a * c")
    model = sa.train(rows, regression(QUICK))
    curve, surface = model.effect_curve("b", grid=9).dropna(), model.effect_curve("a:c", grid=5).dropna()
    assert (len(curve), len(surface)) == (9, 25)
    assert np.ptp(curve["effect"] - 10 * curve["b"] ** 2) < 0.6
    assert np.std(surface["effect"] - 10 * surface["a"] * surface["c"]) < 0.5
    with pytest.raises(sa.InputError, match="Did you mean 'a:c'"):
        model.effect_curve("a:cc")
    with pytest.raises(sa.InputError, match="Lower `grid`"):
        model.effect_curve("a:c", grid=10_000)


@pytest.mark.parametrize("kind", ["axnn", "logistic"])
def test_a_curve_gives_a_loans_own_effect_for_levels_special_values_and_missing(axnn, loans, kind):
    model = axnn if kind == "axnn" else sa.train(loans, config() | {"model": {"kind": kind}})
    loan = loans.query("fico > 0").head(1)
    for name in ("home", "since_delq", "income"):
        curve = model.effect_curve(name)
        values = curve[name].fillna(curve[f"special_{name}"].astype(float)) if name == "since_delq" else curve[name]
        own = model.effect_values(pd.concat([loan] * len(curve)).assign(**{name: values.to_numpy()}))
        np.testing.assert_allclose(curve["effect"], own[f"effect_{name}"], atol=1e-9)
    assert set(model.effect_curve("since_delq")["special_since_delq"].dropna()) == {"-7", "-8"}


def test_the_networks_train_on_jax_too():
    code = (
        "import keras, sparkml_axnn as sa; from tests.test_networks import *; assert keras.backend.backend() == 'jax';"
        "models = QUICK | {'interaction_rounds': 1}, {'kind': 'ffnn', 'steps': 2000};"
        "assert all(sa.train(planted('a * c'), regression(m)).metrics['test']['mse'] < 1.3 for m in models)"
    )
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"KERAS_BACKEND": "jax"}, check=True)


@pytest.mark.parametrize(
    ("model", "sections", "message"),
    [
        ({"kind": "axnn", "monotone": {"fico": "decreasing"}}, {}, "axnn cannot hold `monotone`"),
        ({"kind": "gamnet", "max_features": 2}, {}, "unknown key 'max_features'"),
        ({"kind": "ffnn", "monotone": {"fico": "decreasing"}}, {}, "ffnn cannot hold `monotone`"),
        ({"kind": "ffnn"}, {"reasons": {"reference_rows": 5000}}, "at most 2,000"),
        ({"kind": "xnn"}, {"split": {"validation": 0}}, "validation loss"),
        ({"kind": "xnn"}, {"reasons": {"reference": "tree_path"}}, "trees only"),
    ],
)
def test_settings_that_cannot_be_honoured_are_refused(book, model, sections, message):
    with pytest.raises(sa.InputError, match=message):
        sa.train(book, config(**sections) | {"model": model})


def test_a_fit_that_diverges_says_so():
    settings = {"kind": "ffnn", "optimizer": "sgd", "activation": "identity", "learning_rate": 10, "l2": 1e6}
    with pytest.raises(sa.InputError, match=r"Lower model\.learning_rate"):
        sa.train(planted("a"), regression(settings))


def test_a_gpu_that_is_not_there_is_refused():
    from sparkml_axnn.networks.backend import on_device

    with pytest.raises(sa.InputError, match="cannot use GPU 99"):
        on_device("cuda", 99, 1)


def test_trees_have_no_effects(model, book):
    with pytest.raises(sa.InputError, match="sums of effects"):
        model.effects(book)
