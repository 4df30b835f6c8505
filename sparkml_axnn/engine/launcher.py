"""A command's Spark, which starts when it is first needed."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from pyspark.sql import SparkSession

from sparkml_axnn.engine.cluster import works_in_process
from sparkml_axnn.engine.embedded import Host
from sparkml_axnn.engine.local import cores
from sparkml_axnn.engine.preflight import check_packages
from sparkml_axnn.engine.session import DEFAULTS, start_spark

# Each can bring settings that only Spark can tell us. spark-submit sets the first.
_VARIABLES = ("PYSPARK_GATEWAY_PORT", "PYSPARK_SUBMIT_ARGS", "SPARK_HOME", "SPARK_CONF_DIR", "SPARK_LOCAL_DIRS")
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
        if not (
            self.master or self.settings or any(map(os.environ.get, _VARIABLES)) or SparkSession.getActiveSession()
        ):
            return Host(cores(), None, lambda: self.spark)
        given = dict(self.spark.sparkContext.getConf().getAll()) | dict(self.settings)
        governs_files = any(key.startswith(_ABOUT_FILES) and not _is_usual(key, given[key]) for key in given)
        return Host.of(self.spark) if works_in_process(self.spark) and not governs_files else None


def _is_usual(key: str, value: str) -> bool:
    """Spark sets some of Hadoop's S3 settings itself."""
    return DEFAULTS.get(key) == value or key.startswith("spark.hadoop.fs.s3a.")
