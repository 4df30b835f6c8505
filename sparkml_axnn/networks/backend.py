"""The few things that `keras.ops` leaves to its backend: compiling, gradients and devices."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

import keras

from sparkml_axnn.errors import InputError

_ON_JAX = keras.backend.backend() == "jax"
if _ON_JAX:
    import jax
else:
    import tensorflow as tf


def compiled(function: Callable[..., Any]) -> Any:
    return jax.jit(function) if _ON_JAX else tf.function(function, jit_compile=True, autograph=False)


def gradients(objective: Callable[[Sequence[Any]], Any], tensors: Sequence[Any]) -> Any:
    if _ON_JAX:
        return jax.grad(objective)(tensors)
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        value = objective(tensors)
    return tape.gradient(value, tensors, unconnected_gradients="zero")


def on_device(device: str, gpu: int | None, threads: int) -> AbstractContextManager[Any]:
    """Left to itself, TensorFlow would take every core and GPU, or fall back to the CPU."""
    gpus = (
        [found for found in jax.devices() if found.platform == "gpu"]
        if _ON_JAX
        else tf.config.list_physical_devices("GPU")
    )
    if device == "cuda" and (gpu or 0) >= len(gpus):
        raise InputError(
            f"compute.device is cuda, but Keras cannot use GPU {gpu or 0} on this worker. "
            "Check its driver, or set the device to cpu."
        )
    index = gpu or 0
    if not _ON_JAX:
        with suppress(RuntimeError):  # A process that has already run TensorFlow keeps its settings.
            tf.config.threading.set_intra_op_parallelism_threads(threads)
            tf.config.threading.set_inter_op_parallelism_threads(1)
            for found in gpus:
                tf.config.experimental.set_memory_growth(found, True)
            if device == "cuda" and gpu is not None:
                tf.config.set_visible_devices(gpus[gpu], "GPU")
        if device == "cuda":
            if gpus[index] not in (visible := tf.config.get_visible_devices("GPU")):
                raise InputError(
                    f"This Python process has already hidden GPU {index} from TensorFlow. "
                    "On Spark, set spark.python.worker.reuse=false."
                )
            index = visible.index(gpus[index])
    scope: AbstractContextManager[Any] = keras.device(f"gpu:{index}" if device == "cuda" else "cpu:0")
    return scope
