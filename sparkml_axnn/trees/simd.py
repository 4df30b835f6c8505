"""Vector steps that numba does not find by itself.

A mask is a uint64 whose bit i stands for row i of a tile.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from sparkml_axnn.vectors import load, plus, shuffle, splat, step, store

TILE = 64  # rows in a tile: one bit each in a mask
SLOTS = 8  # players in a table entry: one bit each in a pattern byte

_MASK = ir.VectorType(ir.IntType(1), TILE)


@step(types.uint64)
def at_least(builder: Any, values: Any, offset: Any, threshold: Any) -> Any:
    """The mask of a tile's values that are >= threshold. NaN is not."""
    passes = builder.fcmp_ordered(">=", load(builder, values, offset, TILE), splat(builder, threshold, TILE))
    return builder.bitcast(passes, ir.IntType(TILE))


@step(types.uint64)
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.zext(builder.ctpop(bits), ir.IntType(64))


@step(types.uint64)
def in_set(builder: Any, codes: Any, offset: Any, first: Any, members: Any) -> Any:
    """The mask of a tile's codes c in [first, first + 32) with bit c - first set in `members`."""
    place = builder.fsub(load(builder, codes, offset, TILE), splat(builder, first, TILE))
    zero = splat(builder, first.type(0), TILE)
    inside = builder.and_(
        builder.fcmp_ordered(">=", place, zero),
        builder.fcmp_ordered("<", place, splat(builder, first.type(32), TILE)),
    )
    shift = builder.fptosi(builder.select(inside, place, zero), ir.VectorType(members.type, TILE))
    member = builder.trunc(builder.lshr(splat(builder, members, TILE), shift), _MASK)
    return builder.bitcast(builder.and_(inside, member), ir.IntType(TILE))


@step(types.void)
def set_bit_where(builder: Any, patterns: Any, target: Any, source: Any, mask: Any, bit: Any) -> None:
    """Copy a tile of pattern bytes from `source` to `target`, setting `bit` in the masked rows."""
    old = load(builder, patterns, source, TILE)
    new = builder.or_(old, splat(builder, bit, TILE))
    store(builder, patterns, target, builder.select(builder.bitcast(mask, _MASK), new, old))


@step(types.void)
def add_where(builder: Any, sums: Any, offset: Any, mask: Any, value: Any) -> None:
    """Add `value` to the masked rows of a tile, and zero to the rest: a masked store is slow on many CPUs."""
    terms = builder.select(
        builder.bitcast(mask, _MASK), splat(builder, value, TILE), splat(builder, value.type(0), TILE)
    )
    store(builder, sums, offset, builder.fadd(load(builder, sums, offset, TILE), terms))


@step(types.void)
def add_scaled(builder: Any, sums: Any, target: Any, terms: Any, source: Any, scale: Any) -> None:
    """Add `scale` times one table entry to another."""
    scaled = builder.fmul(load(builder, terms, source, SLOTS), splat(builder, scale, SLOTS))
    store(builder, sums, target, builder.fadd(load(builder, sums, target, SLOTS), scaled))


@step(types.void)
def add_entries(
    builder: Any, sums: Any, row: Any, targets: Any, table: Any, start: Any, patterns: Any, at: Any
) -> None:
    """Look up 8 rows' entries, and add slot s of each to `sums[targets[s] + row:][:8]`.

    `targets` is a tuple of offsets, in fours. Whole entries are loaded and transposed in registers,
    which costs far less than a gather for each slot.
    """
    entries = []
    for lane in range(8):
        pattern = builder.zext(builder.load(builder.gep(patterns, [plus(builder, at, lane)])), start.type)
        entries.append(builder.gep(builder.gep(table, [start]), [builder.mul(pattern, start.type(SLOTS))]))
    for first in range(0, targets.type.count, 4):
        quads = [load(builder, entry, start.type(first), 4) for entry in entries]
        for slot, column in enumerate(_transpose(builder, quads), first):
            target = builder.add(builder.extract_value(targets, slot), row)
            store(builder, sums, target, builder.fadd(load(builder, sums, target, 8), column))


@step(types.void)
def prefetch(builder: Any, array: Any, offset: Any) -> None:
    """Start loading the cache line at `offset`, which may lie past the array's end."""
    address, word = builder.bitcast(builder.gep(array, [offset]), ir.IntType(8).as_pointer()), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    for_reading, second_level, data = word(0), word(2), word(1)
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(hint, [address, for_reading, second_level, data])


def _transpose(builder: Any, quads: list[Any]) -> list[Any]:
    """8 rows of 4 values become 4 columns of 8, by shuffles that stay inside 128-bit halves."""
    a, b, c, d = (shuffle(builder, quads[i], quads[i + 4], range(8)) for i in range(4))
    columns = []
    for interleave in ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]):
        upper, lower = shuffle(builder, a, b, interleave), shuffle(builder, c, d, interleave)
        columns.append(shuffle(builder, upper, lower, [0, 1, 8, 9, 4, 5, 12, 13]))
        columns.append(shuffle(builder, upper, lower, [2, 3, 10, 11, 6, 7, 14, 15]))
    return columns
