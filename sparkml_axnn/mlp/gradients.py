"""Integrated gradients of a feed-forward network, along straight lines between its scaled inputs."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from sparkml_axnn.mlp.network import Mlp
from sparkml_axnn.predictor import Reference
from sparkml_axnn.whatif import Matrix

_STEPS = 64
_Function = Callable[[NDArray[np.float64]], NDArray[np.float64]]
# Each activation, and its slope in terms of its own value.
_ACTIVATIONS: dict[str, tuple[_Function, _Function]] = {
    "relu": (lambda sums: np.maximum(sums, 0), np.sign),
    "tanh": (np.tanh, lambda value: 1 - value**2),
    "sigmoid": (expit, lambda value: value * (1 - value)),
    "identity": (np.positive, np.ones_like),
}


def network_gradients(
    network: Mlp, loan: Matrix, reference: Reference, player_of: NDArray[np.int32]
) -> NDArray[np.float64]:
    """By player, averaged over the reference rows as starting points."""
    ours, theirs = (network.input_values(rows).T for rows in (loan, reference.matrix))
    bias, weights = network.layers[0][0], network.layers[0][1:]
    start, move = bias + theirs @ weights, (ours - theirs) @ weights
    slopes = sum(_slopes(network, start + (step + 0.5) / _STEPS * move) for step in range(_STEPS)) / _STEPS
    credits = np.average(slopes @ weights.T * (ours - theirs), axis=0, weights=reference.weights)
    return np.asarray(network.spread * np.bincount(player_of[network.column], credits, player_of.max() + 1))


def _slopes(network: Mlp, sums: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of the output, with respect to the first layer's sums."""
    (activate, slope_at), values = _ACTIVATIONS[network.activation], []
    for layer in network.layers[1:]:
        values.append(activate(sums))
        sums = layer[0] + values[-1] @ layer[1:]
    slopes = np.ones_like(sums)
    for layer, value in zip(network.layers[:0:-1], reversed(values), strict=True):
        slopes = slopes @ layer[1:].T * slope_at(value)
    return slopes
