"""Whole commands on millions of loans with 54 features."""

import json
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import yaml

import sparkml_axnn as sa
from benchmarks import workload
from benchmarks.nightly import LOG, seconds
from benchmarks.workload import WORK

_ROWS_PER_FILE = 500_000
_BOOSTER = {
    "n_estimators": 300, "max_depth": 6, "learning_rate": 0.1, "early_stopping_rounds": 50, "subsample": 0.8,
    "colsample_bytree": 0.7, "reg_lambda": 10, "min_child_weight": 5, "eval_metric": "logloss",
}  # fmt: skip
_OURS = [sys.executable, "-m", "sparkml_axnn"]


def development_data(n_rows: int) -> str:
    """A glob of Parquet files whose column `part` names the split. Smaller books share a larger one's files."""
    count, folder = n_rows // _ROWS_PER_FILE, WORK / "development"
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        if not (path := folder / f"{index}.parquet").exists():
            part = np.random.default_rng(index).choice(
                ["train", "validation", "test"], _ROWS_PER_FILE, p=[0.7, 0.15, 0.15]
            )
            loans = workload.loans(_ROWS_PER_FILE, seed=100 + index)
            loans.assign(loan_id=loans.index + index * _ROWS_PER_FILE, part=part).to_parquet(path)
    return f"{folder}/{{{','.join(map(str, range(count)))}}}.parquet"


def _train(n_rows: int, model: Path, **changes: int) -> list[str]:
    data = {"path": development_data(n_rows), "id": "loan_id", "target": "bad"}
    config = {
        "data": data,
        "split": {"column": "part"},
        "model": _BOOSTER | changes,
        "decision": {"adverse_rate": 0.15},
    }
    (WORK / "scale.yaml").write_text(yaml.safe_dump(config))
    return [*_OURS, "train", str(WORK / "scale.yaml"), "--out", str(model), "--overwrite"]


def run_training() -> list[dict]:
    n_rows, model = 2_000_000, WORK / "scale-model"
    ours = seconds(_train(n_rows, model))
    table = [
        {"trainer": "ours", "s": ours, "over ours": None, "test AUC": f"{sa.load(model).metrics['test']['auc']:.4f}"}
    ]
    for workers in (1, 2):
        arguments = development_data(n_rows), WORK / "peer-model", workers, json.dumps(_BOOSTER)
        theirs = seconds([sys.executable, "-m", "benchmarks.peers.xgboost_training", *map(str, arguments)])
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


def _measured(name: str, command: list[str]) -> dict:
    """The peak of all its processes' own memory, polled each second. Mapped files, which can be dropped, are apart."""
    start, peaks = time.perf_counter(), np.zeros(3)
    with LOG.open("w") as log:
        process = psutil.Popen(command, stdout=log, stderr=log)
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
    print(row := {"command": name, "s": time.perf_counter() - start, **memory}, file=sys.stderr)
    return row


def run_mortgages() -> list[dict]:
    n_rows, model = 15_000_000, WORK / "scale-model"
    common = [str(model), "--data", development_data(n_rows), "--overwrite", "--out"]
    return [
        _measured("train", _train(n_rows, model, n_estimators=100)),
        _measured("score", [*_OURS, "score", *common, str(WORK / "scores")]),
        _measured("explain --repeats 1", [*_OURS, "explain", *common, str(WORK / "explanations"), "--repeats", "1"]),
    ]
