"""Write a numba intrinsic in target-neutral LLVM IR, which runs on any CPU and gives the same bits on each.

Arrays are contiguous, offsets count elements from their start, and nothing checks bounds.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def step(returns: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *arguments)` into an intrinsic. Arrays arrive as data pointers."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            arguments = [
                context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            return emit(builder, *arguments)

        def typer(_context: Any, *kinds: Any) -> Any:
            return returns(*kinds), generate

        typer.__name__ = emit.__name__
        typer.__signature__ = inspect.signature(emit)  # type: ignore[attr-defined]
        return intrinsic(typer)

    return decorate


def _address(builder: Any, array: Any, offset: Any, width: int) -> Any:
    vector = ir.VectorType(array.type.pointee, width)
    return builder.bitcast(builder.gep(array, [offset]), vector.as_pointer())


def load(builder: Any, array: Any, offset: Any, width: int) -> Any:
    return builder.load(_address(builder, array, offset, width), align=1)


def store(builder: Any, array: Any, offset: Any, vector: Any) -> None:
    builder.store(vector, _address(builder, array, offset, vector.type.count), align=1)


def plus(builder: Any, offset: Any, count: int) -> Any:
    return builder.add(offset, offset.type(count))


def shuffle(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    order = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, order)


def splat(builder: Any, scalar: Any, width: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, width), ir.Undefined)
    return shuffle(builder, builder.insert_element(empty, scalar, ir.IntType(32)(0)), empty, [0] * width)


def bit_lanes(builder: Any, bits: Any) -> Any:
    """A lane for each of up to 32 bits, to select floats by. Without AVX-512, a loop would redo a plain cast."""
    word, width = ir.IntType(32), bits.type.width
    own_bits = ir.Constant(ir.VectorType(word, width), [1 << lane for lane in range(width)])
    return builder.icmp_unsigned(
        "==", builder.and_(splat(builder, builder.zext(bits, word), width), own_bits), own_bits
    )
