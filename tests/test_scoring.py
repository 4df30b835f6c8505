import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.errors import PythonException
from pyspark.sql import functions as F

import sparkml_axnn as sa
from tests.books import assert_same_scores, bare, by_id, make_book, to_spark


def test_the_output_has_the_documented_columns(model, book):
    reasons = [f"reason_{slot}_{part}" for slot in (1, 2, 3) for part in ("code", "text", "contribution")]
    head = ["loan_id", "branch", "status", "score", "margin", "adverse", *reasons]
    assert list(model.score(book)) == [*head, "model_id"]
    assert list(model.score(book, contributions=True)) == [
        *head,
        "base_value",
        *(f"contribution_R0{n}" for n in range(1, 6)),
        "model_id",
    ]
    assert set(model.score(book)["model_id"]) == {model.model_id}


def test_a_loan_scores_the_same_alone_in_a_large_batch_and_beside_an_unseen_category(model):
    book = make_book(40_000, seed=3)
    everything = model.score(book)
    chosen = everything.index[everything["adverse"].fillna(False)][[0, -1]]
    for row in chosen:
        alone, stranger = book.loc[[row]], book.loc[[row]].assign(home="BOAT", product=np.nan).set_axis([-1])
        for batch in (alone, pd.concat([stranger, alone])):
            pd.testing.assert_frame_equal(model.score(batch).loc[[row]], everything.loc[[row]], check_exact=True)
    pd.testing.assert_frame_equal(
        model.score(book, contributions=True)[everything.columns], everything, check_exact=True
    )


def test_columns_bind_by_name(model, book):
    assert_same_scores(
        model.score(book[book.columns[::-1]].assign(extra=1).drop(columns=["bad", "weight"])), model.score(book)
    )
    assert_same_scores(model.score(book.rename(columns=lambda name: f" {name.upper()}")), model.score(book))
    with pytest.raises(sa.InputError, match="no column 'income'"):
        model.score(book.drop(columns="income"))
    with pytest.raises(sa.InputError, match="2 columns named 'income'"):
        model.score(pd.concat([book, book[["income"]]], axis=1))


def test_pandas_keeps_its_index_and_types_and_is_left_unchanged(model, book):
    rows = book.head(3).assign(
        loan_id=pd.array([2**53 + 1, None, 7], "Int64"), home=lambda frame: frame["home"].astype("category")
    )
    rows.index = ["c", "a", "a"]
    before, scores = rows.copy(), model.score(rows)
    pd.testing.assert_series_equal(scores["loan_id"], rows["loan_id"])
    np.testing.assert_array_equal(scores["score"], model.score(book.head(3))["score"])
    scores.iloc[0, 0] = 1
    pd.testing.assert_frame_equal(rows, before)


def test_scoring_pandas_imports_neither_spark_nor_xgboost(saved):
    code = (
        "import sys, pandas, sparkml_axnn as sa; sa.load('model').score(pandas.read_parquet('loans.parquet'));"
        "print(*{'pyspark', 'xgboost'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=saved).strip() == b""


def test_spark_the_udf_and_sql_give_pandas_scores_exactly(spark, model, book):
    loans, expected = to_spark(spark, book).repartition(3), model.score(book, contributions=True)
    assert_same_scores(model.score(loans, contributions=True), expected)
    scored = loans.select(
        "loan_id", "branch", model.udf(contributions=True)(F.struct(*book.columns[::-1])).alias("result")
    )
    assert_same_scores(scored.select("loan_id", "branch", "result.*"), expected)
    spark.udf.register("score_loan", model.udf())
    query = "SELECT loan_id, branch, result.* FROM (SELECT *, score_loan(struct(*)) AS result FROM {loans})"
    assert_same_scores(spark.sql(query, loans=loans), model.score(book))


def test_the_udf_refuses_columns_by_position(spark, model, book):
    with pytest.raises(PythonException, match="takes one struct"):
        to_spark(spark, book.head(2)).select(model.udf()(*model.inputs)).collect()


def test_spark_scoring_is_lazy_but_checks_columns_at_once(spark, model, book):
    loans = to_spark(spark, book.head(5))
    assert "score" in model.score(loans.where(F.raise_error("never run").isNull())).columns
    with pytest.raises(sa.InputError, match="no column 'fico'"):
        model.score(loans.drop("fico"))
    with pytest.raises(sa.InputError, match="'income' should hold numbers, but its type is date"):
        model.score(loans.withColumn("income", F.current_date()))


def test_a_large_id_beside_a_null_is_unchanged_on_spark(spark, model, book):
    rows = book.head(2).assign(
        loan_id=pd.array([9007199254740993, None], "Int64"), product=pd.array([3, None], "Int64")
    )
    scores = model.score(to_spark(spark, rows).coalesce(1)).collect()
    assert [row.loan_id for row in scores] == [9007199254740993, None]
    assert scores[0].score == model.score(book.head(1).assign(product=3))["score"][0]


def test_few_rows_in_many_partitions_and_no_rows(spark, model, book):
    loans = to_spark(spark, book.head(10))
    assert_same_scores(model.score(loans.repartition(200)), model.score(book.head(10)))
    for empty in (model.score(loans.limit(0)).toArrow().to_pandas(), model.score(book.head(0))):
        assert (len(empty), list(empty)) == (0, list(model.score(book)))


def test_decimal_and_boolean_columns_score_as_their_double_copies(spark):
    rng = np.random.default_rng(0)
    columns = {
        "money": pa.array(
            [Decimal(int(cents)) / 100 for cents in rng.integers(0, 10**9, 600)],
            pa.decimal128(18, 2),
            mask=rng.random(600) < 0.1,
        ),
        "rate": pa.array(
            [Decimal(int(units)) / 10**10 for units in rng.integers(0, 10**10, 600)],
            pa.decimal128(38, 10),
            mask=rng.random(600) < 0.1,
        ),
        "flag": pa.array(rng.random(600) < 0.5, mask=rng.random(600) < 0.1),
    }
    typed = spark.createDataFrame(pa.table(columns | {"loan_id": np.arange(600)}))
    doubles = by_id(typed.select("loan_id", *(F.col(name).cast("double") for name in columns)))
    model = sa.train(
        doubles.assign(bad=(doubles["money"] / 1e7 + doubles["rate"] + doubles["flag"]) > 1.3),
        bare(data={"id": "loan_id"}),
    )
    assert_same_scores(model.score(typed, contributions=True), model.score(doubles, contributions=True))
    assert_same_scores(
        typed.select("loan_id", model.udf()(F.struct("*")).alias("r")).select("loan_id", "r.*"), model.score(doubles)
    )


def test_awkward_names_work_and_none_is_overwritten(spark):
    names = ["bureau.score", "ltv %", "a[0]", "back`tick", "score", "Status", "input_score"]
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(400, len(names))), columns=names)
    rows["bad"] = rows.sum(axis=1) > 0
    loans = spark.createDataFrame(pa.Table.from_pandas(rows.set_axis(list("abcdefgh"), axis=1))).toDF(*rows.columns)
    model = sa.train(loans, bare(data={"where": "`bureau.score` > -9 AND `back``tick` > -9"}))
    scores = by_id(model.score(loans, contributions=True), "ltv %")
    assert list(scores)[:9] == [*names[:4], "input_input_score", "input_Status", "input_score", "bad", "status"]
    np.testing.assert_array_equal(scores["input_input_score"], rows.sort_values("ltv %")["score"])
    pd.testing.assert_frame_equal(scores, by_id(model.score(rows, contributions=True), "ltv %"))


def test_pandas_scoring_warns_of_unseen_values_alone(model, book, caplog):
    model.score(book)
    assert not caplog.messages
    model.score(book.head(2).assign(fico=700, home="BOAT"))
    assert caplog.messages == ["2 rows hold a value of 'home' that the model has not seen."]


def test_one_loan_as_a_dict_gets_its_row_of_the_batch(model, book):
    rows = book.head(200).assign(income=book["income"].mask(book.index == 3, -np.inf))
    expected = model.score(rows, contributions=True).iloc[:, 2:].astype(object)
    for loan, scores in zip(
        rows.to_dict("records"), expected.where(expected.notna(), None).to_dict("records"), strict=True
    ):
        assert model.score_one(loan, contributions=True) == scores
    assert model.score_one({name.upper(): str(value) for name, value in loan.items()})["score"] == scores["score"]
    with pytest.raises(sa.InputError, match="no column 'income'"):
        model.score_one({name: value for name, value in loan.items() if name != "income"})
