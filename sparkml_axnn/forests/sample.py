"""The training rows as the trees see them: binned, with whole-number weights, and drawn anew for each tree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import pdtr

from sparkml_axnn.engine.allreduce import Total
from sparkml_axnn.features.bins import bins_of
from sparkml_axnn.features.hashing import Hashes
from sparkml_axnn.forests.splitting import COUNT, LINE, ROW, TOTAL, WEIGHT
from sparkml_axnn.jit import kernel

_EXACT_SUM = 2.0**47  # Doubles add whole numbers exactly up to 2^53, which leaves room for any bootstrap.
_MOST_DRAWS = 20


class Sample(NamedTuple):
    bins: NDArray[np.unsignedinteger]  # (row, column)
    lot: Hashes
    amounts: NDArray[np.float64]  # (row, [weight, weight times label]), both whole numbers


class LabelScale(NamedTuple):
    """The label is `zero` + `unit` times the ratio of the two amounts."""

    zero: float
    unit: float


def binned(matrix: NDArray[np.float32], edges: list[NDArray[np.float32]]) -> NDArray[np.unsignedinteger]:
    kind = np.min_scalar_type(max(map(len, edges)) + 1)
    columns = [bins_of(values, own).astype(kind) for values, own in zip(matrix.T.copy(), edges, strict=True)]
    return np.ascontiguousarray(np.transpose(columns))


def whole_amounts(
    label: NDArray[np.float64], weight: NDArray[np.float64], total: Total, *, is_binary: bool
) -> tuple[NDArray[np.float64], LabelScale]:
    """Scales are powers of two, so that they do not depend on the order in which workers add up."""

    def scale(values: NDArray[np.float64]) -> float:
        return float(np.ldexp(_EXACT_SUM, -np.frexp(1.1 * total(np.abs(values).sum(keepdims=True))[0])[1]))

    def whole(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], float]:
        factor = scale(values)
        return np.rint(values * factor), 1 / factor

    weight = np.maximum(1, whole(weight)[0])
    if is_binary:
        return np.column_stack([weight, weight * label]), LabelScale(0, 1)
    rough, unit = whole(weight * label)
    zero = float(unit * np.divide(*total(np.array([rough.sum(), weight.sum()]))))
    centred, unit = whole(weight * (label - zero))
    return np.column_stack([weight, centred]), LabelScale(zero, unit)


def draw_bag(sample: Sample, tree: int, rate: float | None) -> NDArray[np.float64]:
    """Each row comes a Poisson number of times, by its own lot: a bootstrap that needs no view of the other rows."""
    at_most = np.array([0.0, 1.0]) if rate is None else np.append(pdtr(np.arange(_MOST_DRAWS), rate), 1)
    return _draw(sample.lot, sample.amounts, np.uint64(tree), at_most)


@kernel
def _draw(
    lots: Hashes, amounts: NDArray[np.float64], tree: np.uint64, at_most: NDArray[np.float64]
) -> NDArray[np.float64]:
    bag, size = np.empty((len(lots), LINE)), np.uint64(0)
    for row in range(len(lots)):
        state = lots[row] + (tree + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)  # SplitMix64
        state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        chance, draws = np.int64(state >> np.uint64(11)) / 2.0**53, 0
        for limit in at_most:
            draws += chance >= limit
        bag[size, COUNT], bag[size, ROW] = 1, row
        bag[size, WEIGHT], bag[size, TOTAL] = draws * amounts[row, 0], draws * amounts[row, 1]
        size += np.uint64(draws > 0)
    return bag[:size]
