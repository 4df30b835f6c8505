"""Start Spark for a command."""

import logging
import os
import shutil
import sys
from collections.abc import Mapping

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from sparkml_axnn.errors import InputError

log = logging.getLogger(__name__)

_NEEDS_JAVA = (
    "Spark needs Java 17 or 21. "
    "Install one (for example openjdk-17-jre-headless), and put `java` on PATH or set JAVA_HOME."
)
DEFAULTS = {
    "spark.app.name": "sparkml-axnn",
    "spark.sql.ansi.enabled": "true",  # Spark 3 would turn a failed cast into a null.
    "spark.sql.legacy.javaCharsets": "true",  # windows-1252
    "spark.sql.legacy.parquet.nanosAsLong": "true",  # Reading turns them back into timestamps.
}


def submitted_settings() -> dict[str, str] | None:
    """None outside spark-submit."""
    if "PYSPARK_GATEWAY_PORT" not in os.environ:
        return None
    SparkContext._ensure_initialized()
    return dict(SparkConf().getAll())


def start_spark(master: str | None = None, settings: Mapping[str, str] | None = None) -> SparkSession:
    """Embedded on all local cores, unless a master is named here or by spark-submit, whose settings win."""
    asked = dict(settings or {}) | ({"spark.master": master} if master else {})
    if (submitted := submitted_settings()) is not None:
        for key in asked.keys() & submitted.keys():
            if asked[key] != submitted[key]:
                log.warning("spark-submit has set %s, and its value wins.", key)
        return SparkSession.builder.config(map={**DEFAULTS, **asked, **submitted}).getOrCreate()

    home = os.environ.get("JAVA_HOME")
    if not shutil.which(os.path.join(home, "bin", "java") if home else "java"):
        raise InputError(f"No Java was found. {_NEEDS_JAVA}")
    chosen = DEFAULTS | {
        "spark.master": "local[*]",
        "spark.log.level": "OFF",
        "spark.ui.showConsoleProgress": str(sys.stderr.isatty()).lower(),
    }
    if asked.get("spark.master", "local").startswith("local"):
        chosen |= _embedded_settings()
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    try:
        return SparkSession.builder.config(map={**chosen, **asked}).getOrCreate()
    except PySparkRuntimeError as error:
        raise InputError(f"Spark did not start; its own message is above. {_NEEDS_JAVA}") from error


def _embedded_settings() -> dict[str, str]:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.driver.memory": f"{max(1024, memory // 4 >> 20)}m",  # The rest is for the Python workers.
    }
