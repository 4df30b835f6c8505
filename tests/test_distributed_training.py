import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

import sparkml_axnn as sa
from tests.books import bare, config, make_book, to_spark


def test_one_worker_on_spark_trains_the_pandas_model(spark, model, book):
    assert sa.train(to_spark(spark, book), config()).model_id == model.model_id


def test_two_workers_train_one_model_from_3_or_17_partitions(spark, book):
    model = {"subsample": 1, "colsample_bytree": 1, "early_stopping_rounds": 0, "monotone": {"fico": "decreasing"}}
    settings = config(compute={"workers": 2}, model=model)
    few, many = (sa.train(to_spark(spark, book).repartition(count), settings) for count in (3, 17))
    assert few.manifest["training"]["workers"] == 2
    assert few.model_id == many.model_id
    alone = sa.train(book, settings | {"compute": None})
    assert few.manifest["rows"] == alone.manifest["rows"]
    # Two workers' bin edges differ a little from one's.
    assert few.metrics["train"]["auc"] == pytest.approx(alone.metrics["train"]["auc"], abs=0.01)
    assert few.score(book)["margin"].corr(alone.score(book)["margin"]) > 0.98


def test_two_workers_fit_the_single_process_trees_where_bins_are_exact(spark, book):
    rows = book.assign(fico=book["fico"] // 10, income=book["income"] // 10_000)
    settings = config(model={"subsample": 1, "colsample_bytree": 1, "n_estimators": 8}, decision=None)
    together = sa.train(to_spark(spark, rows), settings | {"compute": {"workers": 2}})
    np.testing.assert_allclose(
        together.score(rows)["margin"], sa.train(rows, settings).score(rows)["margin"], atol=1e-5
    )


@pytest.mark.parametrize("parts", [["train", "train", "train", "validation"], ["train", "train", "test", "test"]])
def test_four_rows_train_on_two_workers(spark, parts):
    rows = pd.DataFrame(
        {"x": 1.0, "kind": "a", "bad": [0, 1, 0, 1], "sample": parts}
    )  # One key, so one worker gets no rows.
    model = sa.train(to_spark(spark, rows), bare(split={"column": "sample"}, compute={"workers": 2}))
    assert model.score(rows)["score"].between(0.2, 0.6).all()


def test_training_faults_on_spark_are_prompt_and_clear(spark, book):
    loans = to_spark(spark, book)
    with pytest.raises(sa.InputError, match="no rows"):
        sa.train(loans.limit(0), config())
    with pytest.raises(sa.InputError, match="only 2 tasks at once"):
        sa.train(loans, config(compute={"workers": 3}))
    with pytest.raises(sa.InputError, match=r"^The weight 'weight' must be .* -1\.$"):
        sa.train(loans.withColumn("weight", F.lit(-1)), config())
    with pytest.raises(sa.InputError, match="a GPU each"):
        sa.train(loans, config(compute={"workers": 2, "device": "cuda"}))


@pytest.mark.parametrize("kind", ["xgboost", "random_forest"])
def test_an_embedded_run_trains_and_explains_in_this_process_as_pandas_does(in_process, kind):
    book, settings = (
        make_book(40_000),
        config(reasons={"reference_rows": 20}) | {"model": {"kind": kind, "n_estimators": 5}},
    )
    frame, expected = to_spark(in_process, book).repartition(7), sa.train(book, settings)
    model = sa.train(frame, settings)
    assert (model.model_id, model.manifest["training"]["workers"]) == (expected.model_id, 1)
    pd.testing.assert_frame_equal(sa.permutation_importance(model, frame), sa.permutation_importance(model, book))
