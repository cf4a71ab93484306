"""Spans: the only way in which the reader's kernels touch bytes.

A span is indexed and sliced like a memoryview, but it cannot leave its bytes: outside them a read
gives 0, a write is dropped and a slice is cut short. Negative positions are outside. So hostile mail
cannot reach other memory, and a parser may look ahead without a guard.
"""

import operator
from collections.abc import Callable
from typing import Any, Final, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from bayesgate.jit import Function

Span: TypeAlias = memoryview

# Bytes compared at once by `matches`: one AVX2 register, or two of SSE or NEON.
BLOCK: Final = 32

BYTE: Final = ir.IntType(8)
WORD: Final = ir.IntType(64)
VECTOR: Final = ir.VectorType(BYTE, BLOCK)


class SpanType(types.Type):  # type: ignore[misc]
    pass


SPAN: Final = SpanType("Span")


@register_model(SpanType)
class SpanModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        # `reach` is the distance to the end of the whole buffer, up to which a block may be loaded.
        members = [("data", types.CPointer(types.uint8)), ("size", types.int64), ("reach", types.int64)]
        super().__init__(manager, kind, members)


def _operation(function: Any, result: Any, *arguments: Any) -> Callable[[Function], Function]:
    """Declare `function(span, *arguments)`. The decorated generator gets the span's members first."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, given: Any, _keywords: Any) -> Any:
            if given[0] != SPAN or len(given) != len(arguments) + 1:
                return None
            fits = all(map(self.context.can_convert, given[1:], arguments))
            return result(SPAN, *arguments) if fits else None

    def declare(generate: Function) -> Function:
        def lower(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            members = cgutils.unpack_tuple(builder, values[0], 3)
            value = generate(builder, *members, *values[1:])
            return context.get_dummy_value() if value is None else value

        infer_global(function)(Typing)
        lower_builtin(function, SPAN, *arguments)(lower)
        return generate

    return declare


def _smaller(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.icmp_signed("<", first, second), first, second)


def _clamp(builder: Any, value: Any, low: Any, high: Any) -> Any:
    return _smaller(builder, builder.select(builder.icmp_signed("<", value, low), low, value), high)


@_operation(len, types.int64)
def _length(builder: Any, data: Any, size: Any, reach: Any) -> Any:
    return size


@_operation(operator.getitem, types.int64, types.int64)
def _read(builder: Any, data: Any, size: Any, reach: Any, at: Any) -> Any:
    outside = builder.block
    with builder.if_then(builder.icmp_unsigned("<", at, size), likely=True):
        inside = builder.block
        byte = builder.zext(builder.load(builder.gep(data, [at])), WORD)
    result = builder.phi(WORD)
    result.add_incoming(WORD(0), outside)
    result.add_incoming(byte, inside)
    return result


@_operation(operator.setitem, types.none, types.int64, types.int64)
def _write(builder: Any, data: Any, size: Any, reach: Any, at: Any, byte: Any) -> None:
    with builder.if_then(builder.icmp_unsigned("<", at, size), likely=True):
        builder.store(builder.trunc(byte, BYTE), builder.gep(data, [at]))


@_operation(operator.getitem, SPAN, types.slice2_type)
def _slice(builder: Any, data: Any, size: Any, reach: Any, bounds: Any) -> Any:
    start = _clamp(builder, builder.extract_value(bounds, 0), WORD(0), size)
    end = _clamp(builder, builder.extract_value(bounds, 1), start, size)
    members = [builder.gep(data, [start]), builder.sub(end, start), builder.sub(reach, start)]
    return cgutils.make_anonymous_struct(builder, members)


def _span_of(_typing: Any, buffer: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        array = context.make_array(buffer)(context, builder, values[0])
        return cgutils.make_anonymous_struct(builder, [array.data, array.nitems, array.nitems])

    return SPAN(buffer), generate


def _copy(_typing: Any, target: Any, source: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        (to, room, _), (data, size, _) = (cgutils.unpack_tuple(builder, value, 3) for value in values)
        count = _smaller(builder, room, size)
        cgutils.raw_memmove(builder, to, data, count, 1)
        return count

    return types.int64(SPAN, SPAN), generate


def _load_block(builder: Any, data: Any, reach: Any, at: Any, count: Any) -> Any:
    """The block at `at`; near the end of the buffer, by way of a copy of its `count` bytes."""
    spare = builder.bitcast(cgutils.alloca_once(builder, VECTOR), data.type)
    address = builder.gep(data, [at])
    near_end = builder.icmp_signed(">", builder.add(at, WORD(BLOCK)), reach)
    with builder.if_then(near_end, likely=False):
        cgutils.raw_memcpy(builder, spare, address, count, 1)
    return builder.load(
        builder.bitcast(builder.select(near_end, spare, address), VECTOR.as_pointer()), align=1
    )


def _repeated(builder: Any, byte: Any) -> Any:
    first = builder.insert_element(VECTOR(None), builder.trunc(byte, BYTE), WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), BLOCK)(None))


def _matches(_typing: Any, span: Any, at: Any, low: Any, high: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data, size, reach = cgutils.unpack_tuple(builder, values[0], 3)
        start = builder.select(builder.icmp_unsigned("<", values[1], size), values[1], size)
        count = _smaller(builder, builder.sub(size, start), WORD(BLOCK))
        above = builder.sub(_load_block(builder, data, reach, start, count), _repeated(builder, values[2]))
        hits = builder.icmp_unsigned("<=", above, _repeated(builder, builder.sub(values[3], values[2])))
        inside = builder.sub(builder.shl(WORD(1), count), WORD(1))
        return builder.and_(builder.zext(builder.bitcast(hits, ir.IntType(BLOCK)), WORD), inside)

    return types.int64(SPAN, types.int64, types.int64, types.int64), generate


def _first(_typing: Any, mask: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.int64), generate


# span_of(buffer): all the bytes of a bytes object or a uint8 array.
span_of: Callable[[Any], Span] = intrinsic(_span_of)
# copy(target, source): copy as much as fits, and say how much that was.
copy: Callable[[Span, Span], int] = intrinsic(_copy)
# matches(span, at, low, high): a mask whose bit i says that low <= span[at + i] <= high, for one block.
matches: Callable[[Span, int, int, int], int] = intrinsic(_matches)
# first(mask): the position of the lowest set bit.
first: Callable[[int], int] = intrinsic(_first)
