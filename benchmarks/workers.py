"""AxNN on a million rows of the simple example: one single-core worker against two, over each all-reduce.

Horovod is measured where it is installed, as in `.venv-horovod`.
"""

from importlib.util import find_spec
from time import perf_counter

import numpy as np
import pyarrow as pa

import sparkml_axnn as sa
from benchmarks.examples import config, example
from sparkml_axnn.engine.session import start_spark

N_ROWS, _BATCH_SIZES, _NEAR = 1_000_000, (64, 256), 1.02


def _fit(rows, workers: int, allreduce: str, batch_size: int, seed: int) -> tuple[float, float]:
    settings = config({"kind": "axnn", "batch_size": batch_size}, seed)
    start = perf_counter()
    model = sa.train(rows, settings | {"compute": {"workers": workers, "allreduce": allreduce}})
    return perf_counter() - start, model.metrics["test"]["mse"]


def run(seeds: list[int]) -> list[dict]:
    spark = start_spark("local[2]", {"spark.task.cpus": "1"})
    rows = spark.createDataFrame(pa.Table.from_pandas(example("simple", 0, N_ROWS))).localCheckpoint()
    teams = [(1, "builtin"), (2, "builtin"), *([(2, "horovod")] if find_spec("horovod") else [])]
    results = {
        (*team, size): np.median([_fit(rows, *team, size, seed) for seed in seeds], axis=0)
        for team in teams
        for size in _BATCH_SIZES
    }
    spark.stop()
    alone = [figures for (workers, *_), figures in results.items() if workers == 1]
    best_loss = min(loss for _, loss in alone)
    best_seconds = min(seconds for seconds, loss in alone if loss <= _NEAR * best_loss)
    return [
        {
            "workers": workers,
            "all-reduce": allreduce if workers > 1 else None,
            "batch_size": size,
            "test MSE": f"{loss:.5f}",
            "over one worker's best": f"{loss / best_loss - 1:+.1%}",
            "train, s": seconds,
            "speed-up": best_seconds / seconds,
        }
        for (workers, allreduce, size), (seconds, loss) in results.items()
    ]
