"""Sum arrays across a gang. The first worker hosts the meeting, so the driver needs no open port."""

import json
import os
import socket
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xgboost import collective, config_context
from xgboost.tracker import RabitTracker

from sparkml_axnn.engine.rows import Worker
from sparkml_axnn.errors import InputError, QualityError

Total = Callable[[NDArray[Any]], NDArray[np.float64]]


class Team(NamedTuple):
    rank: int
    size: int
    allreduce: str | None  # None for a worker that is alone
    total: Total

    def check_agreement(self, digest: str) -> None:
        """Every worker must hold the same hexadecimal `digest` of its weights."""
        digests = self.total(np.eye(self.size)[self.rank] * int(digest[:12], 16))
        if np.ptp(digests):
            raise QualityError("The workers ended with different weights, so the fit is not kept.")

    def stacked(self, own: NDArray[Any]) -> NDArray[Any]:
        """Every worker's rows, in the order of their ranks. It needs the `builtin` all-reduce, which sums bytes too."""
        if self.size == 1:
            return own
        sizes = self.total(np.eye(self.size)[self.rank] * len(own)).astype(np.int64)
        whole = np.zeros((sizes.sum(), *own.shape[1:]), own.dtype)
        whole[sizes[: self.rank].sum() :][: len(own)] = own
        return self.total(whole.view(np.uint8)).view(own.dtype)


ALONE = Team(0, 1, None, np.asarray)


@contextmanager
def joined(worker: Worker, choice: str) -> Iterator[Team]:
    """`choice` is compute.allreduce. Inside `builtin`, XGBoost's own training reduces across the gang too."""
    have_horovod = worker.gather(str(bool(find_spec("horovod")))) if choice != "builtin" else ["False"]
    if choice == "horovod" and "False" in have_horovod:
        raise InputError(
            f"compute.allreduce is horovod, but the worker on {worker.hosts[have_horovod.index('False')]} "
            "does not have Horovod. Install it on every executor, or use builtin."
        )
    if len(worker.hosts) == 1:
        yield ALONE
    elif "False" in have_horovod:
        with _xgboost_total(worker) as total:
            yield Team(worker.rank, len(worker.hosts), "builtin", total)
    else:
        from sparkml_axnn.engine.horovod import horovod_total

        with horovod_total(worker) as total:
            yield Team(worker.rank, len(worker.hosts), "horovod", total)


@contextmanager
def _xgboost_total(worker: Worker) -> Iterator[Total]:
    tracker = None
    if worker.rank == 0:
        tracker = RabitTracker(n_workers=len(worker.hosts), host_ip=worker.hosts[0], sortby="task")
        tracker.start()
    address = json.loads(worker.gather(json.dumps(tracker.worker_args() if tracker else {}))[0])
    with config_context(verbosity=0), collective.CommunicatorContext(**address, dmlc_task_id=f"{worker.rank:06}"):
        if sys.platform == "linux" and worker.hosts[worker.rank] in ("127.0.0.1", "localhost", "::1"):
            _keep_to_loopback()
        yield lambda values: collective.allreduce(values, collective.Op.SUM).reshape(values.shape)
    if tracker:
        tracker.wait_for()


def _keep_to_loopback() -> None:
    """XGBoost has each worker listen on every interface, with no setting for that, so the socket is confined after."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):  # It may have been closed since.
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                with socket.socket(fileno=os.dup(descriptor)) as copy:
                    is_open = copy.family in (socket.AF_INET, socket.AF_INET6) and copy.getsockname()[0] in (
                        "0.0.0.0",
                        "::",
                    )
                    if is_open and copy.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                        copy.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
