"""Fit one GAMnet or xNN on top of an offset."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import ops

from sparkml_axnn.config.networks import ProjectionSettings
from sparkml_axnn.networks.bank import N_TRAINED, Bank, directions, new_bank, pruned, shapes
from sparkml_axnn.networks.design import Design
from sparkml_axnn.networks.loop import Loop
from sparkml_axnn.networks.shard import Margin
from sparkml_axnn.networks.steps import Architecture, Network, Tensors

_DENSE_SHARE = 0.6  # of the steps, before the projections are pruned
_RATE_AFTER_PRUNING = 0.4


def _margin(trained: Tensors, fixed: Tensors, x: Any) -> Any:
    """The first ridges have no projection: each reads the input of its own number."""
    bank = Bank(*trained, *fixed[:-1])
    n_projected = bank.projection.shape[1]
    positions = [x[:, : bank.scale.shape[0] - n_projected]]
    if n_projected:
        positions.append(ops.matmul(x, directions(bank, ops)))
    ridges = shapes(bank, ops.concatenate(positions, axis=1), ops)
    return bank.bias + ops.sum(x * (bank.linear * bank.has_linear), axis=1) + ops.sum(ridges, axis=1)


def _penalties(trained: Tensors, fixed: Tensors) -> tuple[Any, Any]:
    bank, membership = Bank(*trained, *fixed[:-1]), fixed[-1]
    squares = sum(ops.sum(ops.square(weights)) for weights in (bank.linear, bank.step, bank.bend))
    return squares, ops.sum(ops.sqrt(ops.matmul(membership, ops.square(directions(bank, ops))) + 1e-6))


_RIDGES = Architecture(_margin, _penalties)


@dataclass
class Learners:
    loop: Loop
    design: Design
    rate: float
    rng: np.random.Generator  # the same on every worker

    def new_gamnet(self, units: int) -> Bank:
        """A ridge for each number, and a linear term for every input."""
        n_inputs = len(self.design.curves)
        reads = np.eye(n_inputs, dtype=np.bool_)[:, self.design.is_number]
        return new_bank(reads, units, np.ones(n_inputs, np.bool_), self.rng)

    def new_xnn(self, ridges: int, units: int) -> Bank:
        n_inputs = len(self.design.curves)
        return new_bank(np.ones((n_inputs, ridges), np.bool_), units, np.zeros(n_inputs, np.bool_), self.rng)

    def margin(self, bank: Bank) -> Margin:
        return self.loop.margin(self._network(bank))

    def fit(self, bank: Bank, offset: Margin, n_steps: int, pruning: ProjectionSettings | None = None) -> Bank:
        """With `pruning`, projections train under a lasso, are pruned, and train on."""
        if pruning is None:
            return self._fit(bank, offset, n_steps, self.rate, 0)
        dense_steps = max(1, int(_DENSE_SHARE * n_steps))
        bank = self._fit(bank, offset, dense_steps, self.rate, pruning.sparsity)
        bank = pruned(bank, self.design.feature, pruning.active_threshold, pruning.max_features)
        return self._fit(bank, offset, max(1, n_steps - dense_steps), _RATE_AFTER_PRUNING * self.rate, 0)

    def _fit(self, bank: Bank, offset: Margin, n_steps: int, rate: float, sparsity: float) -> Bank:
        fitted = Bank(*self.loop.fit(self._network(bank), offset, n_steps, rate, sparsity).trained, *bank[N_TRAINED:])
        return fitted._replace(projection=np.hstack([bank.projection[:, : self._n_direct(bank)], fitted.projection]))

    def _n_direct(self, bank: Bank) -> int:
        """How many leading ridges are a GAMnet's. Multiplying by their identity would cost the features squared."""
        return int(self.design.is_number.sum()) if bank.has_linear.any() else 0

    def _network(self, bank: Bank) -> Network:
        first, feature_of = self._n_direct(bank), self.design.feature
        short = bank._replace(projection=bank.projection[:, first:], reads=bank.reads[:, first:])
        membership = (np.unique(feature_of)[:, None] == feature_of).astype(np.float32)
        return Network(_RIDGES, list(short[:N_TRAINED]), [*short[N_TRAINED:], membership])
