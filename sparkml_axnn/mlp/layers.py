"""Dense layers in float32. Unlike BLAS, they give a row the same bits in any batch and on any CPU."""

from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from sparkml_axnn.config.networks import Activation
from sparkml_axnn.jit import hot_kernel, inlined, kernel
from sparkml_axnn.vectors import load, splat, step, store

Floats = NDArray[np.float32]
ACTIVATIONS = get_args(Activation)
_RELU, _TANH, _SIGMOID = map(ACTIVATIONS.index, ("relu", "tanh", "sigmoid"))
_LANES, _TILE_ROWS = 16, 6  # Six sums of sixteen fit the registers of AVX2, and hide the latency of a multiply-add.
_CHUNK_ROWS = 4 * _TILE_ROWS


class Tail(NamedTuple):
    """All that follows the first layer's sums. Each layer is its bias and then its weights, by row."""

    widths: NDArray[np.int64]  # of each layer's sums, in whole vectors
    layers: Floats
    activation: int

    @classmethod
    def of(cls, layers: Sequence[Floats], activation: int) -> "Tail":
        """`layers` are those after the first, as (1 + inputs, outputs) with the bias first."""
        widths = [whole_vectors(len(layers[0]) - 1), *(whole_vectors(layer.shape[1]) for layer in layers)]
        padded = [
            np.pad(layer, ((0, 1 + n_in - len(layer)), (0, n_out - layer.shape[1])))
            for layer, n_in, n_out in zip(layers, widths, widths[1:], strict=False)
        ]
        return cls(np.array(widths), np.concatenate([layer.ravel() for layer in padded]), activation)


def whole_vectors(width: int) -> int:
    return -(-width // _LANES) * _LANES


@step(types.void)
def _dense_tile(
    builder: Any, out: Any, target: Any, rows: Any, source: Any, layers: Any, bias: Any, n_in: Any, n_out: Any
) -> None:
    """Sixteen outputs of six rows."""
    vector = ir.VectorType(ir.FloatType(), _LANES)
    fma = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fma.v{_LANES}f32"
    )
    sums = [cgutils.alloca_once_value(builder, load(builder, layers, bias, _LANES)) for _ in range(_TILE_ROWS)]

    def row_start(first: Any, row: int, width: Any) -> Any:
        return builder.add(first, builder.mul(width, width.type(row)))

    with cgutils.for_range(builder, n_in) as loop:
        weights = load(builder, layers, builder.add(builder.add(bias, n_out), builder.mul(loop.index, n_out)), _LANES)
        for row, total in enumerate(sums):
            value = builder.load(builder.gep(rows, [builder.add(row_start(source, row, n_in), loop.index)]))
            builder.store(builder.call(fma, [splat(builder, value, _LANES), weights, builder.load(total)]), total)
    for row, total in enumerate(sums):
        store(builder, out, row_start(target, row, n_out), builder.load(total))


@inlined
def _tanh(value: np.float32) -> np.float32:
    """Lambert's continued fraction at a quarter of the angle, doubled twice. It vectorises, and is good to 3e-7."""
    x = min(max(value, np.float32(-9)), np.float32(9)) * np.float32(0.25)
    square = x * x
    above = x * (((square + np.float32(378)) * square + np.float32(17325)) * square + np.float32(135135))
    below = ((np.float32(28) * square + np.float32(3150)) * square + np.float32(62370)) * square + np.float32(135135)
    above, below = (above + above) * below, above * above + below * below
    return (above + above) * below / (above * above + below * below)


@inlined
def _activate(sums: Floats, activation: int, out: Floats) -> None:
    half = np.float32(0.5)
    if activation == _RELU:
        for index in range(len(sums)):
            out[index] = max(sums[index], np.float32(0))
    elif activation == _TANH:
        for index in range(len(sums)):
            out[index] = _tanh(sums[index])
    elif activation == _SIGMOID:
        for index in range(len(sums)):
            out[index] = half + half * _tanh(half * sums[index])
    else:
        for index in range(len(sums)):
            out[index] = sums[index]


@kernel
def new_scratch(tail: Tail) -> Floats:
    return np.zeros((2, _CHUNK_ROWS * tail.widths.max()), np.float32)


@hot_kernel
def run_tail(tail: Tail, first_sums: Floats, n_rows: int, scratch: Floats, out: NDArray[np.float64]) -> None:
    """The network's output for each of the rows that lie end to end in `first_sums`."""
    widths, active, sums = tail.widths, scratch[0], scratch[1]
    for first in range(0, n_rows, _CHUNK_ROWS):
        count, start = min(_CHUNK_ROWS, n_rows - first), 0
        for layer in range(len(widths) - 1):
            n_in, n_out = widths[layer], widths[layer + 1]
            _activate((sums if layer else first_sums[first * n_in :])[: count * n_in], tail.activation, active)
            for row in range(0, count, _TILE_ROWS):
                for lane in range(0, n_out, _LANES):
                    _dense_tile(sums, row * n_out + lane, active, row * n_in, tail.layers, start + lane, n_in, n_out)
            start += (1 + n_in) * n_out
        for row in range(count):
            out[first + row] = sums[row * _LANES]


@kernel
def add_inputs(inputs: NDArray[np.float64], weights: Floats, group_of: NDArray[np.int32], sums: Floats) -> None:
    """Add each of (inputs, rows), times its row of `weights`, to its group's share of (rows, groups, width) sums."""
    for row in range(inputs.shape[1]):
        for index in range(len(inputs)):
            value, total, weight = np.float32(inputs[index, row]), sums[row, group_of[index]], weights[index]
            for unit in range(len(weight)):
                total[unit] += value * weight[unit]
