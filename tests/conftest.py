import logging
import os
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pytest
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

import sparkml_axnn as sa
from sparkml_axnn.cli import main
from sparkml_axnn.engine.session import start_spark
from tests.books import config, make_book

IN_PROCESS = "spark.sparkml_axnn.inProcess"
IS_SPARK_3 = not hasattr(DataFrame, "toArrow")
if IS_SPARK_3:  # The tests go through Arrow tables, which Spark 3 neither takes nor gives.
    from_rows = SparkSession.createDataFrame

    def from_table(spark, data, schema=None):
        if isinstance(data, pa.Table):
            data, schema = [tuple(row.values()) for row in data.to_pylist()], from_arrow_schema(data.schema, True)
        return from_rows(spark, data, schema)

    SparkSession.createDataFrame = from_table
    DataFrame.toArrow = lambda self: pa.Table.from_batches(
        batches := self._collect_as_arrow(), batches[0].schema if batches else to_arrow_schema(self.schema)
    )


@pytest.fixture(scope="session")
def spark():
    """It keeps rows in Spark, as a cluster does. The fixture `in_process` gives an embedded run's default."""
    session = start_spark(
        "local[2,2]" if IS_SPARK_3 else "local[2]",  # Spark 3 can hand a task a worker that a failed job closed.
        {"spark.sql.shuffle.partitions": "2", "spark.driver.memory": "2g", IN_PROCESS: "false"},
    )
    yield session
    session.stop()


@pytest.fixture
def in_process(spark):
    spark.conf.unset(IN_PROCESS)
    yield spark
    spark.conf.set(IN_PROCESS, "false")


@pytest.fixture(scope="session")
def book():
    return make_book()


@pytest.fixture(scope="session")
def model(book):
    return sa.train(book, config())


@pytest.fixture(scope="session")
def saved(model, book, tmp_path_factory):
    """A folder with `model` and `loans.parquet`, which tests must leave as they are."""
    folder = tmp_path_factory.mktemp("saved")
    model.save(folder / "model")
    book.to_parquet(folder / "loans.parquet")
    return folder


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(spark, capsys):
    """Run a command in this process, on the shared Spark session."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        log = logging.getLogger("sparkml_axnn")
        log.handlers, log.propagate = [], True
        return Result(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("SPARKML_AXNN_DATA", "unset"))
    if not folder.is_dir():
        pytest.skip("SPARKML_AXNN_DATA does not name the folder of public data files")
    return folder
