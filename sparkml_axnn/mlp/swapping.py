"""Each row's margin with one player at a time taken from another row. Only its share of the first layer changes."""

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.mlp.layers import add_inputs, new_scratch, run_tail
from sparkml_axnn.mlp.network import Mlp
from sparkml_axnn.whatif import Matrix, Other, rows_of_other

_SLAB_ROWS = 2048


def network_swaps(network: Mlp, matrix: Matrix, other: Other, player_of: NDArray[np.int32]) -> NDArray[np.float64]:
    other, weights, scratch = rows_of_other(matrix, other), network.layers[0][1:], new_scratch(network.tail)
    moved = [np.flatnonzero(player_of[network.column] == player) for player in range(player_of.max() + 1)]
    outputs, together = np.empty((1 + len(moved), len(matrix))), np.zeros(len(weights), np.int32)
    for row in range(0, len(matrix), _SLAB_ROWS):
        ours, theirs = (network.input_values(own[row : row + _SLAB_ROWS]) for own in (matrix, other))
        unchanged = network.sums_of(ours, together) + network.first_bias
        for player, inputs in enumerate([np.empty(0, np.intp), *moved]):
            sums = unchanged.copy()
            add_inputs(theirs[inputs] - ours[inputs], weights[inputs], together, sums)
            run_tail(network.tail, sums.ravel(), len(sums), scratch, outputs[player, row:])
    return network.intercept + network.spread * outputs
