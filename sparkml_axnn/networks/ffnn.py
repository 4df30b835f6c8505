"""A feed-forward network of dense layers."""

from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from keras import ops

from sparkml_axnn.config.networks import FFNNSettings
from sparkml_axnn.networks.steps import Architecture, Network, Tensors


def _margin(activation: str, layers: Tensors, _fixed: Tensors, x: Any) -> Any:
    for index in range(0, len(layers), 2):
        if index and activation != "identity":
            x = getattr(ops, activation)(x)
        x = layers[index] + ops.matmul(x, layers[index + 1])
    return x[:, 0]


def _penalties(layers: Tensors, _fixed: Tensors) -> tuple[Any, Any, Any]:
    return sum(ops.sum(ops.square(weights)) for weights in layers[1::2]), 0, 0


@cache
def _architecture(activation: str) -> Architecture:
    return Architecture(partial(_margin, activation), _penalties)


def new_ffnn(n_inputs: int, settings: FFNNSettings, rng: np.random.Generator) -> Network:
    """Each layer's bias and then its weights, with Glorot's variance. The margin starts at zero."""
    arrays = []
    for n_in, n_out in pairwise([n_inputs, *settings.hidden_layers, 1]):
        arrays += [np.zeros(n_out), rng.normal(0, (2 / (n_in + n_out)) ** 0.5, (n_in, n_out))]
    arrays[-1] *= 0
    return Network(_architecture(settings.activation), [array.astype(np.float32) for array in arrays], [])
