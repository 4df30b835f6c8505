"""Fit one GAMnet or xNN on top of an offset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from sparkml_axnn.config.networks import ProjectionSettings
from sparkml_axnn.networks.bank import N_TRAINED, Bank, directions, joined, new_bank, pruned, shapes
from sparkml_axnn.networks.design import Design
from sparkml_axnn.networks.loop import Loop
from sparkml_axnn.networks.shard import Margin
from sparkml_axnn.networks.steps import Architecture, Network, Tensors

_DENSE_SHARE = 0.6  # of the steps, before the projections are pruned
_RATE_AFTER_PRUNING = 0.4
_SCREENING_ROWS = 2048
_LARGE_CATEGORY, _STANDARD_ERRORS = 8, 1.25
_PROBE_GAP = 0.5
_PROBES = _PROBE_GAP * np.arange(-3, 4, dtype=np.float32)[:, None]


def _margin(trained: Tensors, fixed: Tensors, x: Any) -> Any:
    bank, direct = Bank(*trained, *fixed[:-3]), fixed[-3]
    positions = [ops.take(x, direct, axis=1)]
    if bank.projection.shape[1]:
        positions.append(ops.matmul(x, directions(bank, ops)))
    ridges = shapes(bank, ops.concatenate(positions, axis=1), ops)
    return bank.bias + ops.sum(x * (bank.linear * bank.has_linear), axis=1) + ops.sum(ridges, axis=1)


def _penalties(trained: Tensors, fixed: Tensors) -> tuple[Any, Any, Any]:
    """The third holds a large category at zero unless its pull on the loss is more than noise would give."""
    bank, (direct, membership, levels) = Bank(*trained, *fixed[:-3]), fixed[-3:]
    # A flag's one weight carries a whole effect, which a subnetwork spreads over many.
    squares = ops.sum(ops.square(bank.step) + ops.square(bank.bend)) + ops.sum(ops.square(bank.linear)) / 10
    projected = ops.square(directions(bank, ops))
    lasso = ops.sum(ops.sqrt(ops.matmul(membership, projected) + 1e-6))
    if not levels.shape[0]:
        return squares, lasso, 0
    values = shapes(bank, _PROBES, ops)[:, direct.shape[0] :]
    slopes = ops.sqrt(ops.mean(ops.square(values[1:] - values[:-1]), axis=0) + 1e-6) / _PROBE_GAP
    in_ridges = ops.sum(slopes * ops.sqrt(ops.matmul(levels, projected) + 1e-6))
    alone = ops.sum(ops.sqrt(ops.sum(levels * ops.square(bank.linear), axis=1) + 1e-6))
    return squares, lasso, _STANDARD_ERRORS * (in_ridges + alone)


_RIDGES = Architecture(_margin, _penalties)


@dataclass
class Learners:
    loop: Loop
    design: Design
    rate: float
    rng: np.random.Generator  # the same on every worker
    usable: NDArray[np.bool_]  # by input

    def new_gamnet(self, units: int) -> Bank:
        """A ridge for each number, and a linear term for every input."""
        reads = np.eye(len(self.usable), dtype=np.bool_)[:, self.design.is_number & self.usable]
        return new_bank(reads, units, self.usable, self.rng)

    def new_xnn(self, ridges: int, units: int) -> Bank:
        bank = new_bank(np.tile(self.usable[:, None], ridges), units, np.zeros_like(self.usable), self.rng)
        # All the dummies of a category start with the weight of one number.
        scaled = bank._replace(projection=bank.projection * np.sqrt(self.design.variance, dtype=np.float32)[:, None])
        return bank._replace(projection=directions(scaled))

    def unpruned(self, xnn: Bank) -> Bank:
        return xnn._replace(reads=np.tile(self.usable[:, None], xnn.n_ridges).astype(np.float32))

    def margin(self, bank: Bank) -> Margin:
        return self.loop.margin(self._network(bank))

    def fit(self, bank: Bank, offset: Margin, n_steps: int, pruning: ProjectionSettings | None = None) -> Bank:
        """With `pruning`, projections train under a lasso, are pruned, and train on."""
        if pruning is None:
            return self._fit(bank, offset, n_steps, self.rate, 0)
        dense_steps = max(1, int(_DENSE_SHARE * n_steps))
        bank = self._fit(bank, offset, dense_steps, self.rate, pruning.sparsity)
        bank = pruned(bank, self.design, pruning.active_threshold, pruning.max_features)
        return self._fit(bank, offset, max(1, n_steps - dense_steps), _RATE_AFTER_PRUNING * self.rate, 0)

    def _fit(self, bank: Bank, offset: Margin, n_steps: int, rate: float, sparsity: float) -> Bank:
        fitted = Bank(*self.loop.fit(self._network(bank), offset, n_steps, rate, sparsity).trained, *bank[N_TRAINED:])
        return fitted._replace(projection=np.hstack([bank.projection[:, : len(self._direct(bank))], fitted.projection]))

    def _direct(self, bank: Bank) -> NDArray[np.intp]:
        """The inputs of the leading ridges that are a GAMnet's. To project them would cost the features squared."""
        return np.flatnonzero(self.design.is_number & (bank.has_linear > 0))

    def _network(self, bank: Bank) -> Network:
        direct = self._direct(bank)
        short = bank._replace(projection=bank.projection[:, len(direct) :], reads=bank.reads[:, len(direct) :])
        membership = self.design.membership
        large = membership[membership.sum(axis=1) >= _LARGE_CATEGORY] * ~self.design.is_number
        levels = (large * (large @ self.design.variance)[:, None]).astype(np.float32)
        fixed = [*short[N_TRAINED:], direct.astype(np.int32), membership, levels]
        return Network(_RIDGES, list(short[:N_TRAINED]), fixed)

    def narrowed(self, gamnets: Sequence[Bank], n_features: int) -> "Learners":
        """Learners that read only the features with the largest main effects."""
        shard, membership = self.loop.shard, self.design.membership
        if len(membership) <= n_features or not gamnets:
            return self
        rows, bank = slice(min(shard.n_training, _SCREENING_ROWS)), joined(gamnets)
        x, weight = shard.x[rows], shard.weight[rows]
        effects = (x * bank.linear + shapes(bank, x @ directions(bank)) @ bank.reads.T) @ membership.T
        sums = shard.team.total(np.array([weight @ effects**power for power in range(3)], np.float64))
        variances = sums[2] / sums[0] - (sums[1] / sums[0]) ** 2
        return replace(self, usable=membership[np.argsort(-variances, kind="stable")[:n_features]].sum(axis=0) > 0)
