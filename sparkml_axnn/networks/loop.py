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
from sparkml_axnn.networks.steps import Network, compiled_descent, compiled_margin, flat, shaped

_RUN, _WARM_UP, _CHECKS = 50, 100, 12
_BLOCK_VALUES, _CHECKED_ROWS = 1 << 17, 40_000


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
        size = max(2048, min(len(self.shard.x) // 16, _BLOCK_VALUES // x.shape[1]))  # Blocks of one size compile once.
        for start in range(0, len(x), size):
            block = x[start : start + size]
            padded = np.pad(block, ((0, size - len(block)), (0, 0)))
            margin[start : start + size] = ops.convert_to_numpy(forward(*tensors, padded))[: len(block)]
        return margin

    def fit(self, network: Network, offset: Margin, n_steps: int, rate: float, sparsity: float = 0) -> Network:
        """Returns the last, settled checkpoint, unless the best on validation beats it by a standard error."""
        shard, first = self.shard, self.shard.n_training
        held_out = slice(first, first + _CHECKED_ROWS // shard.team.size)  # Rows lie in the order of their hashes.
        descend = compiled_descent(network.architecture, self.optimizer, shard.is_binary)
        state = np.array([1, 0, 0, 1], np.float32)[:, None] * flat(network.trained)
        constants = _tensors([network.trained, network.fixed])
        size, offsets = -(-self.batch_size // shard.team.size), offset.astype(np.float32)
        schedule = self._schedule(n_steps, rate, sparsity)
        # Noisy data is often fitted best early, so those runs are checked more closely.
        checked = {*np.linspace(0, len(schedule), _CHECKS + 1).astype(int), *(2 ** np.arange(8))}

        best, best_margin, best_loss = network, offset[held_out], np.inf
        for run, settings in enumerate(schedule, 1):
            if shard.n_training:
                state = np.asarray(descend(state, *constants, shard.batches(offsets, _RUN, size, self.rng), settings))
            if shard.team.size > 1:
                state = shard.team.total(state * np.float64(shard.n_training / shard.all_training)).astype(np.float32)
            if run in checked and settings[-1, 2] == schedule[-1, -1, 2]:
                checkpoint = network._replace(trained=shaped(state[-1], network.trained))
                margin = offset[held_out] + self.margin(checkpoint, held_out)
                with np.errstate(all="ignore"):
                    loss = shard.loss(margin, held_out)
                if not np.isfinite(loss):
                    raise InputError(f"The fit diverged at a learning rate of {rate:g}. Lower model.learning_rate.")
                if loss < best_loss:
                    best, best_margin, best_loss = checkpoint, margin, loss
        return best if shard.is_better(best_margin, margin, held_out, 1) else checkpoint

    def _schedule(self, n_steps: int, rate: float, sparsity: float) -> NDArray[np.float32]:
        """(runs, steps, 4): a rate that falls along a cosine, and the prices of the three penalties."""
        counts = np.arange(-(-n_steps // _RUN) * _RUN)
        rates = rate * np.minimum(1, (counts + 1) / _WARM_UP) * (1 + np.cos(np.pi * counts / len(counts))) / 2
        # The lasso waits, or it would collapse the projections before a weak interaction has pulled on them.
        sparsities = sparsity * np.clip(3 * counts / len(counts) - 1, 0, 1)
        n_rows = self.shard.effective_rows
        columns = np.broadcast_arrays(rates, self.l2 / n_rows, sparsities, n_rows**-0.5)
        return np.stack(columns, axis=1, dtype=np.float32).reshape(-1, _RUN, 4)
