import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sparkml_axnn as sa
from sparkml_axnn.reasons.ranking import NO_REASON, rank_reasons
from tests.books import CODES, bare, booster_of, config, make_book, with_sample
from tests.oracles import against_cover, against_reference, assert_close

CONTRIBUTIONS = [f"contribution_{code}" for code in CODES]


def encode(model, rows):
    return model.bundle.encoder.encode(pa.RecordBatch.from_pandas(rows)).matrix


def reasons_of(loan, part="code"):
    return [
        value
        for name, value in loan.items()
        if name.startswith("reason_") and name.endswith(part) and not pd.isna(value)
    ]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("reference", ["cutoff", "population", "tree_path", "file"])
def test_contributions_equal_enumeration_for_every_reference(reference, seed, tmp_path):
    book = make_book(1200, seed).query("fico > 0")
    book.tail(7).to_parquet(tmp_path / "reference.parquet")
    chosen = {"file": str(tmp_path / "reference.parquet")} if reference == "file" else reference
    model = sa.train(book, config(reasons={"reference": chosen}, seed=seed))
    features = [name.split("=")[0] for name in model.bundle.encoder.column_names]
    players = [
        next(index for index, code in enumerate(CODES.values()) if name in code["features"]) for name in features
    ]
    rows, booster = encode(model, book.head(25)), booster_of(model)
    if reference == "tree_path":
        expected, _ = against_cover(booster, rows, players)
    else:
        frozen = (
            (encode(model, book.tail(7)), book.tail(7)["weight"]) if reference == "file" else model.bundle.reference
        )
        expected, _ = against_reference(
            lambda matrix: booster.inplace_predict(matrix, predict_type="margin"), rows, *frozen, players
        )
    scores = model.score(book.head(25), contributions=True)
    assert_close(scores[CONTRIBUTIONS], expected, scores["margin"])
    assert_close(scores[CONTRIBUTIONS].sum(axis=1) + scores["base_value"], scores["margin"], scores["margin"])


@pytest.mark.parametrize(("adverse", "sign"), [("above", 1), ("below", -1)])
def test_reasons_are_the_largest_adverse_contributions_plus_inquiries(book, adverse, sign):
    scores = sa.train(book, config(decision={"adverse": adverse})).score(book.query("fico > 0"), contributions=True)
    assert (scores["adverse"] == (sign * (scores["score"] - 0.3) > 0)).all()
    for _, loan in scores.iterrows():
        harm = {code: sign * loan[f"contribution_{code}"] for code in CODES}
        ranked = [code for code in sorted(harm, key=harm.get, reverse=True) if harm[code] > 1e-6 and loan["adverse"]]
        assert reasons_of(loan) == ranked[:2] + [code for code in ranked[2:] if code == "R02"]
        assert reasons_of(loan, "contribution") == [loan[f"contribution_{code}"] for code in reasons_of(loan)]
    assert scores.query("adverse")["reason_1_code"].notna().all()
    assert scores["reason_3_code"].notna().any()


def test_ties_go_by_code_and_noise_is_no_reason():
    contributions = np.array([[0.5 + 1e-9], [0.5], [1e-9], [-2], [0.7]])
    reasons = np.full((4, 1), NO_REASON, np.int32)
    rank_reasons(contributions, 1, 4, np.zeros(5, bool), 1e-7, np.array([4, 3, 2, 1, 0]), reasons)
    assert reasons[:, 0].tolist() == [4, 1, 0, NO_REASON]


def test_without_a_decision_every_row_gets_drivers_named_after_features(book):
    scores = sa.train(book, config(decision=None, reasons=None)).score(book)
    assert "adverse" not in scores
    assert "reason_5_code" not in scores
    assert scores["reason_1_code"].notna().mean() > 0.9
    assert {"fico", "income"} <= set(scores["reason_1_text"])


def test_wording_follows_the_state_of_the_features(book):
    codes = CODES | {"R03": {"features": ["income"], "text": "Income too low"}}
    model = sa.train(book, config(reasons={"top": 5, "codes": codes}, decision=None))
    scores, texts = model.score(book), {}
    for (_, loan), (_, scored) in zip(book.iterrows(), scores.iterrows(), strict=True):
        states = {"R03": pd.isna(loan["income"]), "R04": loan["since_delq"] == -8, "R05": loan["home"] is None}
        for code, text in zip(reasons_of(scored), reasons_of(scored, "text"), strict=True):
            texts.setdefault((code, states.get(code)), set()).add(text)
    assert texts["R03", True] == {"No information on income"}
    assert texts["R03", False] == {"Income too low"}
    assert texts["R04", True] == {"No usable history"}
    assert texts["R04", False] <= {"Recent delinquency", "Special value -7 reported for since_delq"}
    assert texts["R05", True] == {"Home and product"}  # Only one of its two features is missing.


def test_no_score_rows_get_their_rules_code_alone(model, book):
    scores = model.score(book.head(3).assign(fico=[-9, None, 700]), contributions=True)
    assert scores["status"].tolist() == ["no_score", "no_score", "scored"]
    for _, loan in scores.head(2).iterrows():
        assert (reasons_of(loan), reasons_of(loan, "text")) == (["N01"], ["No credit file"])
        assert loan[["score", "margin", "adverse", "base_value", "reason_1_contribution", *CONTRIBUTIONS]].isna().all()


def test_the_cutoff_reference_is_the_nearest_tenth_of_the_passing_weight(model, book):
    passing = book.assign(margin=model.score(book)["margin"])[model.score(book)["score"] <= 0.3]
    passing = passing.sort_values("margin", ascending=False)
    nearest = passing[passing["weight"].cumsum() <= passing["weight"].sum() / 10]
    reference = model.bundle.reference
    np.testing.assert_array_equal(model.bundle.predictor.predict(reference.matrix), nearest["margin"])
    assert reference.weights.sum() == nearest["weight"].sum()
    assert len(model.revise({"reasons": {"reference_rows": 20}}, book).bundle.reference.weights) == 20


def test_a_population_sample_is_fair_to_repeated_rows():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": np.repeat([0, 1], [32_000, 8000]), "bad": rng.random(40_000) < 0.3, "sample": "train"})
    reference = sa.train(rows, bare(split={"column": "sample"})).bundle.reference
    assert len(reference.matrix) == 1000
    assert reference.matrix.mean() == pytest.approx(0.2, abs=0.04)


def test_a_one_row_reference_gives_baseline_shapley(model, book, tmp_path):
    baseline = book.query("fico > 0").head(1)
    baseline.to_parquet(tmp_path / "baseline.parquet")
    scores = model.revise({"reasons": {"reference": {"file": str(tmp_path / "baseline.parquet")}}}).score(
        baseline, contributions=True
    )
    assert (scores["base_value"] == scores["margin"]).all()
    assert (scores[CONTRIBUTIONS] == 0).all(axis=None)


@pytest.mark.parametrize("adverse", ["above", "below"])
def test_adverse_rate_is_met_on_weighted_validation_rows(book, adverse):
    rows = with_sample(book).query("fico > 0")
    model = sa.train(
        rows, config(split={"column": "sample"}, decision={"cutoff": None, "adverse_rate": 0.2, "adverse": adverse})
    )
    validation = rows[rows["sample"] == "Validation"]
    assert (
        0.2 - 4 / validation["weight"].sum()
        < np.average(model.score(validation)["adverse"].astype(float), weights=validation["weight"])
        <= 0.2
    )


def test_a_mix_of_missing_and_special_features_is_worded_as_missing():
    rows = pd.DataFrame({"a": [np.nan, 1, 1] * 300, "b": [-9, -9, 2] * 300, "id": range(900), "bad": [1, 1, 0] * 300})
    codes = {"R1": {"features": ["a", "b"], "text": "Income too low"}}
    model = sa.train(rows, bare(data={"id": "id", "special_values": {"b": -9}}, reasons={"codes": codes}))
    assert model.score(rows)["reason_1_text"].tolist()[:2] == ["No information on a, b", "Income too low"]


def test_a_category_named_na_is_not_null_to_a_rule():
    rows = pd.DataFrame({"region": ["NA", "EU", None] * 100, "id": range(300), "bad": [0, 1] * 150})
    rule = {"column": "region", "values": [None], "code": "N1", "text": "No region"}
    model = sa.train(rows, bare(data={"id": "id"}, decision={"no_score": [rule]}))
    assert model.score(rows)["status"].tolist()[:3] == ["scored", "scored", "no_score"]


def test_a_population_sample_follows_uneven_weights():
    heavy = np.arange(20_000) % 100 == 0
    rows = pd.DataFrame({"x": heavy, "w": np.where(heavy, 99, 1), "id": range(20_000), "bad": [0, 1] * 10_000})
    matrix, weights = sa.train(rows, bare(data={"id": "id", "weight": "w"})).bundle.reference
    assert matrix.sum() == 200
    assert np.average(matrix[:, 0], weights=weights) == pytest.approx(0.5, abs=0.03)
