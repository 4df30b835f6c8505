"""pyspark.ml, streams, catalog tables and MLflow."""

import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import SQLTransformer
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder

import sparkml_axnn as sa
from sparkml_axnn.ml import CreditEstimator, CreditModel
from sparkml_axnn.tracking import log_run
from tests.books import assert_same_scores, by_id, config, to_spark, write_config


def test_a_pipeline_fits_scores_saves_and_loads(in_process, book, model, tmp_path):
    prepare = SQLTransformer(statement="SELECT *, inq_6m + later AS inq_12m FROM __THIS__")
    frame = to_spark(in_process, book.assign(later=book["inq_12m"] - book["inq_6m"]).drop(columns="inq_12m"))
    estimator = CreditEstimator(config(data={"features": model.features}), contributions=True)
    Pipeline(stages=[prepare, estimator]).save(str(tmp_path / "pipeline"))
    Pipeline.load(str(tmp_path / "pipeline")).fit(frame).save(str(tmp_path / "fitted"))
    loaded, expected = PipelineModel.load(str(tmp_path / "fitted")), model.score(book, contributions=True)
    scores = loaded.transform(frame)
    assert loaded.stages[-1].model.model_id == model.model_id
    assert set(frame.columns) < set(scores.columns)
    assert_same_scores(scores.select(list(expected)), expected)
    assert (
        by_id(scores.select("loan_id", "prediction"))["prediction"].fillna(-1).tolist()
        == expected["adverse"].astype(float).fillna(-1).tolist()
    )
    assert scores.where("status = 'scored'").first()["probability"][1] == expected["score"].dropna().iloc[0]


def test_a_cross_validator_searches_the_model_section(in_process, book, tmp_path):
    estimator = CreditEstimator(config(), keepUnscored=False)
    grid = ParamGridBuilder().addGrid(estimator.n_estimators, [1, 25]).addGrid(estimator.max_depth, [2]).build()
    evaluator = BinaryClassificationEvaluator(labelCol="bad", weightCol="weight")
    search = CrossValidator(
        estimator=estimator, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2, parallelism=2
    )
    search.fit(to_spark(in_process, book)).save(str(tmp_path / "search"))
    fitted = CrossValidatorModel.load(str(tmp_path / "search"))
    assert 0.55 < fitted.avgMetrics[0] < fitted.avgMetrics[1] - 0.03
    assert isinstance(fitted.bestModel, CreditModel)
    assert (fitted.bestModel.model.config.model.n_estimators, fitted.bestModel.model.config.model.max_depth) == (25, 2)
    with pytest.raises(sa.InputError, match="Did you mean 'max_depth'"):
        CreditEstimator(config(), maxDepth=3)
    with pytest.raises(sa.InputError, match="unknown key 'ridges'"):
        CreditEstimator(config(), ridges=3).fit(to_spark(in_process, book))


def test_a_stream_is_scored_as_a_batch_is(spark, model, book, tmp_path):
    (tmp_path / "in").mkdir()
    for number, start in enumerate(range(0, len(book), 1000)):
        book[start : start + 1000].to_parquet(tmp_path / "in" / f"{number}.parquet")
    stream = (
        spark.readStream.schema(to_spark(spark, book).schema)
        .option("maxFilesPerTrigger", 1)
        .parquet(str(tmp_path / "in"))
    )
    writer = (
        model.score(stream).writeStream.trigger(availableNow=True).option("checkpointLocation", str(tmp_path / "kept"))
    )
    assert writer.format("parquet").start(str(tmp_path / "out")).awaitTermination(120)
    assert_same_scores(spark.read.parquet(str(tmp_path / "out")), model.score(book))


def test_scores_go_to_a_catalog_table_and_replace_only_our_own(cli, spark, saved, model, book, tmp_path):
    spark.sql(f"CREATE DATABASE risk LOCATION '{tmp_path}'")
    to_spark(spark, book).write.saveAsTable("risk.loans")
    to_spark(spark, book.assign(home="?!")).write.saveAsTable("risk.broken")

    def score(data, out, *options):
        return cli(
            "score",
            saved / "model",
            "--data",
            f"table:risk.{data}",
            "--out",
            f"table:risk.{out}",
            "--with-inputs",
            *options,
        )

    assert score("loans", "scores", "--where", "product = 1").status == 0
    assert "--overwrite" in score("loans", "scores").err
    assert score("loans", "scores", "--overwrite").status == 0
    assert score("broken", "scores", "--overwrite").status == 3
    assert "never replaced" in score("loans", "broken", "--overwrite").err
    assert "which this run reads" in score("scores", "scores", "--overwrite").err
    assert "words joined by dots" in score("loans", "x; DROP TABLE risk.loans").err
    spark.sql("ALTER TABLE risk.scores RENAME TO risk.scores__previous")  # as a killed run leaves it
    assert "--overwrite" in score("loans", "scores").err
    assert sorted(table.name for table in spark.catalog.listTables("risk") if not table.isTemporary) == [
        "broken",
        "loans",
        "scores",
    ]
    assert_same_scores(spark.table("risk.scores"), model.score(book, with_inputs=True))
    assert "3,000 of 3,000" in cli("verify", saved / "model", "--scores", "table:risk.scores").out


def test_mlflow_gets_the_run_and_gets_customers_rows_only_when_asked(
    cli, in_process, saved, book, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/runs.db")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow

    command = (
        "train",
        write_config(tmp_path, config()),
        "--data",
        saved / "loans.parquet",
        "--out",
        "m",
        "--mlflow",
        "auto loans",
    )
    assert cli(*command).status == 0
    model, run = sa.load("m"), mlflow.last_active_run().data
    assert (run.metrics["test_auc"], run.params["model.max_depth"], run.tags["model_id"]) == (
        model.metrics["test"]["auc"],
        "4",
        model.model_id,
    )
    with pytest.raises(sa.InputError, match="customers' data"):
        log_run(model, with_model=True)
    assert list((tmp_path / "mlruns").rglob("reference.parquet")) == []
    uri = log_run(model, with_model=True, with_reference=True)
    pd.testing.assert_frame_equal(mlflow.pyfunc.load_model(uri).predict(book), model.score(book))
    assert list((tmp_path / "mlruns").rglob("*.pkl")) == []
