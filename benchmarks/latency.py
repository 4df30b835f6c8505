"""One loan's reasons, and how long the program takes to start."""

import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import sparkml_axnn as sa
from benchmarks import workload
from benchmarks.cases import CASES
from benchmarks.nightly import model_folder
from benchmarks.workload import WORK

_FIRST_ROW = "import sys, pandas, sparkml_axnn as sa; sa.load(sys.argv[1]).score(pandas.read_parquet(sys.argv[2]))"


def _median(calls: list) -> float:
    return float(np.median([timeit.timeit(call, number=1) for call in calls]))


def _process(*arguments: object) -> float:
    return _median([partial(subprocess.run, [sys.executable, *map(str, arguments)], capture_output=True)] * 3)


def _row(name: str, model: sa.Model, loans: pd.DataFrame) -> dict:
    loans = loans[model.score(loans)["reason_1_contribution"].notna()].head(50)
    model.save(folder := WORK / "latency-model", overwrite=True)
    loans.head(1).to_parquet(first := WORK / "one-loan.parquet")
    frames = [loans.iloc[[place]] for place in range(len(loans))]
    return {
        "model": name,
        "score_one, ms": 1000 * _median([partial(model.score_one, loan) for loan in loans.to_dict("records")]),
        "score, ms": 1000 * _median([partial(model.score, frame) for frame in frames]),
        "a new process's first row, s": _process("-c", _FIRST_ROW, folder, first),
    }


def run_loans(cases: list[str]) -> Iterator[dict]:
    """Each call is on another loan that gets reasons."""
    loans = workload.loans(300, seed=1).reset_index(names="loan_id")
    yield _row("300 trees of depth 6, 54 features", sa.load(model_folder("population")), loans)
    for name in cases or CASES:
        yield _row(name, sa.load(CASES[name].model()), pd.read_parquet(CASES[name].book.path(300)))


def _uncompiled() -> float:
    workload.loans(1, seed=1).reset_index(names="loan_id").to_parquet(first := WORK / "one-loan.parquet")
    arguments = [sys.executable, "-c", _FIRST_ROW, model_folder("population"), first]
    with tempfile.TemporaryDirectory() as cache:
        return _median([partial(subprocess.run, arguments, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)])


def run_start() -> list[dict]:
    (config := WORK / "wrong.yaml").write_text("data: {targte: bad}")
    command = "-m", "sparkml_axnn"
    return [
        {
            "--help, s": _process(*command, "--help"),
            "a first row with no kernel compiled, s": _uncompiled(),
            "a config error, s": _process(*command, "train", config, "--out", WORK / "none"),
        }
    ]
