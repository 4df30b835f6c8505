"""Against SeaweedFS, on loopback."""

import json
import socket

import pandas as pd
import pytest
from pyarrow.fs import S3FileSystem

import sparkml_axnn as sa
from sparkml_axnn.io.store import locate
from tests.books import assert_same_scores, config, write_config
from tests.cluster.conftest import BIN, ENVIRONMENT, free_ports, running, wait_for
from tests.test_publishing import check_crashes, files_of, publish, seen

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    folder, roles = (
        tmp_path_factory.mktemp("s3"),
        [f"{role}.port{kind}" for role in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")],
    )
    ports = dict(zip(roles, free_ports(len(roles)), strict=True))
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "testtest",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    options = [
        "-s3",
        "-s3.port.iceberg=0",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=64",
    ]
    command = ["weed", "server", f"-dir={folder}", *options, *(f"-{role}={port}" for role, port in ports.items())]
    with (
        pytest.MonkeyPatch.context() as patch,
        running(command, folder / "log", env=ENVIRONMENT | variables, cwd=folder),
    ):
        for name, value in variables.items():
            patch.setenv(name, value)
        wait_for(lambda: socket.create_connection(("127.0.0.1", ports["s3.port"])).close() is None)
        system = S3FileSystem(endpoint_override=variables["AWS_ENDPOINT_URL"], allow_bucket_creation=True)
        wait_for(lambda: system.create_dir("risk") is None)
        yield system, variables


def test_models_scores_and_pages_are_published_there(bucket, saved, model, book, tmp_path):
    (system, variables), data = bucket, ("--data", saved / "loans.parquet")

    def run(*arguments):
        with running([BIN / "sparkml-axnn", *arguments], tmp_path / "log", env=ENVIRONMENT | variables) as process:
            assert process.wait(300) == 0, (tmp_path / "log").read_text()

    run("train", write_config(tmp_path, config()), *data, "--out", "s3://risk/auto/model")
    assert sa.load("s3://risk/auto/model").model_id == model.model_id
    with pytest.raises(sa.InputError, match="already exists"):
        model.save("s3://risk/auto/model")
    for options in (["--where", "false"], ["--overwrite"]):
        run("score", "s3://risk/auto/model", *data, "--out", "s3://risk/auto/scores", *options)
    assert_same_scores(pd.read_parquet("risk/auto/scores", filesystem=system), model.score(book))
    files = seen(locate("s3://risk/auto/scores"))
    assert sorted(files) == ["_run.json", *json.loads(files["_run.json"])["output"]["files"]]
    sa.monitor(model, book).save("s3://risk/auto/monitoring")
    sa.report(model, book).save("s3://risk/auto/report.html")
    assert sorted(locate("s3://risk/auto").entries()) == ["model", "monitoring", "report.html", "report.json", "scores"]


def test_a_crash_at_any_step_loses_nothing(bucket, monkeypatch):
    check_crashes(locate("s3://risk/crashes/out"), monkeypatch, has_old=True)


def test_two_runs_do_not_mix(bucket):
    out = locate("s3://risk/races/out")
    with pytest.raises(sa.InputError, match="later run has taken over"):
        publish(out, "early", lambda: publish(out, "late"))
    assert seen(out) == files_of("late")


def test_wrong_credentials_are_the_users_fault(bucket, saved, tmp_path):
    environment = ENVIRONMENT | bucket[1] | {"AWS_SECRET_ACCESS_KEY": "wrong"}
    command = BIN / "sparkml-axnn", "verify", "s3://risk/auto/model", "--scores", tmp_path
    with running(command, tmp_path / "log", env=environment) as process:
        assert process.wait(60) == 2
    assert "Check the bucket" in (tmp_path / "log").read_text()
