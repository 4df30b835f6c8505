"""Whole commands on millions of loans with 54 features."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import yaml

import sparkml_axnn as sa
from benchmarks import workload
from benchmarks.processes import IN_TASKS, LOG, command, module, seconds
from benchmarks.workload import WORK

_ROWS_PER_FILE = 500_000
_BOOSTER = {
    "n_estimators": 300, "max_depth": 6, "learning_rate": 0.1, "early_stopping_rounds": 50, "subsample": 0.8,
    "colsample_bytree": 0.7, "reg_lambda": 10, "min_child_weight": 5, "eval_metric": "logloss",
}  # fmt: skip


def development_data(n_rows: int) -> str:
    """A folder of Parquet files whose column `part` names the split."""
    (folder := WORK / f"development-{n_rows}").mkdir(parents=True, exist_ok=True)
    for index in range(n_rows // _ROWS_PER_FILE):
        if not (path := folder / f"{index}.parquet").exists():
            parts = ["train", "validation", "test"]
            part = np.random.default_rng(index).choice(parts, _ROWS_PER_FILE, p=[0.7, 0.15, 0.15])
            loans = workload.loans(_ROWS_PER_FILE, seed=100 + index)
            loans.assign(loan_id=loans.index + index * _ROWS_PER_FILE, part=part).to_parquet(path)
    return str(folder)


def _train(n_rows: int, model: Path, **changes: int) -> list[str]:
    data = {"path": development_data(n_rows), "id": "loan_id", "target": "bad"}
    config = {
        "data": data,
        "split": {"column": "part"},
        "model": _BOOSTER | changes,
        "decision": {"adverse_rate": 0.15},
    }
    (WORK / "scale.yaml").write_text(yaml.safe_dump(config))
    return command("train", WORK / "scale.yaml", "--out", model, "--overwrite")


def run_training() -> list[dict]:
    n_rows, model = 2_000_000, WORK / "scale-model"
    ours, table = None, []
    for name, options in {"ours": (), "ours in tasks": IN_TASKS}.items():
        own = seconds([*_train(n_rows, model), *options])
        ours, auc = ours or own, sa.load(model).metrics["test"]["auc"]
        table.append({"trainer": name, "s": own, "over ours": own / ours, "test AUC": f"{auc:.4f}"})
    for workers in (1, 2):
        arguments = development_data(n_rows), WORK / "peer-model", workers, json.dumps(_BOOSTER)
        theirs = seconds(module("benchmarks.peers.xgboost_training", *arguments))
        auc = re.search(r"AUC (\S{6})", LOG.read_text())[1]
        table.append(
            {
                "trainer": f"xgboost.spark, num_workers={workers}",
                "s": theirs,
                "over ours": theirs / ours,
                "test AUC": auc,
            }
        )
    return table


def _measured(name: str, arguments: list[str]) -> dict:
    """The peak of all its processes' own memory, polled each second. Mapped files, which can be dropped, are apart."""
    start, peaks = time.perf_counter(), np.zeros(3)
    with LOG.open("w") as log:
        process = psutil.Popen(arguments, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                now = np.zeros(3)
                for own in (process, *process.children(recursive=True)):
                    memory = own.memory_info()
                    now += [
                        memory.rss - memory.shared,
                        (memory.rss - memory.shared) * (own.name() == "java"),
                        memory.shared,
                    ]
                peaks = np.maximum(peaks, now)
            time.sleep(1)
    if process.returncode:
        raise RuntimeError(LOG.read_text()[-3000:])
    memory = dict(zip(["peak, GB", "the JVM's peak", "mapped files' peak"], peaks / 1e9, strict=True))
    return {"command": name, "s": time.perf_counter() - start, **memory}


def run_mortgages() -> Iterator[dict]:
    n_rows, model = 15_000_000, WORK / "scale-model"
    common = [str(model), "--data", development_data(n_rows), "--overwrite", "--out"]
    yield _measured("train", _train(n_rows, model, n_estimators=100))
    yield _measured("score", command("score", *common, WORK / "scores"))
    yield _measured("explain --repeats 1", command("explain", *common, WORK / "explanations", "--repeats", 1))
