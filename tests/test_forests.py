import re
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import sparkml_axnn as sa
from benchmarks.books import books
from benchmarks.forest_auc import forest_aucs
from sparkml_axnn.features.bins import bins_of
from sparkml_axnn.training import forests
from tests.books import assert_same_scores, config, to_spark, write_config
from tests.oracles import against_reference, assert_close

ALL_ROWS = {"validation": 0, "test": 0}


def grown(rows, data=None, **model):
    return sa.train(rows, {"data": {"target": "y"} | (data or {}), "split": ALL_ROWS, "model": model})


def on_book(kind, **model):
    return config() | {"model": {"kind": kind} | model}


def coarse_rows(seed, n=2000):
    """Few values, so that each has its own bin, and uneven weights, so that no two splits tie."""
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 40, (n, 4)).astype(float)
    signal = np.sin(x[:, 0] / 5) + x[:, 1] * x[:, 2] / 800
    x[rng.random(n) < 0.2 * (signal > 1) + 0.05, 3] = np.nan
    rows = pd.DataFrame(x, columns=list("abcd"))
    return rows.assign(w=rng.uniform(0.1, 5, n), y=signal + rng.normal(size=n))


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.parametrize(
    ("seed", "limits"),
    list(
        enumerate(
            [
                {"max_depth": 5, "min_samples_leaf": 15},
                {"max_leaf_nodes": 23, "min_samples_leaf": 10},
                {"max_leaf_nodes": 9, "max_depth": 4, "min_samples_leaf": 1},
                {"max_depth": 30, "min_samples_leaf": 25, "min_samples_split": 120},
            ]
        )
    ),
)
def test_cart_is_scikit_learns_tree(task, seed, limits):
    rows = coarse_rows(seed)
    rows["y"] = (rows["y"] > 1).astype(int) if task == "binary" else 1e6 + rows["y"]
    ours, x = grown(rows, {"task": task, "weight": "w"}, kind="cart", **limits).score(rows), rows[list("abcd")]
    if task == "binary":
        expected = DecisionTreeClassifier(**limits).fit(x, rows["y"], rows["w"]).predict_proba(x)[:, 1]
    else:  # Its sums of squares would lose the signal beside so large a mean.
        expected = 1e6 + DecisionTreeRegressor(**limits).fit(x, rows["y"] - 1e6, rows["w"]).predict(x)
    np.testing.assert_allclose(ours["score"], expected, rtol=0, atol=1e-8)
    assert ours["margin"].equals(ours["score"])


@pytest.mark.parametrize("seed", range(4))
def test_a_category_splits_into_the_best_of_all_subsets(seed):
    rng, levels = np.random.default_rng(seed), [*"abcdef", None]
    codes = rng.integers(0, 7, 500)
    rows = pd.DataFrame(
        {"x": np.array(levels)[codes], "w": rng.random(500), "y": rng.random(500) < rng.random(7)[codes]}
    )

    def error(sides):
        means = rows.groupby(sides).apply(lambda side: np.average(side["y"], weights=side["w"]))
        return np.average((rows["y"] - means[sides].to_numpy()) ** 2, weights=rows["w"])

    best = min(error(np.isin(codes, chosen) * 1) for size in (1, 2, 3) for chosen in combinations(range(7), size))
    model = grown(rows, {"weight": "w"}, kind="cart", max_depth=1, min_samples_leaf=1)
    assert model.metrics["train"]["brier"] == pytest.approx(best)


def test_each_tree_has_its_own_bootstrap_and_each_split_its_own_features():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(1000, 9))).add_prefix("x")
    rows["y"] = (rows["x0"] + rng.normal(size=1000) / 2 > 0).astype(int)
    nodes = grown(rows, kind="random_forest", n_estimators=600, max_depth=2).bundle.predictor.nodes
    takes_best = nodes.column[nodes.depth == 0] == 0
    assert takes_best.mean() == pytest.approx(3 / 9, abs=0.06)
    assert np.mean(nodes.column[np.flatnonzero(nodes.depth == 0)[~takes_best] + 1] == 0) == pytest.approx(
        1 / 3, abs=0.08
    )
    bagged = grown(rows, kind="random_forest", n_estimators=50, max_depth=1, max_features="all").bundle.predictor.nodes
    assert set(bagged.column[bagged.depth == 0]) == {0}

    for share in (1, 0.25):  # A bootstrap's mean varies as the mean of a sample of its size does.
        settings = {"n_estimators": 1000, "min_samples_leaf": 1000, "max_samples": share}
        means = 1000 * grown(rows, kind="random_forest", **settings).bundle.predictor.nodes.value
        assert means.mean() == pytest.approx(rows["y"].mean(), abs=0.004)
        assert means.std() == pytest.approx(rows["y"].std() / (1000 * share) ** 0.5, rel=0.08)


def test_a_node_draws_again_where_its_features_are_constant():
    rows = pd.DataFrame({f"flat{number}": 1.0 for number in range(8)} | {"x": np.arange(200) % 2})
    model = grown(rows.assign(y=rows["x"]), kind="random_forest", n_estimators=20, max_features=1)
    np.testing.assert_allclose(model.score(rows)["score"], rows["x"], atol=1e-12)


@pytest.mark.parametrize("name", ["demo", "taiwan"])
def test_auc_is_within_0_003_of_scikit_learns_forest(name, request):
    if name == "taiwan":
        request.getfixturevalue("public_data")
    aucs = forest_aucs(*books(60_000)[name], seed=0, n_estimators=100)
    assert aucs["ours"] > 0.75
    assert aucs["ours"] > aucs["scikit-learn"] - 0.003


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_any_number_of_workers_grow_the_same_forest_whether_they_copy_rows_or_add_histograms(
    spark, book, task, monkeypatch
):
    rows = book.assign(weight=book["weight"] / 3, bad=book["bad"] * (1 if task == "binary" else np.pi))
    settings = on_book("random_forest", n_estimators=5, min_samples_leaf=3)
    settings["data"]["task"] = task
    alone, together = sa.train(rows, settings), settings | {"compute": {"workers": 2}}
    assert sa.train(to_spark(spark, rows).repartition(3), together).model_id == alone.model_id
    monkeypatch.setattr(forests, "COPIED_BYTES", 0)
    assert sa.train(to_spark(spark, rows).repartition(17), together).model_id == alone.model_id
    assert sa.train(rows, settings | {"seed": 1}).predictor_id != alone.predictor_id


@pytest.mark.parametrize("kind", ["cart", "random_forest"])
def test_four_rows_train_on_two_workers(spark, kind):
    rows = pd.DataFrame({"x": 1.0, "kind": "a", "y": [0, 1, 0, 1]})  # One key, so one worker gets no rows.
    settings = {"data": {"target": "y"}, "split": ALL_ROWS, "model": {"kind": kind}, "compute": {"workers": 2}}
    assert sa.train(to_spark(spark, rows), settings).score(rows)["score"].between(0.4, 0.6).all()


def test_a_forest_explains_its_probability_and_reloads_whole(book, tmp_path):
    settings = on_book("random_forest", n_estimators=20, min_samples_leaf=3)
    model = sa.train(book, settings | {"split": ALL_ROWS, "reasons": {"reference_rows": 20}})
    model.save(tmp_path / "m")
    rows = book.query("fico > 0")
    scores = sa.load(tmp_path / "m").score(rows, contributions=True)
    assert_same_scores(scores, model.score(rows, contributions=True))
    bundle, weights = model.bundle, rows["weight"]
    loans = bundle.encoder.encode(pa.RecordBatch.from_pandas(rows.head(20))).matrix
    expected, _ = against_reference(bundle.predictor.predict, loans, *bundle.reference, bundle.encoder.feature_of)
    assert_close(scores.head(20)[[f"contribution_{name}" for name in model.features]], expected, np.ones(20), 1e-6)
    assert_close(scores.filter(regex="^contribution_|base_value").sum(axis=1), scores["score"], scores["score"], 1e-6)
    assert model.metrics["train"]["auc"] == pytest.approx(
        roc_auc_score(rows["bad"], scores["score"], sample_weight=weights)
    )
    assert model.metrics["train"]["log_loss"] == pytest.approx(
        log_loss(rows["bad"], scores["score"], sample_weight=weights)
    )
    assert scores["adverse"].equals((scores["score"] > 0.3).astype("boolean"))
    assert scores.loc[scores["adverse"], "reason_1_code"].notna().all()


def test_special_values_and_null_get_their_own_rates():
    x = np.resize([-7, -9, np.nan, 3, 4], 5000)
    rates = np.resize([0.1, 0.9, 0.5, 0.3, 0.3], 5000)
    rows = pd.DataFrame({"x": x, "y": np.random.default_rng(0).random(5000) < rates})
    model = grown(rows, {"special_values": {"x": [-7, -9]}}, kind="random_forest", n_estimators=30)
    np.testing.assert_allclose(model.score(rows)["score"], rates, atol=0.04)


@pytest.mark.parametrize("kind", ["cart", "random_forest"])
def test_monotone_constraints_hold_for_every_loan(kind):
    rows, settings = coarse_rows(1), {"kind": kind, "max_depth": 8, "min_samples_leaf": 2}
    constrained = grown(rows, {"task": "regression"}, monotone={"a": "decreasing", "d": "increasing"}, **settings)
    free = grown(rows, {"task": "regression"}, **settings)
    for name, sign in (("a", -1), ("d", 1)):
        grid = rows.head(100).drop(columns=name).merge(pd.DataFrame({name: np.arange(40)}), how="cross")
        steps = [
            sign * np.diff(model.score(grid)["score"].to_numpy().reshape(100, 40)) for model in (constrained, free)
        ]
        assert steps[0].min() > -1e-12
        assert steps[0].max() > 0.01
        assert steps[1].min() < -0.01


def meets(condition, rows):
    """Read one line of a rule as a person would."""
    name = next(word for word in re.findall(r"\w+", condition) if word in rows)
    values, (span, _, listed) = rows[name], condition.strip("()").partition(" is ")
    result = pd.Series(False, rows.index)
    if span != name:
        in_range = values.notna() if "has an ordinary value" in span else rows.eval(span.removesuffix(", or"))
        result |= in_range & ~values.isin([-7, -8])
    for word in filter(None, re.split(", | or ", listed)):
        text = word.removeprefix("special ").strip("'")
        result |= values.isna() if word == "missing" else values.astype(str) == text
    return result


def test_a_cart_models_rules_score_every_loan_by_hand(cli, book, tmp_path):
    book.to_parquet(tmp_path / "loans.parquet")
    settings = write_config(tmp_path, on_book("cart", max_depth=7, min_samples_leaf=8))
    result = cli("train", settings, "--data", tmp_path / "loans.parquet", "--out", tmp_path / "m")
    model, rows = sa.load(tmp_path / "m"), book.query("fico > 0")
    assert model.rules() in result.out
    assert model.rules() == (tmp_path / "m" / "rules.txt").read_text()
    assert all(word in model.rules() for word in ("special -8", "missing", "'RENT'", " <= fico < "))
    matches, by_hand = 0, 0
    for rule in model.rules().strip().split("\n\n"):
        head, *lines = rule.split("\n")
        applies = np.all([meets(line[6:], rows) for line in lines], axis=0)
        matches, by_hand = matches + applies, by_hand + applies * float(re.search(r"score (\S+),", head)[1])
    assert np.all(matches == 1)
    np.testing.assert_allclose(by_hand, model.score(rows)["score"], atol=1e-6)


def test_a_category_of_600_levels_is_learnt():
    codes = np.arange(12_000) % 600
    rows = pd.DataFrame({"x": [f"dealer {code}" for code in codes], "y": codes % 7 == 0})
    np.testing.assert_array_equal(grown(rows, {"features": "x"}, kind="cart").score(rows)["score"], rows["y"])


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"model": {"kind": "random_forest", "max_features": 8}}, "only 7 features"),
        ({"model": {"kind": "random_forest", "max_features": 1.5}}, "max_features"),
        ({"model": {"kind": "random_forest", "max_samples": 1e-6}}, "less than one"),
        ({"model": {"kind": "cart", "n_estimators": 5}}, "unknown key 'n_estimators'"),
        ({"model": {"kind": "cart"}, "compute": {"device": "cuda"}}, "fitted on the CPU"),
        (
            {"model": {"kind": "random_forest", "n_estimators": 100_000, "min_samples_leaf": 1}},
            "the limit is 10,000,000",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused(book, sections, message):
    with pytest.raises(sa.InputError, match=message):
        sa.train(book, config() | sections)


@pytest.mark.parametrize(("written", "count"), [(1, 1), (5, 5), (1.0, 7), (0.5, 3), ("log2", 2)])
def test_max_features_in_a_file_is_a_count_or_a_fraction(book, tmp_path, written, count):
    model = sa.train(book, write_config(tmp_path, on_book("random_forest", n_estimators=1, max_features=written)))
    assert model.manifest["training"]["settings"]["max_features"] == count


def test_votes_that_equal_the_cutoff_are_not_beyond_it(book):
    settings = on_book("random_forest", n_estimators=100, min_samples_leaf=1, max_depth=0)
    scores = sa.train(book, settings).score(book.query("fico > 0"))
    on_cutoff = scores[np.isclose(scores["score"], 0.3, rtol=0, atol=1e-9)]
    assert len(on_cutoff) > 3
    assert not on_cutoff["adverse"].any()


@pytest.mark.parametrize("kind", ["cart", "random_forest"])
def test_a_large_mean_changes_no_reason(kind):
    rows = coarse_rows(0, 500).assign(y=lambda rows: (64 * rows["y"]).round() / 64)
    near, far = (grown(rows.assign(y=rows["y"] + mean), {"task": "regression"}, kind=kind) for mean in (0, 2**30))
    pd.testing.assert_frame_equal(*(model.score(rows).filter(like="reason_") for model in (near, far)), atol=1e-6)
    if kind == "cart":
        assert len(set(re.findall(r"score (\S+),", far.rules()))) == far.manifest["training"]["leaves"]


def test_only_cart_has_rules(model):
    with pytest.raises(sa.InputError, match="trained as `cart`"):
        model.rules()


@pytest.mark.parametrize("n_edges", [0, 1, 2, 7, 8, 255])
def test_bins_equal_searchsorted(n_edges):
    edges, values = np.arange(n_edges, dtype=np.float32), np.arange(-2, 260, 0.5, dtype=np.float32)
    expected = [*np.searchsorted(edges, values, side="right"), n_edges + 1]
    assert bins_of(np.append(values, np.float32("nan")), edges).tolist() == expected


def _with_levels(n_levels, effect, n=6000):
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=n), rng.integers(n_levels, size=n)
    bad = rng.logistic(size=n) < x + effect * (level % 2) - 1.5
    return pd.DataFrame({"x": x, "dealer": [f"d{own}" for own in level], "bad": bad})


def test_rare_levels_do_not_crowd_out_a_real_feature():
    rows, model = _with_levels(1000, 0), {"kind": "random_forest", "n_estimators": 20, "max_features": "all"}
    alone, beside = (
        sa.train(rows, {"data": {"target": "bad", "features": names}, "model": model}).metrics["test"]["auc"]
        for names in (["x"], ["x", "dealer"])
    )
    assert beside > alone - 0.02


def test_levels_smaller_than_a_leaf_can_still_part():
    model = sa.train(
        _with_levels(50, 4), {"data": {"target": "bad"}, "model": {"kind": "cart", "min_samples_leaf": 300}}
    )
    assert model.metrics["test"]["auc"] > 0.88
