"""How many workers a gang can have, and what Spark gives each."""

import time
from dataclasses import replace

from pyspark import BarrierTaskContext, TaskContext
from pyspark.sql import SparkSession

from sparkml_axnn.config.sections import Compute
from sparkml_axnn.engine.rows import Worker
from sparkml_axnn.errors import InputError

_EXECUTOR_WAIT_SECONDS = 60


def plan_workers(spark: SparkSession, compute: Compute, useful: int, *, together: bool) -> int:
    if compute.device == "cuda" and not spark.conf.get("spark.task.resource.gpu.amount", None):
        if compute.workers not in ("auto", 1):
            raise InputError("Several workers on `device: cuda` need a GPU each: set spark.task.resource.gpu.amount=1.")
        return 1
    workers = max(1, min(useful, task_slots(spark) or 1)) if compute.workers == "auto" else compute.workers
    if workers == 1 or not together:
        return workers
    if str(spark.conf.get("spark.dynamicAllocation.enabled", "false")).lower() == "true":
        raise InputError(
            "Spark cannot start workers together under dynamic allocation. "
            "Set spark.dynamicAllocation.enabled=false, or compute.workers to 1."
        )
    is_embedded = str(spark.conf.get("spark.master", "")).split("[")[0] == "local"
    deadline = time.monotonic() + (0 if is_embedded else _EXECUTOR_WAIT_SECONDS)
    while (slots := task_slots(spark)) is not None and slots < workers:
        if time.monotonic() >= deadline:
            raise InputError(
                f"compute.workers is {workers}, but Spark can run only {slots} tasks at once. "
                "Lower it, or add executors."
            )
        time.sleep(0.5)
    return workers


def task_slots(spark: SparkSession) -> int | None:
    """How many tasks can run at once; unknown over Spark Connect."""
    if not hasattr(spark, "_jsparkSession"):
        return None
    context = spark._jsparkSession.sparkContext()
    return int(context.maxNumConcurrentTasks(context.resourceProfileManager().resourceProfileFromId(0)))


def task_threads() -> int:
    context = TaskContext.get()
    return max(1, context.cpus()) if context else 1


def this_worker(*, together: bool) -> Worker:
    context = TaskContext.get()
    assert context is not None
    gpus = context.resources().get("gpu")
    worker = Worker(context.partitionId(), task_threads(), int(gpus.addresses[0]) if gpus else None)
    if not together:
        return worker
    barrier = BarrierTaskContext.get()
    hosts = [task.address.rsplit(":", 1)[0].strip("[]") for task in barrier.getTaskInfos()]
    return replace(worker, hosts=hosts, gather=barrier.allGather)
