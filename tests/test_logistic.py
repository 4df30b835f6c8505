import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

import sparkml_axnn as sa
from sparkml_axnn.quadratic import minimise
from sparkml_axnn.ridges.main_effects import Curve, MainEffects
from tests.books import CODES, assert_same_scores, config, make_book, to_spark, write_config
from tests.oracles import against_reference, assert_close


def logistic(settings=None, **sections):
    return config(**sections) | {"model": {"kind": "logistic"} | (settings or {})}


def design_by_hand(rows, terms):
    """Standardised values or steps between them, and dummies, each centred where it is present."""
    columns = []
    for name in ("inq_6m", "inq_12m", "home"):
        present = rows[name].notna()
        if name == "home":
            coded = pd.get_dummies(rows[name]).to_numpy(float)
        elif terms == "binned":
            coded = (rows[[name]].to_numpy() >= np.unique(rows[name].dropna())[1:]).astype(float)
        else:
            coded = rows[[name]].to_numpy(float)
        coded = coded - np.average(coded[present], axis=0, weights=rows["weight"][present])
        if terms == "linear" and name != "home":
            coded /= np.average(coded[present] ** 2, axis=0, weights=rows["weight"][present]) ** 0.5
        columns += [np.where(present.to_numpy()[:, None], coded, 0), ~present]
    return np.column_stack(columns)


@pytest.mark.parametrize("terms", ["linear", "binned"])
@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_the_fit_equals_scikit_learns(book, terms, penalty):
    rows = book.assign(inq_6m=book["inq_6m"].mask(book["income"].isna()))
    settings = {"terms": terms, "penalty": penalty, "C": 0.1} | ({"clip": 0} if terms == "linear" else {"max_bins": 20})
    data = {"features": ["inq_6m", "inq_12m", "home"], "categorical": None, "special_values": None}
    model = sa.train(
        rows, logistic(settings, data=data, split={"validation": 0, "test": 0}, decision=None, reasons=None)
    )
    design = design_by_hand(rows, terms)
    peer = LogisticRegression(
        C=0.1, l1_ratio=float(penalty == "lasso"), solver="saga", tol=1e-10, max_iter=5000, random_state=0
    )
    peer.fit(design, rows["bad"], sample_weight=rows["weight"] / rows["weight"].mean())
    np.testing.assert_allclose(model.score(rows)["margin"], peer.decision_function(design), atol=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_the_constrained_step_is_as_low_as_scipys(seed):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(40, 25)).cumsum(axis=1)
    hessian, target = design.T @ design, design.T @ rng.normal(size=40)
    lasso, signs = rng.choice([0, 3.0], 25), rng.integers(-1, 2, 25)

    def objective(x):
        return x @ hessian @ x / 2 - target @ x + lasso @ np.abs(x)

    bounds = [(0, 0 if sign == forbidden else None) for forbidden in (-1, 1) for sign in signs]
    peer = minimize(
        lambda z: objective(z[:25] - z[25:]) + 2 * lasso @ np.minimum(z[:25], z[25:]), np.zeros(50), bounds=bounds
    )
    x = minimise(hessian, target, lasso, signs, np.zeros(25))
    assert np.all(signs * x >= 0)
    assert objective(x) <= peer.fun + 1e-9


@pytest.mark.parametrize("n_edges", [0, 1, 31, 32, 500])
def test_values_on_and_beside_an_edge_find_their_piece(n_edges):
    edges = np.sort(np.random.default_rng(0).normal(size=n_edges)).astype(np.float32)
    curve = Curve(edges, np.arange(n_edges + 1.0), np.zeros(n_edges + 1), -1)
    values = np.r_[edges, np.nextafter(edges, np.float32(-9)), -9, 9].astype(np.float32)
    matrix = np.column_stack([np.full(len(values), np.nan, np.float32), values])
    np.testing.assert_array_equal(
        MainEffects.of(1, [curve, curve]).predict(matrix), np.searchsorted(edges, values, side="right")
    )


@pytest.mark.parametrize("terms", ["linear", "binned"])
@pytest.mark.parametrize("reference", ["cutoff", "population"])
def test_contributions_equal_enumeration(book, terms, reference):
    model, rows = (
        sa.train(book, logistic({"terms": terms}, reasons={"reference": reference})),
        book.query("fico > 0").head(20),
    )
    bundle, features = model.bundle, [name.split("=")[0] for name in model.bundle.encoder.column_names]
    players = [
        next(index for index, code in enumerate(CODES.values()) if name in code["features"]) for name in features
    ]
    matrix = bundle.encoder.encode(pa.RecordBatch.from_pandas(rows)).matrix
    expected, base = against_reference(bundle.predictor.predict, matrix, *bundle.reference, players)
    scores = model.score(rows, contributions=True)
    assert_close(scores.filter(regex="^contribution_"), expected, scores["margin"], 1e-12)
    assert_close(scores["base_value"], base, base, 1e-12)
    assert scores.query("adverse")["reason_1_code"].notna().all()


def test_the_saved_scorecard_scores_a_loan_by_hand(book, tmp_path):
    rows = book.replace({"home": {"OWN": "=OWN()"}})
    model = sa.train(rows, logistic())
    model.save(tmp_path / "m")
    table = pd.read_csv(tmp_path / "m" / "scorecard.csv", dtype={"value": str}).fillna(
        {"lower": -np.inf, "upper": np.inf}
    )
    assert "'=OWN()" in set(table["value"])
    np.testing.assert_allclose(table["log_odds"], sa.load(tmp_path / "m").scorecard()["log_odds"])
    loans = rows.query("fico > 0").head(60)
    for (_, loan), margin in zip(loans.iterrows(), model.score(loans)["margin"], strict=True):
        total = table["log_odds"][0]
        for name, lines in table.groupby("feature"):
            line = (
                lines[lines["kind"] == "missing"]
                if pd.isna(loan[name])
                else lines[lines["value"].str.lstrip("'") == str(loan[name])]
            )
            if line.empty:
                line = lines[
                    (lines["kind"] == "range") & (lines["lower"] <= loan[name]) & (loan[name] < lines["upper"])
                ]
            total += line["log_odds"].item()
        assert total == pytest.approx(margin)


@pytest.mark.parametrize("terms", ["linear", "binned"])
def test_monotone_holds_even_against_the_data(book, terms):
    probes = pd.concat([book.head(1).assign(fico=700, inq_6m=count, income=1e4 * count) for count in range(12)])
    for name, other, sign in (("inq_6m", "income", -1), ("income", "inq_6m", 1)):
        free, held = (
            sa.train(book, logistic({"terms": terms, "monotone": monotone}))
            for monotone in ({}, {name: "increasing" if sign > 0 else "decreasing"})
        )
        steps = [sign * np.diff(model.score(probes.assign(**{other: 1}))["margin"]) for model in (free, held)]
        assert steps[0].min() < -0.05
        assert steps[1].min() >= -1e-12


@pytest.mark.parametrize("terms", ["linear", "binned"])
def test_rare_events_heavy_tails_and_useless_columns_need_no_preparation(terms):
    rng = np.random.default_rng(0)
    risk = rng.normal(size=30_000)
    rows = pd.DataFrame(
        {
            "amount": np.exp(risk),
            "twin": np.exp(risk),
            "nulls": np.nan,
            "constant": 1,
            "rare": rng.random(30_000) < 0.002,
        }
    )
    rows = rows.assign(
        bad=rng.logistic(size=30_000) < -7 + 1.5 * risk + 4 * rows["rare"], no_text=pd.Series(None, dtype="string")
    )
    rows.loc[:9, "amount"] = [np.inf, 1e30] * 5
    for penalty in ("ridge", "lasso"):
        model = sa.train(
            rows, {"data": {"target": "bad"}, "model": {"kind": "logistic", "terms": terms, "penalty": penalty}}
        )
        scores = model.score(rows, contributions=True)
        assert model.metrics["train"]["auc"] > 0.8
        assert model.metrics["train"]["mean_score"] == pytest.approx(model.metrics["train"]["bad_rate"])
        assert scores["margin"].abs().max() < 15
        assert (
            scores[["contribution_nulls", "contribution_constant", "contribution_no_text"]].abs().max(axis=None) < 1e-12
        )
        assert scores["contribution_rare"].max() > 1


def test_partitions_and_the_command_give_pandas_model(cli, spark, tmp_path):
    book = make_book(5000)
    book.to_parquet(tmp_path / "loans.parquet")
    settings = write_config(tmp_path, logistic(compute={"workers": 5}))
    assert cli("train", settings, "--data", tmp_path / "loans.parquet", "--out", tmp_path / "m").status == 0
    model = sa.load(tmp_path / "m")
    np.testing.assert_allclose(model.score(book)["margin"], sa.train(book, logistic()).score(book)["margin"], atol=1e-9)
    assert_same_scores(
        model.score(to_spark(spark, book).repartition(3), contributions=True), model.score(book, contributions=True)
    )
    assert model.revise({"decision": {"cutoff": 0.2}}, book).predictor_id == model.predictor_id


@pytest.mark.parametrize(
    ("settings", "sections", "message"),
    [
        ({"max_depth": 3}, {}, "model: unknown key 'max_depth'"),
        ({"terms": "linear", "max_bins": 3}, {}, "'max_bins' does not apply to linear terms"),
        ({"clip": 0.1}, {}, "'clip' does not apply to binned terms"),
        ({}, {"data": {"task": "regression"}}, "binary"),
        ({}, {"compute": {"device": "cuda"}}, "CPU"),
        ({}, {"reasons": {"reference": "tree_path"}}, "trees only"),
        ({"monotone": {"home": "increasing"}}, {}, "no order"),
    ],
)
def test_settings_that_do_not_apply_are_refused(book, settings, sections, message):
    with pytest.raises(sa.InputError, match=message):
        sa.train(book, logistic(settings, **sections))


def test_too_many_coefficients_are_refused():
    rows = pd.DataFrame({"dealer": np.arange(21_000) % 7000, "id": range(21_000), "bad": [0, 1] * 10_500})
    with pytest.raises(sa.InputError, match="'dealer' alone has"):
        sa.train(rows, {"data": {"target": "bad", "id": "id", "categorical": "dealer"}, "model": {"kind": "logistic"}})


def test_only_a_binned_model_has_a_scorecard(model, book):
    for other in (model, sa.train(book, logistic({"terms": "linear"}))):
        with pytest.raises(sa.InputError, match="binned"):
            other.scorecard()
