"""What kind of Spark this is, how many workers a gang can have, and what Spark gives each."""

from dataclasses import replace

from pyspark import BarrierTaskContext, TaskContext
from pyspark.sql import SparkSession

from sparkml_axnn.config.sections import Compute
from sparkml_axnn.engine.rows import Worker

_IN_PROCESS = "spark.sparkml_axnn.inProcess"


def is_embedded(spark: SparkSession) -> bool:
    return not is_connect(spark) and str(spark.conf.get("spark.master", "")).split("[")[0] == "local"


def is_connect(spark: SparkSession) -> bool:
    return not hasattr(spark, "_jsparkSession")


def works_in_process(spark: SparkSession) -> bool:
    """Whether encoded rows leave an embedded Spark. Threads then do the work of tasks, and no worker opens a port."""
    return is_embedded(spark) and str(spark.conf.get(_IN_PROCESS, "true")).lower() == "true"


def plan_workers(spark: SparkSession, compute: Compute, useful: int) -> int:
    if compute.workers != "auto":
        return compute.workers
    return 1 if compute.device == "cuda" and not assigns_gpus(spark) else max(1, min(useful, task_slots(spark) or 1))


def assigns_gpus(spark: SparkSession) -> bool:
    return bool(spark.conf.get("spark.task.resource.gpu.amount", None))


def task_slots(spark: SparkSession) -> int | None:
    """How many tasks can run at once; unknown over Spark Connect."""
    if is_connect(spark):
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
