import json
import time

import pandas as pd
import psutil
import pytest

import sparkml_axnn as sa
from tests.books import assert_same_scores, config, make_book, write_config
from tests.cluster.conftest import BIN, kill, running, wait_for

pytestmark = pytest.mark.cluster
PARTS = "--conf", "spark.sql.files.maxPartitionBytes=400k", "--conf", "spark.sql.files.openCostInBytes=1"


@pytest.fixture(scope="module")
def loans(tmp_path_factory):
    rows, folder = make_book(200_000), tmp_path_factory.mktemp("loans")
    for start in range(0, len(rows), 20_000):
        rows[start : start + 20_000].to_parquet(folder / f"{start}.parquet")
    return rows, folder


def listeners(processes):
    family = [own for process in processes for own in (process, *process.children(recursive=True))]
    return [(own, link.laddr.ip) for own in family for link in own.net_connections("tcp") if link.status == "LISTEN"]


def test_a_killed_executor_or_driver_leaves_each_loan_scored_once(cluster, saved, model, loans, tmp_path):
    (rows, folder), out, log = loans, tmp_path / "out" / "scores", tmp_path / "log"
    arguments = "score", saved / "model", "--data", folder, "--out", out, "--overwrite"

    def has_written():
        return list(out.parent.glob(".scores.run-*/new/_temporary/0/task_*"))

    with cluster.submit(log, *arguments, options=PARTS) as driver:
        wait_for(has_written)
        kill(cluster.executors()[0])
        assert driver.wait(300) == 0, log.read_text()[-3000:]
    assert "ExecutorLostFailure" in log.read_text()
    assert_same_scores(pd.read_parquet(out), expected := model.score(rows))
    assert (record := json.loads((out / "_run.json").read_text()))["rows"]["total"] == len(rows)

    with cluster.submit(log, *arguments, "--where", "product > 1", options=PARTS) as driver:
        wait_for(has_written)
    assert json.loads((out / "_run.json").read_text()) == record
    assert_same_scores(pd.read_parquet(out), expected)
    assert len(list(out.parent.iterdir())) == 2

    wait_for(lambda: not cluster.executors())
    assert cluster.run(log, *arguments)[0] == 0
    assert list(out.parent.iterdir()) == [out]
    assert json.loads((out / "_run.json").read_text())["input"] == record["input"]


def test_an_executor_killed_in_training_gives_a_retry(cluster, loans, tmp_path):
    settings = config(model={"n_estimators": 300, "early_stopping_rounds": 0}, compute={"workers": 2})
    arguments = "train", write_config(tmp_path, settings), "--data", loans[1], "--out", tmp_path / "model"
    with cluster.submit(log := tmp_path / "log", *arguments) as driver:
        wait_for(lambda: sum(ip == "0.0.0.0" for _, ip in listeners(cluster.executors())) == 2)  # The all-reduce is up.
        time.sleep(0.5)
        kill(cluster.executors()[1])
        assert driver.wait(180) == 0, log.read_text()[-3000:]
    assert "the fit starts again" in log.read_text()
    assert sa.load(tmp_path / "model").manifest["training"]["rounds"] == 300


@pytest.mark.parametrize(
    ("options", "compute", "message"),
    [
        (
            ["spark.dynamicAllocation.enabled=true", "spark.dynamicAllocation.shuffleTracking.enabled=true"],
            {},
            "dynamicAllocation.enabled=false",
        ),
        ([], {"device": "cuda", "workers": 2}, "spark.task.resource.gpu.amount=1"),
        (["spark.executorEnv.PYTHONPATH={older}"], {}, "has xgboost 1.7, and the driver"),
    ],
)
def test_a_cluster_that_cannot_train_is_refused_before_any_data_is_read(cluster, tmp_path, options, compute, message):
    (older := tmp_path / "older" / "xgboost-1.7.6.dist-info").mkdir(parents=True)
    (older / "METADATA").write_text("Metadata-Version: 2.1\nName: xgboost\nVersion: 1.7.6\n")
    arguments = (
        "train",
        write_config(tmp_path, config(compute=compute)),
        "--data",
        tmp_path / "absent.csv",
        "--out",
        tmp_path / "m",
    )
    confs = [word for option in options for word in ("--conf", option.format(older=older.parent))]
    status, log = cluster.run(tmp_path / "log", *arguments, options=confs)
    assert (status, message in log) == (2, True), log[-3000:]


def test_no_log_holds_more_of_a_loan_than_the_value_at_fault(cluster, saved, book, tmp_path):
    lines = book.assign(branch="PRIVATE").to_csv(index=False).splitlines()
    lines[2000] += ",extra"
    (tmp_path / "loans.csv").write_text("\n".join(lines))
    status, log = cluster.run(
        tmp_path / "log", "score", saved / "model", "--data", tmp_path / "loans.csv", "--out", tmp_path / "s"
    )
    assert (status, "the row that starts with '01999'" in log) == (2, True)
    logs = [log, *(path.read_text() for path in cluster.folder.glob("work-*/app-*/*/std*"))]
    assert len(logs) > 2
    assert not any("PRIVATE" in own for own in logs)


def test_an_embedded_run_listens_on_loopback_only(loans, tmp_path):
    command = (
        BIN / "sparkml-axnn",
        "train",
        write_config(tmp_path, config(model={"n_estimators": 200, "early_stopping_rounds": 0})),
        "--where=true",  # so that Spark starts
    )
    environment, addresses = (
        {"PATH": f"{BIN}:/usr/bin:/bin"}
        | {key: own for key, own in psutil.Process().environ().items() if key == "JAVA_HOME"},
        set(),
    )
    with running([*command, "--data", loans[1], "--out", tmp_path / "m"], tmp_path / "log", env=environment) as process:
        while process.poll() is None:
            addresses |= {
                ip for _, ip in wait_for(lambda: [listeners([process])] if process.poll() is None else [[]])[0]
            }
    assert process.returncode == 0
    assert addresses
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
