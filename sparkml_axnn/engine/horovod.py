"""Horovod's all-reduce inside a Spark gang: over Gloo, or over NCCL where it was built for GPUs."""

import os
import socket
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Thread

import horovod.tensorflow as hvd
import numpy as np
import psutil
import tensorflow as tf
from horovod.runner.common.util.hosts import HostInfo, get_host_assignments
from horovod.runner.gloo_run import create_run_env_vars, create_slot_env_vars
from horovod.runner.http.http_server import RendezvousHandler, RendezvousHTTPServer
from numpy.typing import NDArray

from sparkml_axnn.engine.rows import Worker
from sparkml_axnn.errors import InputError


@contextmanager
def horovod_total(worker: Worker) -> Iterator[Callable[[NDArray[np.float64]], NDArray[np.float64]]]:
    hosts, host = worker.hosts, worker.hosts[worker.rank]
    slots = get_host_assignments([HostInfo(*counted) for counted in Counter(hosts).items()], len(hosts))
    own_slot = [slot for slot in slots if slot.hostname == host][hosts[: worker.rank].count(host)]
    with ExitStack() as cleanup:
        port = 0
        if worker.rank == 0:  # Horovod's own launcher would listen on every interface.
            server = cleanup.enter_context(RendezvousHTTPServer((host, 0), RendezvousHandler, False))
            server.init(slots)
            Thread(target=server.serve_forever, daemon=True).start()
            cleanup.callback(server.shutdown)
            port = server.server_port
        meeting = create_run_env_vars(hosts[0], [_interface_of(host)], worker.gather(str(port))[0])
        os.environ.update(meeting | create_slot_env_vars(own_slot))
        hvd.init()
        cleanup.callback(hvd.shutdown)
        yield lambda values: hvd.allreduce(tf.constant(values), op=hvd.Sum).numpy()
        worker.gather("done")  # One worker's shutdown would abort another's last all-reduce.


def _interface_of(host: str) -> str:
    address = socket.gethostbyname(host)
    for name, entries in psutil.net_if_addrs().items():
        if any(entry.address == address for entry in entries):
            return str(name)
    raise InputError(
        f"No network interface has the executor's address {address}, so Horovod cannot listen there. "
        "Set SPARK_LOCAL_IP on the executors, or compute.allreduce to builtin."
    )
