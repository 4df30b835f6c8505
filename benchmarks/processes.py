"""Time calls and whole processes."""

import contextlib
import io
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from benchmarks.workload import WORK

LOG = WORK / "last-command.log"
_BIN = Path(sys.executable).parent


def timed(call: Callable) -> tuple[float, Any]:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):  # progress bars
        start = perf_counter()
        result = call()
        return perf_counter() - start, result


def module(name: str, *arguments: object) -> list[str]:
    return [sys.executable, "-m", name, *map(str, arguments)]


def command(*arguments: object) -> list[str]:
    return module("sparkml_axnn", *arguments)


def submitted(job: str, *arguments: object) -> list[str]:
    return [str(_BIN / "spark-submit"), f"jobs/{job}.py", *map(str, arguments)]


def seconds(process: list[str]) -> float:
    with LOG.open("w") as log:
        elapsed, done = timed(partial(subprocess.run, process, stdout=log, stderr=log))
    if done.returncode:
        raise RuntimeError(f"{' '.join(process)}\n{LOG.read_text()[-3000:]}")
    return elapsed


IN_TASKS = "--conf", "spark.sparkml_axnn.inProcess=false"  # as on a cluster
