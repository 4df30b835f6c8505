import socket
import sys

import pandas as pd
import pytest

import sparkml_axnn as sa
from tests.books import assert_same_scores, config, write_config
from tests.cluster.conftest import BIN, free_ports, running, wait_for

pytestmark = pytest.mark.cluster
SERVER = "org.apache.spark.sql.connect.service.SparkConnectServer"
CLIENT = """
import sys
from pyspark.sql import SparkSession
import sparkml_axnn as sa

loans, config, port = sys.argv[1:]
spark = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").getOrCreate()
frame = spark.read.parquet(loans)
assert "connect" in type(frame).__module__
model = sa.train(frame, config)
model.save("model")
model.score(frame).write.parquet("scores")
spark.udf.register("scored", model.udf())
frame.createOrReplaceTempView("loans")
scores = spark.sql("SELECT loan_id, branch, result.* FROM (SELECT *, scored(struct(*)) AS result FROM loans)")
scores.write.parquet("sql")
assert sa.report(model, frame).figures["models"]["xgboost"]["is_development_data"]
assert sa.monitor(model, frame).passed
assert len(sa.tune(frame, {**model.config.given(), "tuning": {"trials": 2}}).trials()) == 2
"""


def test_training_scoring_sql_and_the_report_run_over_spark_connect(saved, book, tmp_path):
    settings = write_config(tmp_path, config(compute={"workers": 2}))
    (port,) = free_ports(1)
    confs = ["connect.grpc.binding.address=127.0.0.1", f"connect.grpc.binding.port={port}", "ui.enabled=false"]
    server = [
        BIN / "spark-submit",
        "--master",
        "local[2]",
        *(f"--conf=spark.{own}" for own in confs),
        "--class",
        SERVER,
    ]
    with running(server, tmp_path / "server.log", cwd=tmp_path):
        wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)
        command = sys.executable, "-c", CLIENT, saved / "loans.parquet", settings, port
        with running(command, tmp_path / "log", cwd=tmp_path) as client:
            assert client.wait(400) == 0, (tmp_path / "log").read_text()[-3000:]
    model = sa.load(tmp_path / "model")
    assert model.manifest["training"]["workers"] == 2
    for name in ("scores", "sql"):
        assert_same_scores(pd.read_parquet(tmp_path / name), model.score(book))
