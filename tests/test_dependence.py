"""Partial dependence, H, ICE and accumulated effects."""

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy.stats import contingency, spearmanr
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.inspection import partial_dependence

import sparkml_axnn as sa
from tests.books import to_spark
from tests.models import KINDS, formula_model, model_of, scorable

SLOW = {"method": "brute"}


def assert_same(first, second, tolerance=1e-6):
    keys = [name for name in first if name.startswith(("feature", "label", "loan"))]
    first, second = (table.drop(columns="method").sort_values(keys, ignore_index=True) for table in (first, second))
    pd.testing.assert_frame_equal(first, second, check_exact=False, rtol=0, atol=tolerance)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weights", ["few", "many"])
def test_each_shortcut_equals_brute_force(kind, weights, book):
    model, rows = model_of(kind), book.head(300)
    rows = rows.assign(weight=np.linspace(0.1, 3, 300)) if weights == "many" else rows
    some = model.features[:1] + model.features[-2:]
    calls = [
        (sa.partial_dependence, {}),
        (sa.partial_dependence, {"features": some, "scale": "score", "grid": 4}),
        (sa.partial_dependence, {"features": some, "grid": 100}),
        (sa.partial_dependence_2d, {"grid": 3}),
        (sa.partial_dependence_2d, {"pairs": [some[::-2]], "scale": "log_odds", "grid": 3}),
        (sa.ice, {"curves": 7, "grid": 4}),
        (sa.atdev, {"grid": 6}),
    ]
    for function, options in calls:
        fast, slow = function(model, rows, **options), function(model, rows, **options, **SLOW)
        assert fast["method"][0] != slow["method"][0] == "brute force"
        assert_same(fast, slow, 1e-5)
    fast, slow = (sa.h_statistics(model, rows, features=some, grid=4, **options) for options in ({}, SLOW))
    assert_same(fast.drop(columns="h"), slow.drop(columns="h"))


def as_given(line, side=""):
    label, value = line[f"label{side}"], line[f"value{side}"]
    return (
        None if label == "missing" else float(label.removeprefix("special")) if label.startswith("special") else value
    )


@pytest.mark.parametrize("kind", KINDS)
def test_each_point_is_the_weighted_mean_of_scores_with_that_value_written_in(kind, book):
    model, rows = model_of(kind), scorable(book).head(200)
    rows = rows.assign(weight=rows["weight"] if model.config.data.weight else 1)
    table = sa.partial_dependence(model, rows, features=["since_delq", "home", "income"], grid=3, scale="score")
    assert {"special -7", "special -8", "missing", "RENT"} <= set(table["label"])
    assert table.query("feature == 'since_delq'")["value"].dropna().min() >= 0
    np.testing.assert_allclose(table.groupby("feature")["share"].sum(), 1)
    pairs = sa.partial_dependence_2d(model, rows, pairs=[("since_delq", "home")], grid=2, scale="score")
    for line in table.to_dict("records") + pairs.to_dict("records"):
        sides = [""] if "feature" in line else ["_1", "_2"]
        changed = rows.assign(**{line[f"feature{side}"]: as_given(line, side) for side in sides})
        expected = np.average(model.score(changed)["score"], weights=rows["weight"])
        assert line["partial_dependence"] == pytest.approx(expected, abs=1e-6)
    assert set(table[["scale", "rows"]].itertuples(index=False)) == {("probability", 200)}


@pytest.mark.parametrize(
    "fitted", [HistGradientBoostingClassifier(max_iter=20), RandomForestRegressor(3, max_depth=14)]
)
def test_curves_and_surfaces_equal_scikit_learns_brute_method(fitted):
    rng, is_binary = np.random.default_rng(0), hasattr(fitted, "predict_proba")
    x = pd.DataFrame(rng.normal(size=(1000, 12))).add_prefix("x")
    rows = x.assign(y=(x["x0"] * x["x1"] + x["x2"] > rng.normal(size=1000)) * 1, w=rng.random(1000))
    data = {"target": "y", "weight": "w", "task": "binary" if is_binary else "regression"}
    model = sa.import_model(
        fitted.fit(x, rows["y"]), rows, {"data": data, "import": {"predicts": "bad" if is_binary else None}}
    )
    options = {
        "method": "brute",
        "sample_weight": rows["w"],
        "response_method": "decision_function" if is_binary else "auto",
    }
    for name, curve in sa.partial_dependence(model, rows, features=["x0", "x2"]).groupby("feature"):
        ends = np.quantile(x[name], [0.01, 0.99], weights=rows["w"], method="inverted_cdf")
        np.testing.assert_allclose(curve["value"].iloc[[0, -1]], ends, rtol=1e-6)
        expected = partial_dependence(fitted, x, [name], custom_values={name: curve["value"]}, **options)["average"]
        np.testing.assert_allclose(curve["partial_dependence"], expected[0], atol=1e-9)
    surface = sa.partial_dependence_2d(model, rows, pairs=[("x1", "x0")], grid=5)
    values = {"x1": surface["value_1"].unique(), "x0": surface["value_2"].unique()}
    expected = partial_dependence(fitted, x, list(values), custom_values=values, **options)["average"]
    np.testing.assert_allclose(surface["partial_dependence"], expected.ravel(), atol=1e-9)


def normals(n, correlation, seed=0):
    z = np.random.default_rng(seed).normal(size=(3, n))
    return pd.DataFrame({"a": z[0], "b": correlation * z[0] + (1 - correlation**2) ** 0.5 * z[1], "c": z[2]})


def test_h_has_its_closed_form():
    """For a + 2b + 3ab on independent signs, D is 3ab, and the joint effect has variance 1 + 4 + 9."""
    rows = pd.DataFrame(np.indices((2, 2, 2)).reshape(3, -1).T * 2.0 - 1, columns=list("abc"))
    table = sa.h_statistics(formula_model(lambda a, b, c: a + 2 * b + 3 * a * b + c), rows)
    assert list(table.iloc[0, :2]) == ["a", "b"]
    np.testing.assert_allclose(table[["h", "h_absolute"]], [[3 / 14**0.5, 3], [0, 0], [0, 0]], atol=1e-12)


def test_h_equals_friedmans_sum_over_rows_where_every_value_has_a_point():
    rng = np.random.default_rng(0)
    rows = normals(120, 0.6).round().assign(w=rng.random(120))
    model = formula_model(lambda a, b, c: np.sin(a * b + c) + a * c, weight="w")

    def centred(names):
        blends = [model.score(rows.assign(**row))["margin"] for row in rows[names].to_dict("records")]
        values = np.average(blends, axis=1, weights=rows["w"])
        return values - np.average(values, weights=rows["w"])

    joint = centred(["a", "b"])
    squares = [np.average(own**2, weights=rows["w"]) for own in (joint - centred(["a"]) - centred(["b"]), joint)]
    (line,) = sa.h_statistics(model, rows, features=["a", "b"]).itertuples()
    assert (line.h, line.h_absolute) == pytest.approx(((squares[0] / squares[1]) ** 0.5, squares[0] ** 0.5))


def test_an_additive_logit_has_no_h_unused_features_no_nan_and_a_category_interacts(book):
    for method in ("auto", "brute"):
        assert not sa.h_statistics(model_of("logistic"), book, grid=3, method=method)[["h", "h_absolute"]].any(
            axis=None
        )
    assert sa.h_statistics(model_of("logistic"), book, scale="score", grid=3)["h"].max() > 0.01
    rng = np.random.default_rng(0)
    rows = normals(8000, 0).assign(kind=rng.choice(list("xyz"), 8000), flat=1.0, empty=np.nan)
    rows["y"] = rng.logistic(size=8000) < rows["a"] + 2 * rows["b"] * (rows["kind"] == "y")
    table = sa.h_statistics(sa.train(rows, {"data": {"target": "y"}, "model": {"max_depth": 3}}), rows)
    assert list(table.iloc[0, :2]) == ["b", "kind"]
    assert np.isfinite(table[["h", "h_absolute"]]).all(axis=None)
    assert not table.query("feature_2 in ('flat', 'empty')")[["h", "h_absolute"]].any(axis=None)


def slope(table, name, column):
    curve = table[table["feature"] == name]
    return np.polyfit(curve["value"], curve[column], 1)[0]


def test_on_correlated_normals_pdp_and_ale_have_slope_1_and_atdev_1_8():
    rows, model = normals(40_000, 0.8), formula_model(lambda a, b, c: a + b)
    curves, accumulated = sa.partial_dependence(model, rows), sa.atdev(model, rows, features=["a", "c"])
    assert slope(curves, "a", "partial_dependence") == pytest.approx(1)
    assert slope(accumulated, "a", "ale") == pytest.approx(1)
    assert slope(accumulated, "a", "atdev") == pytest.approx(1.8, abs=0.03)
    assert slope(accumulated, "c", "atdev") == pytest.approx(0, abs=0.03)
    assert dict(curves[["feature", "correlated_with"]].to_numpy()) == {"a": "b", "b": "a", "c": None}


def test_a_feature_that_others_fix_together_is_flagged_though_no_pair_is_close():
    rows = normals(5000, -0.3).assign(c=lambda rows: rows["a"] + rows["b"])
    model = formula_model(lambda a, b, c: c)
    assert sa.correlations(model, rows)["correlation"].abs().max() < 0.65
    partners = sa.partial_dependence(model, rows, features="c")["correlated_with"]
    assert set(partners[0].split(", ")) == {"a", "b"}


def test_effect_curves_are_the_effects_of_loans_at_those_points():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.integers(-2, 3, 3000), "b": rng.choice(list("xyz"), 3000)})
    rows["y"] = rows["a"] * (rows["b"] == "x") + rng.normal(size=3000) / 10
    model = sa.train(rows, {"data": {"target": "y", "task": "regression"}, "model": {"kind": "xnn", "steps": 300}})
    mains, pairs = (sa.effect_curves(model, rows, order=order) for order in (1, 2))
    assert len(pairs) == 15
    loans = pd.DataFrame({"a": pairs["value_1"].astype(float), "b": pairs["value_2"]})
    expected = model.effect_values(loans)
    np.testing.assert_allclose(pairs["effect"], expected["effect_a:b"])
    np.testing.assert_allclose(mains.query("feature == 'b'")["effect"], expected["effect_b"][:3])
    assert len(sa.plots.pair_curves(pairs).axes[0].get_legend().get_texts()) == 3


def mostly_zero(share, seed=1):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(20_000) < share, 0, rng.lognormal(5, 2, 20_000))


def test_atdev_is_not_thrown_by_skewed_amounts():
    rows = normals(20_000, 0).assign(b=lambda rows: np.exp(rows["a"] + 1.5 * rows["b"]))
    assert slope(sa.atdev(formula_model(lambda a, b, c: np.log(b + 1e-9)), rows), "a", "atdev") == pytest.approx(
        1, abs=0.1
    )
    apart = sa.atdev(formula_model(lambda a, b, c: np.log1p(b)), rows.assign(b=mostly_zero(0.6)), features="a")
    assert apart["atdev"].abs().max() < 0.4


def test_a_mostly_zero_feature_keeps_its_grid_and_its_h():
    rows, model = (
        normals(20_000, 0).assign(a=mostly_zero(0.9)),
        formula_model(lambda a, b, c: (a > 0) * b + 0.2 * b * c),
    )
    curve = sa.partial_dependence(model, rows, features="a", grid=10)
    assert (len(curve) >= 9, curve["share"][0]) == (True, pytest.approx(np.mean(rows["a"] == 0)))
    assert sa.h_statistics(model, rows)["h_absolute"][0] == pytest.approx(0.3, abs=0.02)


def test_infinite_values_get_a_point_of_their_own():
    rows = normals(1000, 0).assign(a=lambda rows: rows["a"].mask(rows.index < 100, np.inf))
    curve = sa.partial_dependence(formula_model(lambda a, b, c: (a > 100) * 1.0), rows, features="a").set_index("label")
    assert curve.loc["infinite", ["partial_dependence", "share"]].tolist() == pytest.approx([1, 0.1])


def test_a_trees_atdev_sees_through_its_steps():
    rows = normals(20_000, 0.8).round(1)
    fitted = xgb.XGBRegressor(max_depth=2).fit(rows, rows["a"] + rows["b"])
    model = sa.import_model(fitted, rows.assign(y=0), {"data": {"target": "y", "task": "regression"}})
    assert slope(sa.atdev(model, rows), "a", "atdev") == pytest.approx(1.8, abs=0.1)


def test_ale_has_its_closed_form_where_pdp_misleads():
    """For ab with correlation r, ALE is r a^2 / 2, and partial dependence is flat."""
    rows, model = normals(100_000, 0.8), formula_model(lambda a, b, c: a * b)
    curve = sa.ale(model, rows, features="a", grid=40).iloc[1:-1]  # The outer intervals take the tails too.
    np.testing.assert_allclose(np.polyfit(curve["value"], curve["ale"], 2), [0.4, 0, -0.4], atol=0.02)
    assert np.ptp(sa.partial_dependence(model, rows, features="a")["partial_dependence"]) < 0.05


def test_an_additive_models_ale_is_its_centred_pdp_for_levels_and_special_values_too(book):
    curves, accumulated = (function(model_of("logistic"), book) for function in (sa.partial_dependence, sa.ale))
    means = (curves["partial_dependence"] * curves["share"]).groupby(curves["feature"]).transform("sum")
    np.testing.assert_allclose(accumulated["ale"], curves["partial_dependence"] - means, atol=1e-9)


def test_the_ice_curves_of_all_loans_average_to_the_pdp(book):
    model, rows = model_of("xgboost"), scorable(book).head(60).assign(weight=1)
    curves = sa.ice(model, rows, features=["income", "home"], curves=rows)
    assert list(curves["loan"].unique()) == list(rows["loan_id"])
    means = curves.groupby(["feature", "label"], sort=False)["ice"].mean()
    np.testing.assert_allclose(
        means, sa.partial_dependence(model, rows, features=["income", "home"])["partial_dependence"], atol=1e-6
    )


def test_correlations_equal_scipys(book):
    rows = scorable(book).assign(
        weight=1, home=lambda rows: rows["home"].fillna("OWN").mask(rows["product"] < 3, "RENT")
    )
    found = sa.correlations(model_of("xgboost"), rows).set_index(["feature_1", "feature_2"])["correlation"]
    assert found["inq_6m", "inq_12m"] == pytest.approx(spearmanr(rows["inq_6m"], rows["inq_12m"])[0], abs=1e-5)
    assert found["home", "product"] == pytest.approx(
        contingency.association(pd.crosstab(rows["home"], rows["product"])), abs=1e-5
    )
    ranks = rows["inq_6m"].rank()
    assert found["inq_6m", "home"] == pytest.approx(
        ranks.groupby(rows["home"]).transform("mean").std() / ranks.std(), abs=1e-5
    )


def test_results_do_not_depend_on_partitioning_or_order(spark, book):
    model, frames = (
        model_of("xgboost"),
        [to_spark(spark, book).repartition(17), to_spark(spark, book.sort_values("fico"))],
    )
    calls = [
        (sa.partial_dependence, {}),
        (sa.h_statistics, {}),
        (sa.atdev, {}),
        (sa.ice, {"curves": 5}),
        (sa.ale, {"sample": 500}),
    ]
    for index, (function, options) in enumerate(calls):
        assert_same(function(model, frames[index % 2], **options), function(model, book, **options), 1e-9)


def test_a_weight_counts_as_so_many_copies(book):
    rows = book.head(500).assign(weight=np.resize([1, 2, 5, 0, 3, 4], 500))
    copies = rows.loc[rows.index.repeat(rows["weight"])].assign(weight=1)
    for function in (sa.partial_dependence, sa.h_statistics, sa.atdev):
        assert_same(*(function(model_of("xgboost"), own).drop(columns="rows") for own in (rows, copies)))


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (sa.partial_dependence, {"features": ["fyco"]}, "Did you mean 'fico'"),
        (sa.partial_dependence, {"features": []}, "is empty"),
        (sa.partial_dependence, {"grid": 1}, "grid must be a whole number from 2"),
        (sa.partial_dependence, {"scale": "odds"}, "scale must be one of"),
        (sa.partial_dependence, {"sample": 0.1}, "sample must be a whole number"),
        (sa.partial_dependence_2d, {"pairs": [("fico", "fico")]}, "pairs of different features"),
        (sa.partial_dependence_2d, {"pairs": ["fico", "income"]}, "pairs of different features"),
        (sa.h_statistics, {"features": "fico"}, "at least two"),
        (sa.ice, {"curves": 0}, "curves must be"),
    ],
)
def test_bad_arguments_are_named(book, function, options, message):
    with pytest.raises(sa.InputError, match=message):
        function(model_of("xgboost"), book, **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns="income"), "no column 'income'"),
        (lambda rows: rows.drop(columns="weight"), "weighs rows by 'weight'"),
        (lambda rows: rows.head(0), "no rows that can be scored"),
        (lambda rows: rows.assign(fico=-9), "no rows that can be scored"),
    ],
)
def test_bad_data_is_named(book, change, message):
    with pytest.raises(sa.InputError, match=message):
        sa.partial_dependence(model_of("xgboost"), change(book))
