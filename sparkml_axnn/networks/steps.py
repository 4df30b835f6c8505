"""The compiled code: a network's margin, and many steps of descent in one call."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate, pairwise
from math import prod
from typing import Any, NamedTuple

import numpy as np
from keras import ops
from numpy.typing import NDArray

from sparkml_axnn.config.networks import Optimizer
from sparkml_axnn.networks.backend import compiled, gradients

_AVERAGE_DECAY = 0.98
Tensors = Sequence[Any]


class Architecture(NamedTuple):
    """Functions of a network's trained and fixed tensors."""

    margin: Callable[[Tensors, Tensors, Any], Any]  # and of the inputs
    # A sum of squares, a lasso, and a lasso whose price is the standard error of a gradient.
    penalties: Callable[[Tensors, Tensors], tuple[Any, Any, Any]]


class Network(NamedTuple):
    architecture: Architecture
    trained: list[NDArray[np.float32]]
    fixed: list[NDArray[Any]]


def flat(arrays: Tensors, xp: Any = np) -> Any:
    """`xp` is numpy or `keras.ops`."""
    return xp.concatenate([xp.reshape(array, [prod(array.shape)]) for array in arrays])


def shaped(vector: Any, like: Tensors, xp: Any = np) -> list[Any]:
    ends = pairwise(accumulate((prod(array.shape) for array in like), initial=0))
    return [xp.reshape(vector[start:stop], array.shape) for (start, stop), array in zip(ends, like, strict=True)]


def _blend(old: Any, new: Any, decay: float) -> Any:
    return decay * old + (1 - decay) * new


def _direction(optimizer: Optimizer, slope: Any, first: Any, second: Any) -> tuple[Any, Any, Any]:
    """A step's direction, and the optimizer's two moments after it. Keras' own cannot run inside such a loop."""
    if optimizer == "adadelta":
        second = _blend(second, ops.square(slope), 0.95)
        direction = slope * ops.sqrt((first + 1e-6) / (second + 1e-6))
        return direction, _blend(first, ops.square(direction), 0.95), second
    first, second = _blend(first, slope, 0.9), _blend(second, ops.square(slope), 0.99)
    if optimizer == "sgd":
        return first, first, second
    return (first if optimizer == "adam" else slope) / (ops.sqrt(second) + 1e-10), first, second


@cache
def compiled_margin(architecture: Architecture) -> Any:
    return compiled(architecture.margin)


@cache
def compiled_descent(architecture: Architecture, optimizer: Optimizer, is_binary: bool) -> Any:
    """One step for each batch.

    The state's four rows are the flat weights, the optimizer's two moments, and the weights' running mean.
    """

    def objective(trained: Tensors, fixed: Tensors, batch: Tensors, prices: Tensors) -> Any:
        x, label, weight, offset = batch
        margin = offset + architecture.margin(trained, fixed, x)
        loss = ops.mean(
            weight * (ops.softplus(margin) - label * margin if is_binary else ops.square(margin - label) / 2)
        )
        spread = ops.sqrt(ops.mean(weight * ops.square((ops.sigmoid(margin) if is_binary else margin) - label)))
        # The prices follow the noise, so that one setting suits noisy and exact targets alike.
        noises = [0.5 if is_binary else ops.stop_gradient(loss), ops.stop_gradient(loss), ops.stop_gradient(spread)]
        terms = zip(prices, noises, architecture.penalties(trained, fixed), strict=True)
        return loss + sum(price * noise * penalty for price, noise, penalty in terms)

    def descend(state: Any, like: Tensors, fixed: Tensors, batches: Tensors, schedule: Any) -> Any:
        def step(index: Any, state: Any) -> Any:
            weights, first, second, average = state
            rate, *prices = ops.unstack(schedule[index], 4)
            batch = [array[index] for array in batches]
            slopes = gradients(lambda trained: objective(trained, fixed, batch, prices), shaped(weights, like, ops))
            direction, first, second = _direction(optimizer, flat(slopes, ops), first, second)
            weights -= rate * direction
            return [weights, first, second, _blend(average, weights, _AVERAGE_DECAY)]

        return ops.stack(ops.fori_loop(0, schedule.shape[0], step, list(ops.unstack(state, 4))))

    return compiled(descend)
