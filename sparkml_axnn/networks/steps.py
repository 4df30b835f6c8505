"""The compiled code: a network's margin, and many steps of descent in one call."""

from collections.abc import Callable, Sequence
from functools import cache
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
    """One step for each batch. The state is the weights, the optimizer's two moments, and the weights' running mean."""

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

    def descend(state: Any, fixed: Tensors, batches: Tensors, schedule: Any) -> Any:
        def step(index: Any, state: Any) -> Any:
            weights, first, second, average = state
            rate, *prices = ops.unstack(schedule[index], 4)
            batch = [array[index] for array in batches]
            slopes = gradients(lambda trained: objective(trained, fixed, batch, prices), weights)
            moves = [_direction(optimizer, *each) for each in zip(slopes, first, second, strict=True)]
            directions, first, second = map(list, zip(*moves, strict=True))
            weights = [weight - rate * direction for weight, direction in zip(weights, directions, strict=True)]
            average = [_blend(*pair, _AVERAGE_DECAY) for pair in zip(average, weights, strict=True)]
            return [weights, first, second, average]

        return ops.fori_loop(0, schedule.shape[0], step, state)

    return compiled(descend)
