"""A bank of ridges, which is a GAMnet, an xNN or a whole AxNN, with all its subnetworks in one tensor.

    margin = bias + x . linear + the sum over ridges k and units u of  step[k, u] z / r + bend[k, u] (r - 1),
    where z = scale[k, u] t_k + shift[k, u],  r = sqrt(1 + z^2),  and t_k = x . projection[:, k] at unit length.

Each unit is a smooth step and a smooth |z| for the price of one square root, so it fits kinks as well as curves.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.networks.design import Design

Array = NDArray[np.float32]
N_TRAINED = 7  # the fields that come first


class Bank(NamedTuple):
    bias: Array  # ()
    linear: Array  # (inputs,)
    projection: Array  # (inputs, ridges)
    scale: Array  # (ridges, units), as are the next three
    shift: Array
    step: Array
    bend: Array
    # 0/1 masks of what is in use, shaped as `linear`, `projection` and `scale`
    has_linear: Array
    reads: Array
    has_unit: Array

    @property
    def n_ridges(self) -> int:
        return len(self.scale)

    @property
    def size(self) -> int:
        """The number of parameters in use."""
        return int(1 + self.has_linear.sum() + self.reads.sum() + 4 * self.has_unit.sum())

    def times(self, weight: float) -> "Bank":
        return self._replace(
            **{name: getattr(self, name) * np.float32(weight) for name in ("bias", "linear", "step", "bend")}
        )

    def only(self, ridges: NDArray[np.bool_]) -> "Bank":
        by_ridge = {name: getattr(self, name)[ridges] for name in ("scale", "shift", "step", "bend", "has_unit")}
        return self._replace(projection=self.projection[:, ridges], reads=self.reads[:, ridges], **by_ridge)


def directions(bank: Bank, ops: Any = np) -> Any:
    """`ops` is numpy or `keras.ops`, so that training and saving share one formula."""
    kept = bank.projection * bank.reads
    return kept / ops.sqrt(ops.sum(ops.square(kept), axis=0) + 1e-12)


def shapes(bank: Bank, positions: Any, ops: Any = np) -> Any:
    """Each ridge's value at (rows, ridges) positions."""
    by_unit = (bank.scale, bank.shift, bank.step * bank.has_unit, bank.bend * bank.has_unit)
    scale, shift, step, bend = (ops.expand_dims(ops.transpose(weights), 1) for weights in by_unit)
    z = ops.expand_dims(positions, 0) * scale + shift
    r = ops.sqrt(1 + ops.square(z))
    return ops.sum(step * z / r + bend * (r - 1), axis=0)


def new_bank(reads: NDArray[np.bool_], units: int, has_linear: NDArray[np.bool_], rng: np.random.Generator) -> Bank:
    """A bank whose margin starts at zero."""
    shape = (reads.shape[1], -(-units // 4) * 4)  # Banks of nearly one size then share their compiled code.
    scale = rng.uniform(0.5, 1.5, shape)
    centres = np.resize(np.linspace(-1.5, 1.5, units), shape[1]) + rng.normal(0, 0.2, shape)
    projection = np.where(reads.sum(axis=0) == 1, 1, rng.normal(size=reads.shape)) * reads
    arrays = (
        0,
        np.zeros(len(reads)),
        projection / np.linalg.norm(projection, axis=0),
        scale,
        -scale * centres,
        np.zeros(shape),
        np.zeros(shape),
        has_linear,
        reads,
        np.broadcast_to(np.arange(shape[1]) < units, shape),
    )
    return Bank(*(np.array(array, np.float32) for array in arrays))


def joined(banks: Sequence[Bank]) -> Bank:
    """The bank whose margin is the sum of theirs."""
    units = max(bank.scale.shape[1] for bank in banks)

    def stacked(name: str) -> Array:
        return np.concatenate(
            [np.pad(getattr(bank, name), ((0, 0), (0, units - bank.scale.shape[1]))) for bank in banks]
        )

    return Bank(
        bias=np.array(sum(bank.bias for bank in banks), np.float32),
        linear=np.sum([bank.linear * bank.has_linear for bank in banks], axis=0),
        projection=np.hstack([directions(bank) for bank in banks]),
        has_linear=np.max([bank.has_linear for bank in banks], axis=0),
        reads=np.hstack([bank.reads for bank in banks]),
        **{name: stacked(name) for name in ("scale", "shift", "step", "bend", "has_unit")},
    )


def pruned(bank: Bank, design: Design, threshold: float, most_features: int) -> Bank:
    """Each ridge keeps its largest feature, and those of the next few whose share of its spread reaches `threshold`."""
    sizes = design.membership @ (design.variance[:, None] * directions(bank) ** 2)
    rank = np.argsort(np.argsort(-sizes, axis=0, kind="stable"), axis=0)
    kept = (rank == 0) | ((rank < most_features) & (sizes >= threshold**2 * sizes.sum(axis=0)))
    reads = bank.reads * design.membership.T.dot(kept)
    return bank._replace(projection=directions(bank) * reads, reads=reads)
