"""Vector steps on patterns and on sets of groups."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from sparkml_axnn.trees.deep.groups import WORD
from sparkml_axnn.trees.simd import TILE
from sparkml_axnn.vectors import bit_lanes, load, splat, step, store

SPAN = 32  # masks that are intersected at once


@step(types.uint64)
def lacks_bit(builder: Any, patterns: Any, offset: Any, bit: Any) -> Any:
    """The mask of a tile's patterns in which `bit` is clear."""
    held = builder.and_(load(builder, patterns, offset, TILE), splat(builder, bit, TILE))
    return builder.bitcast(builder.icmp_unsigned("==", held, splat(builder, bit.type(0), TILE)), ir.IntType(TILE))


@step(types.int64)
def intersect(builder: Any, result: Any, masks: Any, first: Any, starts: Any, count: Any) -> Any:
    """Store the AND of `masks[start + first:][:SPAN]` over `count` starts. Returns which results are not empty."""
    common = cgutils.alloca_once_value(builder, splat(builder, first.type(-1), SPAN))
    with cgutils.for_range(builder, count) as loop:
        offset = builder.add(builder.load(builder.gep(starts, [loop.index])), first)
        builder.store(builder.and_(builder.load(common), load(builder, masks, offset, SPAN)), common)
    store(builder, result, first.type(0), builder.load(common))
    filled = builder.icmp_unsigned("!=", builder.load(common), splat(builder, first.type(0), SPAN))
    return builder.zext(builder.bitcast(filled, ir.IntType(SPAN)), first.type)


@step(types.void)
def add_members(builder: Any, table: Any, offset: Any, pattern: Any, amount: Any, scale: Any) -> None:
    """Add `amount` times `scale` to the slots of a table entry that `pattern` names."""
    members = bit_lanes(builder, pattern)
    amounts = builder.select(members, splat(builder, amount, WORD), splat(builder, amount.type(0), WORD))
    terms = builder.fmul(amounts, splat(builder, scale, WORD))
    store(builder, table, offset, builder.fadd(load(builder, table, offset, WORD), terms))
