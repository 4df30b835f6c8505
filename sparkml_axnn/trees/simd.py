"""Vector steps that numba does not find by itself.

They are written in target-neutral LLVM IR, so they run on any CPU and give the same bits on each.
Arrays are contiguous, offsets count elements from their start, and nothing checks bounds.
A mask is a uint64 whose bit i stands for row i of a tile.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

TILE = 64  # rows in a tile: one bit each in a mask
SLOTS = 8  # players in a table entry: one bit each in a pattern byte

_MASK = ir.VectorType(ir.IntType(1), TILE)


def _step(returns: Any) -> Callable[[Callable[..., Any]], Any]:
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


def _load(builder: Any, array: Any, offset: Any, width: int) -> Any:
    return builder.load(_address(builder, array, offset, width), align=1)


def _store(builder: Any, array: Any, offset: Any, vector: Any) -> None:
    builder.store(vector, _address(builder, array, offset, vector.type.count), align=1)


def _plus(builder: Any, offset: Any, step: int) -> Any:
    return builder.add(offset, offset.type(step))


def _shuffle(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    order = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, order)


def _splat(builder: Any, scalar: Any, width: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, width), ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, scalar, ir.IntType(32)(0)), empty, [0] * width)


@_step(types.uint64)
def at_least(builder: Any, values: Any, offset: Any, threshold: Any) -> Any:
    """The mask of a tile's values that are >= threshold. NaN is not."""
    passes = builder.fcmp_ordered(">=", _load(builder, values, offset, TILE), _splat(builder, threshold, TILE))
    return builder.bitcast(passes, ir.IntType(TILE))


@_step(types.uint64)
def in_set(builder: Any, codes: Any, offset: Any, first: Any, members: Any) -> Any:
    """The mask of a tile's codes c in [first, first + 32) with bit c - first set in `members`."""
    place = builder.fsub(_load(builder, codes, offset, TILE), _splat(builder, first, TILE))
    zero = _splat(builder, first.type(0), TILE)
    inside = builder.and_(
        builder.fcmp_ordered(">=", place, zero),
        builder.fcmp_ordered("<", place, _splat(builder, first.type(32), TILE)),
    )
    shift = builder.fptosi(builder.select(inside, place, zero), ir.VectorType(members.type, TILE))
    member = builder.trunc(builder.lshr(_splat(builder, members, TILE), shift), _MASK)
    return builder.bitcast(builder.and_(inside, member), ir.IntType(TILE))


@_step(types.void)
def set_bit_where(builder: Any, patterns: Any, target: Any, source: Any, mask: Any, bit: Any) -> None:
    """Copy a tile of pattern bytes from `source` to `target`, setting `bit` in the masked rows."""
    old = _load(builder, patterns, source, TILE)
    new = builder.or_(old, _splat(builder, bit, TILE))
    _store(builder, patterns, target, builder.select(builder.bitcast(mask, _MASK), new, old))


@_step(types.void)
def add_where(builder: Any, sums: Any, offset: Any, mask: Any, value: Any) -> None:
    """Add `value` to the masked rows of a tile."""
    old = _load(builder, sums, offset, TILE)
    new = builder.fadd(old, _splat(builder, value, TILE))
    _store(builder, sums, offset, builder.select(builder.bitcast(mask, _MASK), new, old))


@_step(types.void)
def add_scaled(builder: Any, sums: Any, target: Any, terms: Any, source: Any, scale: Any) -> None:
    """Add `scale` times one table entry to another."""
    scaled = builder.fmul(_load(builder, terms, source, SLOTS), _splat(builder, scale, SLOTS))
    _store(builder, sums, target, builder.fadd(_load(builder, sums, target, SLOTS), scaled))


@_step(types.void)
def add_entries(
    builder: Any, sums: Any, row: Any, targets: Any, table: Any, start: Any, patterns: Any, at: Any
) -> None:
    """Look up 8 rows' entries, and add slot s of each to `sums[targets[s] + row:][:8]`.

    `targets` is a tuple of 4 or 8 offsets. Whole entries are loaded and transposed in registers,
    which costs far less than a gather for each slot.
    """
    entries = []
    for lane in range(8):
        pattern = builder.zext(builder.load(builder.gep(patterns, [_plus(builder, at, lane)])), start.type)
        entries.append(builder.gep(builder.gep(table, [start]), [builder.mul(pattern, start.type(SLOTS))]))
    for first in range(0, targets.type.count, 4):
        quads = [_load(builder, entry, start.type(first), 4) for entry in entries]
        for slot, column in enumerate(_transpose(builder, quads), first):
            target = builder.add(builder.extract_value(targets, slot), row)
            _store(builder, sums, target, builder.fadd(_load(builder, sums, target, 8), column))


@_step(types.void)
def prefetch(builder: Any, array: Any, offset: Any) -> None:
    """Start loading the cache line at `offset`, which may lie past the array's end."""
    address, word = builder.bitcast(builder.gep(array, [offset]), ir.IntType(8).as_pointer()), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    for_reading, second_level, data = word(0), word(2), word(1)
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(hint, [address, for_reading, second_level, data])


def _transpose(builder: Any, quads: list[Any]) -> list[Any]:
    """8 rows of 4 values become 4 columns of 8, by shuffles that stay inside 128-bit halves."""
    a, b, c, d = (_shuffle(builder, quads[i], quads[i + 4], range(8)) for i in range(4))
    columns = []
    for interleave in ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]):
        upper, lower = _shuffle(builder, a, b, interleave), _shuffle(builder, c, d, interleave)
        columns.append(_shuffle(builder, upper, lower, [0, 1, 8, 9, 4, 5, 12, 13]))
        columns.append(_shuffle(builder, upper, lower, [2, 3, 10, 11, 6, 7, 14, 15]))
    return columns
