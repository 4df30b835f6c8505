"""The data-parallel training loop.

An all-reduce costs more than a step of so small a network. So each worker takes a run of steps on its share of the
batch, and the workers then average their state. All take the same steps, and decide from all-reduced figures alone.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import ops, tree
from numpy.typing import NDArray

from sparkml_axnn.config.networks import Optimizer
from sparkml_axnn.errors import InputError
from sparkml_axnn.networks.shard import Margin, Shard
from sparkml_axnn.networks.steps import Network, compiled_descent, compiled_margin

_RUN, _WARM_UP, _CHECKS = 50, 100, 12
_BLOCK_ROWS = 2048


def _tensors(arrays: Any) -> Any:
    return tree.map_structure(ops.convert_to_tensor, arrays)


@dataclass
class Loop:
    shard: Shard
    optimizer: Optimizer
    batch_size: int  # across the workers
    l2: float
    rng: np.random.Generator  # this worker's own, for its batches

    def margin(self, network: Network, rows: slice = slice(None)) -> Margin:
        x, tensors = self.shard.x[rows], _tensors([network.trained, network.fixed])
        margin, forward = np.empty(len(x)), compiled_margin(network.architecture)
        for start in range(0, len(x), _BLOCK_ROWS):  # Blocks of one size compile once.
            block = x[start : start + _BLOCK_ROWS]
            padded = np.pad(block, ((0, _BLOCK_ROWS - len(block)), (0, 0)))
            margin[start : start + _BLOCK_ROWS] = ops.convert_to_numpy(forward(*tensors, padded))[: len(block)]
        return margin

    def fit(self, network: Network, offset: Margin, n_steps: int, rate: float, sparsity: float = 0) -> Network:
        """Returns the last checkpoint, which has settled, unless the best on validation beats it by a standard error."""
        shard, held_out = self.shard, self.shard.validation
        descend = compiled_descent(network.architecture, self.optimizer, shard.is_binary)
        zeros = [np.zeros_like(array) for array in network.trained]
        state, fixed = _tensors([[network.trained, zeros, zeros, network.trained], network.fixed])
        size, offsets = -(-self.batch_size // shard.team.size), offset.astype(np.float32)
        schedule = self._schedule(n_steps, rate, sparsity)
        # Noisy data is often fitted best early, so those runs are checked more closely.
        checked = {*np.linspace(0, len(schedule), _CHECKS + 1).astype(int), *(2 ** np.arange(8))}

        best, best_margin, best_loss = network, offset[held_out], np.inf
        for run, settings in enumerate(schedule, 1):
            if shard.n_training:
                state = descend(state, fixed, shard.batches(offsets, _RUN, size, self.rng), settings)
            if shard.team.size > 1:
                state = self._averaged(state)
            if run in checked and settings[-1, 2] == schedule[-1, -1, 2]:
                checkpoint = network._replace(trained=[ops.convert_to_numpy(tensor) for tensor in state[-1]])
                margin = offset[held_out] + self.margin(checkpoint, held_out)
                with np.errstate(all="ignore"):
                    loss = shard.loss(margin, held_out)
                if not np.isfinite(loss):
                    raise InputError(f"The fit diverged at a learning rate of {rate:g}. Lower model.learning_rate.")
                if loss < best_loss:
                    best, best_margin, best_loss = checkpoint, margin, loss
        return best if shard.is_better(best_margin, margin, 1) else checkpoint

    def _schedule(self, n_steps: int, rate: float, sparsity: float) -> NDArray[np.float32]:
        """(runs, steps, 4): a rate that falls along a cosine, and the prices of the three penalties."""
        counts = np.arange(-(-n_steps // _RUN) * _RUN)
        rates = rate * np.minimum(1, (counts + 1) / _WARM_UP) * (1 + np.cos(np.pi * counts / len(counts))) / 2
        # The lasso waits, or it would collapse the projections before a weak interaction has pulled on them.
        sparsities = sparsity * np.clip(3 * counts / len(counts) - 1, 0, 1)
        n_rows = self.shard.effective_rows
        columns = np.broadcast_arrays(rates, self.l2 / n_rows, sparsities, n_rows**-0.5)
        return np.stack(columns, axis=1, dtype=np.float32).reshape(-1, _RUN, 4)

    def _averaged(self, state: Any) -> Any:
        shard, arrays = self.shard, [np.asarray(tensor) for tensor in tree.flatten(state)]
        own = np.concatenate(arrays, axis=None, dtype=np.float64) * (shard.n_training / shard.all_training)
        pieces = np.split(shard.team.total(own).astype(np.float32), np.cumsum([array.size for array in arrays]))
        shaped = [piece.reshape(array.shape) for piece, array in zip(pieces, arrays, strict=False)]
        return _tensors(tree.pack_sequence_as(state, shaped))
