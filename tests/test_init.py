import numpy as np
import pytest
import yaml

import sparkml_axnn as sa


@pytest.fixture
def drafted(cli, in_process, tmp_path):
    """The draft's `data` section and its text, once it has trained."""

    def run(*arguments):
        result = cli("init", *arguments)
        assert result.status == 0, result.err
        (tmp_path / "config.yaml").write_text(result.out)
        trained = cli("train", tmp_path / "config.yaml", "--out", tmp_path / "model", "--overwrite")
        assert trained.status == 0, trained.err
        return yaml.safe_load(result.out)["data"], result.out, sa.load(tmp_path / "model")

    return run


def test_ids_leaks_special_values_and_protected_columns_are_pointed_out(drafted, book, tmp_path):
    odd = 'rate: "%" #1'
    rows = book.drop(columns=["weight", "bad"]).assign(
        status=np.where(book.index % 9 == 0, "Current", book["bad"].map({1: "Charged Off", 0: "Fully Paid"})),
        fees=book["bad"] * 40 + book["inq_6m"],
        recoveries=0,
        Sex="F",
        opened=np.resize(["Dec-2015", "Jan-2016"], len(book)),
        product_code=book["product"],
        **{
            odd: book["inq_6m"].astype(str).mask(book.index % 50 == 0, "Exempt"),
            "NO": book["inq_12m"].replace(0, 9999),
        },
    )
    rows.to_csv(tmp_path / "loans.csv", sep=";", decimal=",")
    data, text, model = drafted(
        tmp_path / "loans.csv", "--target", "status", "--bad", "charged off", "--good", "Fully Paid"
    )
    assert (data["id"], data["protected"], data["categorical"]) == (["loan_id"], ["Sex"], ["product_code"])
    assert (set(data["exclude"]), data["leave_out"], data["csv"]) == (
        {"fees", "recoveries", "opened"},
        ["Current"],
        {"decimal": ","},
    )
    assert model.config.data.special_values == {
        "fico": ["-9"],
        "since_delq": ["-8", "-7"],
        odd: ["Exempt"],
        "NO": ["9999"],
    }
    assert "fees  # A likely leak" in text


def test_a_numeric_target_makes_a_regression(drafted, book, tmp_path):
    book.to_parquet(tmp_path / "loans.parquet")
    data, _, model = drafted(tmp_path / "loans.parquet", "--target", "income")
    assert (data["task"], data["leave_out"]) == ("regression", [None])
    assert model.manifest["rows"]["no_outcome"] == book["income"].isna().sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["home"], "with --bad"),
        (["home", "--bad", "RENT"], "with --good"),
        (["hom"], "Did you mean 'home'"),
        (["last"], "seems to have a header"),
    ],
)
def test_what_cannot_be_drafted_says_what_to_add(cli, book, tmp_path, options, message):
    book.to_csv(tmp_path / "loans.csv", index=False)
    result = cli("init", tmp_path / "loans.csv", "--target", *options)
    assert (result.status, message in result.err) == (2, True)


@pytest.mark.parametrize(
    ("name", "options", "expected", "least_auc"),
    [
        (
            "taiwan_credit_cards.csv",
            ["default_payment_next_month"],
            {"id": ["ID"], "protected": ["SEX", "MARRIAGE", "AGE"]},
            0.76,
        ),
        ("german_credit.data", ["last", "--bad", 2], {"target": "column_21", "good": [1]}, 0.7),
        (
            "bank_marketing.csv",
            ["y", "--bad", "yes"],
            {"protected": ["age", "marital"], "special_values": {"pdays": [-1]}},
            0.7,
        ),
        ("hmda_applications.csv", ["action_taken", "--bad", 0], {"exclude": ["interest_rate"]}, 0.8),
    ],
)
def test_each_public_file_gets_a_config_that_trains(drafted, public_data, name, options, expected, least_auc):
    data, text, model = drafted(public_data / name, "--target", *options)
    assert {key: data[key] for key in expected} == expected
    assert model.metrics["test"]["auc"] > least_auc
    assert ("duration  # A possible leak" in text) == name.startswith("bank")
