"""A command's Spark, which starts when it is first needed."""

import logging
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from pyspark.sql import SparkSession

from sparkml_axnn.engine.cluster import works_in_process
from sparkml_axnn.engine.embedded import Host
from sparkml_axnn.engine.local import cores
from sparkml_axnn.engine.preflight import check_packages
from sparkml_axnn.engine.session import DEFAULTS, start_spark, submitted_settings

_VARIABLES = ("PYSPARK_SUBMIT_ARGS", "SPARK_HOME", "SPARK_CONF_DIR")  # Each can bring settings.
# What spark-submit sets by itself, and what matters only once Spark runs a job.
_IDLE = re.compile(r"spark\.(master|app\.\w+|submit\.\w+|(driver|executor)\.(memory|extraJavaOptions)|log\.level)")
_ABOUT_FILES = (
    "spark.hadoop.",
    "spark.io.encryption.",
    "spark.sql.files.",
    "spark.sql.legacy.",
    "spark.sql.parquet.",
    "spark.sql.session.timeZone",
    "spark.sql.sources.",
)


@dataclass(frozen=True)
class Launcher:
    master: str | None = None
    settings: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def spark(self) -> SparkSession:
        spark = start_spark(self.master, self.settings)
        for echo in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
            logging.getLogger(echo).disabled = True  # PySpark logs there each error that it raises.
        check_packages(spark)
        return spark

    @cached_property
    def host(self) -> Host | None:
        """For reading and writing files in this process. None on a cluster, or where a setting governs files."""
        if threads := self._threads_without_spark():
            return Host(threads, None, lambda: self.spark)
        given = dict(self.spark.sparkContext.getConf().getAll()) | dict(self.settings)
        governs_files = any(key.startswith(_ABOUT_FILES) and not _is_usual(key, given[key]) for key in given)
        return Host.of(self.spark) if works_in_process(self.spark) and not governs_files else None

    def _threads_without_spark(self) -> int | None:
        """Where the master is local, and no other setting needs Spark to honour it."""
        submitted = submitted_settings()
        is_unknown = submitted is None and any(map(os.environ.get, _VARIABLES))
        if is_unknown or os.environ.get("SPARK_LOCAL_DIRS") or SparkSession.getActiveSession():
            return None
        if submitted and (self.master or self.settings):  # Starting Spark tells the user which ones win.
            return None
        given = submitted or {"spark.master": "local[*]", **self.settings}
        local = re.fullmatch(r"local(?:\[(\*|\d+)\])?", self.master or given.get("spark.master", ""))
        if not local or not all(_IDLE.fullmatch(key) or _is_usual(key, given[key]) for key in given):
            return None
        return cores() if local[1] == "*" else int(local[1] or 1)


def _is_usual(key: str, value: str) -> bool:
    """Spark sets some of Hadoop's S3 settings itself."""
    return DEFAULTS.get(key) == value or key.startswith("spark.hadoop.fs.s3a.")
