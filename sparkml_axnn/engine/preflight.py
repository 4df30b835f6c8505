"""Check a cluster before any data is read, and name the setting to change."""

import json
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from sparkml_axnn.config import Config
from sparkml_axnn.engine.cluster import assigns_gpus, is_embedded, task_slots
from sparkml_axnn.engine.failures import readable_failures
from sparkml_axnn.errors import InputError

_WAIT_SECONDS, _MOST_PROBES = 60, 200
_PACKAGES = ("sparkml_axnn", "numpy", "pandas", "pyarrow", "numba", "scipy", "pydantic", "yaml", "xgboost")
_CURE = "Give the executors the driver's environment: set PYSPARK_PYTHON, or ship it with --archives."


def _probe() -> Callable[[], str]:
    """A closure on the standard library alone, so that it runs where this package is absent."""
    packages = (*_PACKAGES, "keras")

    def describe() -> str:
        import glob
        import importlib
        import importlib.metadata
        import importlib.util
        import json
        import socket

        def version(name: str) -> str | None:
            if not importlib.util.find_spec(name):
                return None
            if name == "sparkml_axnn":
                return str(importlib.import_module(name).__version__)
            names = (name, f"{name}-cpu", f"py{name}")
            return next(
                (
                    ".".join(own.version.split(".")[:2])
                    for each in names
                    for own in importlib.metadata.distributions(name=each)
                ),
                "unknown",
            )

        has_gpu = bool(glob.glob("/dev/nvidia[0-9]*") + glob.glob("/dev/dxg"))
        return json.dumps({"host": socket.gethostname(), "gpu": has_gpu, **{name: version(name) for name in packages}})

    return describe


def wait_for_slots(spark: SparkSession, wanted: int, what: str) -> None:
    deadline = time.monotonic() + (0 if is_embedded(spark) else _WAIT_SECONDS)
    while (slots := task_slots(spark)) is not None and slots < wanted:
        if time.monotonic() >= deadline:
            gpus = ", or their GPUs (spark.executor.resource.gpu.amount)" * assigns_gpus(spark)
            raise InputError(
                f"{what}, but Spark can run only {slots} tasks at once. "
                f"Add executors (spark.executor.instances or spark.cores.max){gpus}, or lower spark.task.cpus."
            )
        time.sleep(0.5)


@lru_cache(maxsize=1)
def _executors(spark: SparkSession) -> list[dict[str, Any]]:
    if is_embedded(spark):
        return [json.loads(_probe()())]
    count = min(_MOST_PROBES, max(2, task_slots(spark) or 0))
    with readable_failures():
        found = (
            spark.range(count, numPartitions=count)
            .select(F.udf(_probe(), useArrow=False).asNondeterministic()())
            .collect()
        )
    return [json.loads(text) for text in {row[0] for row in found}]


def check_packages(spark: SparkSession, *more: str) -> None:
    """This package must be the same on the executors, and the others the same to their minor version."""
    if is_embedded(spark):
        return
    ours = json.loads(_probe()())
    for theirs in _executors(spark):
        for name in (*_PACKAGES, *more):
            if theirs[name] is None:
                raise InputError(f"The executor on {theirs['host']} cannot import {name}. {_CURE}")
            if ours[name] != theirs[name] and not {ours[name], theirs[name]} & {"unknown", None}:
                raise InputError(
                    f"The executor on {theirs['host']} has {name} {theirs[name]}, and the driver {ours[name]}. {_CURE}"
                )


def check_cluster(spark: SparkSession, config: Config) -> None:
    compute, is_dynamic = (
        config.compute,
        str(spark.conf.get("spark.dynamicAllocation.enabled", "false")).lower() == "true",
    )
    wanted = 1 if compute.workers == "auto" else compute.workers
    if compute.device == "cuda" and wanted > 1 and not assigns_gpus(spark):
        raise InputError("Several workers on `device: cuda` need a GPU each: set spark.task.resource.gpu.amount=1.")
    if config.model.is_gang and is_dynamic and (wanted > 1 or (compute.workers == "auto" and not is_embedded(spark))):
        raise InputError(
            "Spark cannot start workers together under dynamic allocation. "
            "Set spark.dynamicAllocation.enabled=false, or compute.workers to 1."
        )
    if config.model.is_gang and not is_dynamic:
        wait_for_slots(spark, wanted, f"compute.workers is {compute.workers}")
    check_packages(spark, *["keras"] * config.model.is_network)
    for executor in _executors(spark) if compute.device == "cuda" else []:
        if not executor["gpu"]:
            raise InputError(
                f"compute.device is cuda, but the executor on {executor['host']} has no GPU. "
                "Ask for one with spark.executor.resource.gpu.amount, or set the device to cpu."
            )
