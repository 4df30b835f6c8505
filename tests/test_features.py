from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sparkml_axnn as sa
from sparkml_axnn.features.hashing import hash_keys, hash_values
from sparkml_axnn.features.matching import MISSING, OTHER, find
from sparkml_axnn.features.numbers import to_numbers
from tests.books import bare

RNG = np.random.default_rng(0)


def with_outcome(frame, bad_rate):
    return frame.assign(bad=np.random.default_rng(1).random(len(frame)) < bad_rate)


def test_numbers_are_read_as_people_write_them():
    written = {
        "2e+05": 2e5,
        " 7 ": 7,
        "+3": 3,
        "13.5%": 13.5,
        "$1,200.50": 1200.5,
        "-$4": -4,
        "1,234,567": 1234567,
        "TRUE": 1,
    }
    written |= dict.fromkeys(["", "NA", "n/a", "NULL", "?", ".", None], np.nan)
    np.testing.assert_array_equal(to_numbers(pa.array(list(written)), "x"), list(written.values()))


@pytest.mark.parametrize(
    ("word", "cure"), [("11,36", "decimal"), ("1,200", "decimal"), ("(5)", "plain"), ("15D", "special_values")]
)
def test_doubtful_numbers_are_refused(word, cure):
    with pytest.raises(sa.InputError, match=cure) as raised:
        to_numbers(pa.array(["1", word]), "dti")
    assert f"'dti' should hold numbers, but has '{word}'" in str(raised.value)


@pytest.mark.parametrize(
    "column",
    [
        pa.array([3, None, 4]),
        pa.array([3.0, np.nan, 4.5]),
        pa.array([3, None, 4], pa.float32()),
        pa.array([Decimal("3.00"), None, Decimal("30.00")]),
        pa.array([" 3.0", "", "three"]),
        pa.array(["3", "NA", "x"]).dictionary_encode(),
    ],
)
def test_category_3_is_found_in_any_type(column):
    assert find(column, "x", ["1", "3"]).tolist() == [1, MISSING, OTHER]


def test_another_spelling_matches_only_where_it_is_unambiguous():
    assert find(pa.array(["rent", "a", "A", "1", "1.0", "NA"]), "x", ["RENT", "A", "a", "1", "01", "NA"]).tolist() == [
        0,
        2,
        1,
        3,
        OTHER,
        5,
    ]


def test_values_match_in_every_spelling_that_reads_as_the_same_number_or_text():
    written = ["\N{MINUS SIGN}9", "-$9.00", "1e+05", "Cafe\N{COMBINING ACUTE ACCENT}\N{NO-BREAK SPACE}Bar", "1E5"]
    assert find(pa.array(written), "x", ["-9", "100000", "Café Bar"]).tolist() == [0, 0, 1, 2, OTHER]


def test_hashes_are_pinned_so_that_splits_outlive_releases():
    batch = pa.record_batch({"id": ["L1", "9007199254740993"], "x": [1.5, None]})
    assert hash_keys(batch, ["id"])[0].tolist() == [12792104838064874765, 4802603676639234214]
    assert hash_values(batch, ["id", "x"]).tolist() == [13242989819716064797, 15483609448655369246]


def test_ids_hash_by_their_digits():
    as_text, as_numbers = (
        hash_keys(pa.record_batch({"id": ids}), ["id"])[0]
        for ids in (["007", "9007199254740993", "9007199254740992"], [7, 2**53 + 1, 2**53])
    )
    assert as_text.tolist() == as_numbers.tolist()
    assert len(set(as_text)) == 3


def test_zero_and_null_score_differently():
    frame = pd.DataFrame({"x": RNG.choice([0, np.nan, 1], 3000, p=[0.8, 0.15, 0.05])})
    model = sa.train(with_outcome(frame, np.where(frame["x"].isna(), 0.7, 0.05)), bare())
    assert model.score(pd.DataFrame({"x": [0, None]}))["score"].tolist() == pytest.approx([0.05, 0.7], abs=0.06)


@pytest.mark.parametrize("monotone", [{}, {"x": "increasing"}])
def test_two_special_values_and_null_have_three_effects(monotone, tmp_path):
    rates = {-7: 0.05, -9: 0.8, np.nan: 0.45, 1: 0.15, 2: 0.25}
    frame = pd.DataFrame({"x": np.repeat(list(rates), 2000)})
    settings = bare(
        data={"special_values": {"x": -7, "*": -9}, "id": "id"}, model={"monotone": monotone, "learning_rate": 0.3}
    )
    model = sa.train(with_outcome(frame, np.repeat(list(rates.values()), 2000)).reset_index(names="id"), settings)
    model.save(tmp_path / "m")
    probes = pd.DataFrame({"x": list(rates), "id": 0})
    for version in (model, sa.load(tmp_path / "m")):
        assert version.score(probes)["score"].tolist() == pytest.approx(list(rates.values()), abs=0.04)
    assert np.nanmin(model.bundle.reference.matrix[:, 0]) == 1
    assert sa.partial_dependence(model, frame)["label"].tolist() == ["1", "2", "special -7", "special -9", "missing"]


def test_useless_columns_get_a_named_contribution_of_zero():
    frame = pd.DataFrame({"x": RNG.normal(size=500), "nulls": np.nan, "nones": None, "zeros": 0, "constant": "same"})
    frame["no_text"] = pd.Series(None, dtype="string")
    scores = sa.train(with_outcome(frame, 0.1 + 0.6 * (frame["x"] > 0)), bare()).score(frame, contributions=True)
    assert (scores[[f"contribution_{name}" for name in frame.columns[1:]]] == 0).all(axis=None)
    assert scores["contribution_x"].abs().min() > 0


def test_infinities_count_as_the_most_extreme_values():
    frame = pd.DataFrame({"x": np.r_[RNG.normal(size=900), np.repeat([np.inf, -np.inf], 100)]})
    model = sa.train(with_outcome(frame, 0.1 + 0.8 * (frame["x"] > 0)).reset_index(names="id"), bare(data={"id": "id"}))
    scores = model.score(pd.DataFrame({"x": [np.inf, 1e300, -np.inf], "id": 0}))["score"]
    assert scores[0] == scores[1] > 0.7 > 0.3 > scores[2]


def test_doubtful_columns_stop_training_until_they_have_a_role():
    n = 300
    frame = pd.DataFrame(
        {
            "x": RNG.normal(size=n),
            "loan_age": 1,
            "mortgage_average": 2,
            "LoanID": np.arange(n),
            "applicantSex": "F",
            "AGE": 40,
            "opened": date(2020, 1, 1),
            "closed": "31/01/2020",
            "note": [f"note {index}" for index in range(n)],
        }
    )
    with pytest.raises(sa.InputError) as raised:
        sa.train(with_outcome(frame, 0.3), bare())
    lines = '  id: ["LoanID"]\n  protected: ["applicantSex", "AGE"]\n  exclude: ["opened", "closed", "note"]\n'
    assert lines in str(raised.value)
    roles = {"id": "LoanID", "protected": ["applicantSex", "AGE"], "exclude": ["opened", "closed", "note"]}
    assert sa.train(with_outcome(frame, 0.3), bare(data=roles)).features == ["x", "loan_age", "mortgage_average"]
    assert sa.train(with_outcome(frame, 0.3), bare(data={"features": ["x", "AGE"]})).features == ["x", "AGE"]


def test_too_many_levels_are_refused():
    frame = pd.DataFrame({"employer": [f"e{index}" for index in range(16_000)]})
    with pytest.raises(sa.InputError, match="'employer' has more than 10,000 distinct values"):
        sa.train(with_outcome(frame, 0.3), bare(data={"features": "employer"}))


@pytest.mark.parametrize(
    "name", ["borrower_age_at_loan", "age_at_account_opening", "is_female", "APPLICANTAGE", "issue_d"]
)
def test_less_obvious_names_are_caught_too(name):
    with pytest.raises(sa.InputError, match=f"'{name}' looks like"):
        sa.train(with_outcome(pd.DataFrame({"x": range(100), name: 1}), 0.3), bare())


def test_numbers_held_as_text_never_become_a_large_category_by_accident():
    rows = with_outcome(
        pd.DataFrame({"fico": [*map(str, range(500, 850)), *["NOHIT"] * 50], "code": ["01", "02"] * 200}), 0.3
    )
    with pytest.raises(sa.InputError, match="'fico' is text, but holds many different numbers"):
        sa.train(rows, bare())
    model = sa.train(rows, bare(data={"special_values": {"fico": "NOHIT"}}))
    assert [source.kind for source in model.bundle.encoder.inputs] == ["numeric", "categorical"]
