"""Seconds and the driver's memory for diagnostics on Spark, as the rows grow. Each size has a process of its own."""

import json
import resource
import subprocess
import sys
from functools import partial
from time import perf_counter

import sparkml_axnn as sa
from benchmarks import workload
from benchmarks.scale import development_data
from sparkml_axnn.engine.session import start_spark

_CALLS = {
    "PDP": sa.partial_dependence,
    "H": sa.h_statistics,
    "permutation": partial(sa.permutation_importance, repeats=1),
}


def _measure(n_rows: int) -> dict:
    """The executors are processes of their own, so that the driver's JVM holds none of their rows."""
    spark = start_spark("local-cluster[2,1,4096]", {"spark.executor.memory": "4g", "spark.driver.memory": "512m"})
    model, loans, figures = sa.load(workload.WORK / "depth-6"), spark.read.parquet(development_data(n_rows)), {}
    sa.permutation_importance(
        model, spark.createDataFrame(workload.loans(30_000, seed=1)), repeats=1
    )  # starts the workers
    for name, call in _CALLS.items():
        start = perf_counter()
        call(model, loans)
        figures[f"{name}, s"] = perf_counter() - start
    return figures | {"driver's Python peak, MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def run() -> list[dict]:
    config, table = {"data": {"target": "bad"}, "import": {"predicts": "bad"}}, []
    sa.import_model(workload.booster(6), workload.loans(10_000, seed=0), config).save(
        workload.WORK / "depth-6", overwrite=True
    )
    for n_rows in (1_000_000, 10_000_000):
        development_data(n_rows)
        printed = subprocess.check_output([sys.executable, "-m", __spec__.name, str(n_rows)], text=True)
        table.append({"rows": f"{n_rows:,}"} | json.loads(printed.splitlines()[-1]))
    return table


if __name__ == "__main__":
    print(json.dumps(_measure(int(sys.argv[1]))))
