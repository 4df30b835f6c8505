"""The whole `score` process, from its start to its exit, on all cores, with reasons for every loan."""

import subprocess
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import sparkml_axnn as sa
from benchmarks import workload
from benchmarks.peers.woodelf_calls import WOODELF_CALLS
from benchmarks.processes import IN_TASKS, command, module, seconds, timed
from benchmarks.workload import WORK

N_ROWS, DEPTH = 2_000_000, 6
_XGBOOST_ROWS = (2000, 60_000)  # The first measures its start-up.
_WOODELF_BATCHES = (25_000, 50_000, 125_000, 250_000, 500_000)
BOOSTER, REFERENCE = WORK / f"depth-{DEPTH}.json", WORK / "reference.parquet"


def model_folder(reference: str | dict) -> Path:
    booster = workload.booster(DEPTH)
    workload.reference().to_parquet(REFERENCE)
    config = {
        "data": {"target": "bad", "id": "loan_id"},
        "import": {"predicts": "bad"},
        "reasons": {"reference": reference},
    }
    rows = workload.loans(10_000, seed=0).reset_index(names="loan_id")
    model = sa.import_model(booster, rows, config)
    model.score(rows)  # Kernels compile once after installing, not each night.
    model.save(WORK / "model", overwrite=True)
    return WORK / "model"


def _score(model: Path, data: Path, *options: str) -> list[str]:
    return command("score", model, "--data", data, "--out", WORK / "scores", "--overwrite", *options)


def _our_seconds(reference: str | dict) -> dict[str, float]:
    score = partial(_score, model_folder(reference), workload.portfolio(N_ROWS))
    ways = {"ours": score(), "ours in tasks": score(*IN_TASKS)}
    return {name: float(np.median([seconds(process) for _ in range(3)])) for name, process in ways.items()}


def _best_woodelf_settings() -> tuple[str, int]:
    sample, reference = workload.booster(DEPTH)[::20], workload.reference()
    rows = workload.loans(max(_WOODELF_BATCHES), seed=1)[workload.FEATURES]
    cost = {
        (entry, size): timed(partial(call, sample, rows.head(size), reference))[0] / size
        for entry, call in WOODELF_CALLS.items()
        for size in _WOODELF_BATCHES
    }
    return min(cost, key=cost.get)


def _check_same_reasons(peer_output: Path) -> None:
    ours, theirs = (pd.read_parquet(folder).sort_values("loan_id") for folder in (WORK / "scores", peer_output))
    np.testing.assert_allclose(ours["score"], theirs["score"], atol=1e-6)
    gaps = ours["reason_1_contribution"].fillna(0).to_numpy() - theirs["value_1"].clip(lower=0).to_numpy()
    assert np.mean(np.abs(gaps) > 1e-4) < 1e-4  # Woodelf misroutes a value that is one float32 step below a threshold.


def _row(peer: str, peer_seconds: float, ours: dict[str, float]) -> dict:
    ratios = {f"ratio to {name}": peer_seconds / own for name, own in ours.items()}
    return {"peer": peer, "peer, s": peer_seconds} | {f"{name}, s": own for name, own in ours.items()} | ratios


def run_speed() -> list[dict]:
    out, our_seconds = WORK / "peer-scores", _our_seconds({"file": str(REFERENCE)})
    entry, batch = _best_woodelf_settings()
    woodelf = seconds(
        module("benchmarks.peers.woodelf_job", BOOSTER, workload.portfolio(N_ROWS), out, REFERENCE, entry, batch)
    )
    _check_same_reasons(out)

    few, many = _XGBOOST_ROWS
    start_up, longer = (
        seconds(module("benchmarks.peers.xgboost_job", BOOSTER, workload.portfolio(n), out)) for n in (few, many)
    )
    scaled = start_up + (longer - start_up) * (N_ROWS - few) / (many - few)
    return [
        _row(f"Woodelf in mapInPandas ({entry}, batches of {batch:,})", woodelf, our_seconds),
        _row(
            f"xgboost.spark ({start_up:.0f} s for {few:,} rows, {longer:.0f} s for {many:,})",
            scaled,
            _our_seconds("tree_path"),
        ),
    ]


def _peak_worker_bytes(arguments: list[str]) -> int:
    """The kernel's own high-water mark of resident memory, so that polling misses no spike. Linux only."""
    peak = 0
    process = psutil.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error, OSError, IndexError):  # A process can end while it is being read.
            for child in process.children(recursive=True):
                if "pyspark.daemon" in child.cmdline():
                    status = Path(f"/proc/{child.pid}/status").read_text()
                    peak = max(peak, 1024 * int(status.split("VmHWM:")[1].split()[0]))
        time.sleep(0.2)
    if process.returncode or not peak:
        raise RuntimeError(f"No worker was measured: {' '.join(arguments)}")
    return peak


def run_memory() -> list[dict]:
    model, results = model_folder({"file": str(REFERENCE)}), []
    for n_rows in (1_000_000, 10_000_000):
        elapsed, peak = timed(partial(_peak_worker_bytes, _score(model, workload.portfolio(n_rows), *IN_TASKS)))
        results.append({"rows": f"{n_rows:,}", "peak of a Python worker, MB": peak / 1e6, "whole process, s": elapsed})
    return results
