"""A standalone master with two workers, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil
import pyspark
import pytest

ROOT, BIN = Path(__file__).parents[2], Path(sys.executable).parent
ENVIRONMENT = os.environ | {
    "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_HOME": pyspark.__path__[0],
}


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError, psutil.Error):
            if found := condition():
                return found
        time.sleep(0.05)
    raise TimeoutError(condition)


def kill(process):
    """It, and all that it started."""
    with suppress(psutil.NoSuchProcess):
        for own in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                own.kill()


@contextmanager
def running(command, log, **options):
    with log.open("w") as output:
        process = psutil.Popen(
            list(map(str, command)), stdout=output, stderr=subprocess.STDOUT, **{"env": ENVIRONMENT} | options
        )
    try:
        yield process
    finally:
        kill(process)
        process.wait()


class Cluster:
    def __init__(self, folder, url, workers):
        self.folder, self.url, self.workers = folder, url, workers

    def executors(self):
        return [child for worker in self.workers for child in worker.children() if "--executor-id" in child.cmdline()]

    def submit(self, log, job, *arguments, options=(), **more):
        settings = {
            "ui.enabled": "false",
            "driver.host": "127.0.0.1",
            "scheduler.minRegisteredResourcesRatio": 1,
            "cores.max": 2,
        }
        confs = [word for key, value in settings.items() for word in ("--conf", f"spark.{key}={value}")]
        return running(
            [BIN / "spark-submit", "--master", self.url, *confs, *options, ROOT / "jobs" / f"{job}.py", *arguments],
            log,
            **more,
        )

    def run(self, log, *arguments, **options):
        with self.submit(log, *arguments, **options) as driver:
            return driver.wait(300), log.read_text()


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    folder, (port, page, *pages) = tmp_path_factory.mktemp("cluster"), free_ports(4)
    url, opener = f"spark://127.0.0.1:{port}", build_opener(ProxyHandler({}))
    environment = ENVIRONMENT | {
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "SPARK_LOCAL_DIRS": str(folder),
    }

    def start(role, page, *options):
        program = f"org.apache.spark.deploy.{role.lower()}.{role}"
        command = [BIN / "spark-class", program, "--host", "127.0.0.1", "--webui-port", page, *options]
        return stack.enter_context(running(command, folder / f"{page}.log", env=environment))

    with ExitStack() as stack:
        start("Master", page, "--port", port)
        wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)
        workers = [
            start("Worker", own, "--cores", 1, "--memory", "2g", "--work-dir", folder / f"work-{own}", url)
            for own in pages
        ]
        wait_for(lambda: json.load(opener.open(f"http://127.0.0.1:{page}/json/"))["aliveworkers"] == 2)
        yield Cluster(folder, url, workers)
