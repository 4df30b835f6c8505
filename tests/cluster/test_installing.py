"""The package outside its checkout."""

import subprocess
import sys

import pandas as pd
import pytest

import sparkml_axnn as sa
from tests.books import assert_same_scores, config, write_config
from tests.cluster.conftest import BIN, ENVIRONMENT, ROOT

pytestmark = pytest.mark.cluster


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **{"env": ENVIRONMENT} | options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_trains_scores_and_reports(saved, model, book, tmp_path, source):
    call(BIN / "uv", "build", "--wheel", "--out-dir", tmp_path, ROOT)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    call(BIN / "uv", "venv", "--python", sys.executable, own := tmp_path / "own")
    call(BIN / "uv", "pip", "install", "--python", own, "--constraints", ROOT / "requirements.lock", package)
    options = {"cwd": tmp_path, "env": {key: value for key, value in ENVIRONMENT.items() if key != "SPARK_HOME"}}
    assert call(
        own / "bin" / "python", "-c", "import sparkml_axnn; print(sparkml_axnn.__file__)", **options
    ).startswith(str(own))
    data = "--data", saved / "loans.parquet"
    call(own / "bin" / "sparkml-axnn", "train", write_config(tmp_path, config()), *data, "--out", "model", **options)
    call(own / "bin" / "sparkml-axnn", "score", "model", *data, "--out", "scores", **options)
    assert_same_scores(pd.read_parquet(tmp_path / "scores"), model.score(book))
    if source == "wheel":  # The page's template must be in it.
        call(own / "bin" / "sparkml-axnn", "monitor", "model", *data, "--out", "monitoring", **options)


def test_a_packed_environment_serves_executors_that_lack_the_package(cluster, saved, book, tmp_path):
    call(sys.executable, "-m", "venv", "--without-pip", bare := tmp_path / "bare")
    call(
        ROOT / "deploy" / "pack-environment.sh",
        archive := tmp_path / "environment.tar.gz",
        env=ENVIRONMENT | {"PYTHON": sys.executable},
    )
    arguments = (
        "train",
        write_config(tmp_path, config(compute={"workers": 2})),
        "--data",
        saved / "loans.parquet",
        "--out",
        tmp_path / "m",
    )

    def run(python, *options):
        environment = ENVIRONMENT | {"PYSPARK_DRIVER_PYTHON": sys.executable, "PYSPARK_PYTHON": str(python)}
        return cluster.run(tmp_path / "log", *arguments, options=options, env=environment)

    status, log = run(bare / "bin" / "python")
    assert (status, "cannot import sparkml_axnn" in log) == (2, True), log[-3000:]
    status, log = run("./environment/bin/python", "--archives", f"{archive}#environment")
    assert status == 0, log[-3000:]
    assert sa.load(tmp_path / "m").metrics["test"]["auc"] > 0.7
