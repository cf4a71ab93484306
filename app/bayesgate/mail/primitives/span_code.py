"""The machine code of each operation on a span, given to Numba through its extension API.

A span is three values: the address of its bytes, its size, and its *reach*, which is the distance to the
end of the whole buffer. A block may be loaded up to there.
"""

import operator
from collections.abc import Callable
from inspect import signature
from typing import Any, Final

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from bayesgate.jit import Function

# Bytes compared at once by `matches`: one AVX2 register, or two of SSE or NEON.
BLOCK: Final = 32

BIT: Final = ir.IntType(1)
BYTE: Final = ir.IntType(8)
WORD: Final = ir.IntType(64)
VECTOR: Final = ir.VectorType(BYTE, BLOCK)


class SpanType(types.Type):  # type: ignore[misc]
    pass


SPAN: Final = SpanType("Span")
INTEGER: Final = types.int64


@register_model(SpanType)
class SpanModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        members = [("data", types.CPointer(types.uint8)), ("size", INTEGER), ("reach", INTEGER)]
        super().__init__(manager, kind, members)


def _lowering(generate: Callable[..., Any]) -> Callable[..., Any]:
    """`generate` gets a builder, then the arguments: three values for a span or buffer, one for a number."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        arguments = []
        for kind, value in zip(call.args, values, strict=True):
            if kind == SPAN or isinstance(kind, types.SliceType):
                arguments += [builder.extract_value(value, member) for member in range(3)]
            elif isinstance(kind, types.Buffer):
                array = context.make_array(kind)(context, builder, value)
                arguments += [array.data, array.nitems, array.nitems]
            else:
                arguments.append(context.cast(builder, value, kind, INTEGER))
        result = generate(builder, *arguments)
        return context.get_dummy_value() if result is None else result

    return lower


def compiled_as(result: Any, generate: Callable[..., Any]) -> Callable[[Function], Function]:
    """In a kernel, a call of the decorated function becomes the code from `generate`."""

    def declare(function: Function) -> Function:
        def typer(*_arguments: Any) -> Any:
            return result

        typer.__signature__ = signature(function)  # type: ignore[attr-defined]
        type_callable(function)(lambda _context: typer)
        lower_builtin(function, types.VarArg(types.Any))(_lowering(generate))
        return function

    return declare


def _span(builder: Any, *members: Any) -> Any:
    span = ir.LiteralStructType([member.type for member in members])(ir.Undefined)
    for place, member in enumerate(members):
        span = builder.insert_value(span, member, place)
    return span


def _smaller(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.icmp_signed("<", one, other), one, other)


def _clamp(builder: Any, value: Any, low: Any, high: Any) -> Any:
    return _smaller(builder, builder.select(builder.icmp_signed("<", value, low), low, value), high)


def _move(builder: Any, target: Any, source: Any, count: Any) -> None:
    memmove = builder.module.declare_intrinsic("llvm.memmove", [target.type, source.type, WORD])
    builder.call(memmove, [target, source, count, BIT(0)])


def _read(builder: Any, data: Any, size: Any, reach: Any, at: Any) -> Any:
    outside = builder.block
    with builder.if_then(builder.icmp_unsigned("<", at, size), likely=True):
        inside = builder.block
        byte = builder.zext(builder.load(builder.gep(data, [at])), WORD)
    result = builder.phi(WORD)
    result.add_incoming(WORD(0), outside)
    result.add_incoming(byte, inside)
    return result


def _write(builder: Any, data: Any, size: Any, reach: Any, at: Any, byte: Any) -> None:
    with builder.if_then(builder.icmp_unsigned("<", at, size), likely=True):
        builder.store(builder.trunc(byte, BYTE), builder.gep(data, [at]))


def _slice(builder: Any, data: Any, size: Any, reach: Any, start: Any, end: Any, _step: Any) -> Any:
    start = _clamp(builder, start, WORD(0), size)
    end = _clamp(builder, end, start, size)
    return _span(builder, builder.gep(data, [start]), builder.sub(end, start), builder.sub(reach, start))


@type_callable(len)  # type: ignore[untyped-decorator]
def _type_length(_context: Any) -> Any:
    return lambda span: INTEGER if span == SPAN else None


@type_callable(operator.getitem)  # type: ignore[untyped-decorator]
def _type_read(_context: Any) -> Any:
    return lambda span, at: None if span != SPAN else SPAN if isinstance(at, types.SliceType) else INTEGER


@type_callable(operator.setitem)  # type: ignore[untyped-decorator]
def _type_write(_context: Any) -> Any:
    return lambda span, at, byte: types.none if span == SPAN else None


lower_builtin(len, SPAN)(_lowering(lambda builder, data, size, reach: size))
lower_builtin(operator.getitem, SPAN, types.Integer)(_lowering(_read))
lower_builtin(operator.getitem, SPAN, types.SliceType)(_lowering(_slice))
lower_builtin(operator.setitem, SPAN, types.Integer, types.Any)(_lowering(_write))

span_of: Final = _span


def copy(builder: Any, target: Any, room: Any, _reach: Any, source: Any, size: Any, _other_reach: Any) -> Any:
    count = _smaller(builder, room, size)
    _move(builder, target, source, count)
    return count


def _load_block(builder: Any, data: Any, reach: Any, at: Any, count: Any) -> Any:
    """The block at `at`; near the end of the buffer, by way of a copy of its `count` bytes."""
    with builder.goto_entry_block():
        spare = builder.bitcast(builder.alloca(VECTOR), data.type)
    address = builder.gep(data, [at])
    near_end = builder.icmp_signed(">", builder.add(at, WORD(BLOCK)), reach)
    with builder.if_then(near_end, likely=False):
        _move(builder, spare, address, count)
    address = builder.select(near_end, spare, address)
    return builder.load(builder.bitcast(address, VECTOR.as_pointer()), align=1)


def _repeated(builder: Any, byte: Any) -> Any:
    single = builder.insert_element(VECTOR(None), builder.trunc(byte, BYTE), WORD(0))
    return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), BLOCK)(None))


def matches(builder: Any, data: Any, size: Any, reach: Any, at: Any, low: Any, high: Any) -> Any:
    start = builder.select(builder.icmp_unsigned("<", at, size), at, size)
    count = _smaller(builder, builder.sub(size, start), WORD(BLOCK))
    above = builder.sub(_load_block(builder, data, reach, start, count), _repeated(builder, low))
    hits = builder.icmp_unsigned("<=", above, _repeated(builder, builder.sub(high, low)))
    inside = builder.sub(builder.shl(WORD(1), count), WORD(1))
    return builder.and_(builder.zext(builder.bitcast(hits, ir.IntType(BLOCK)), WORD), inside)


def first(builder: Any, mask: Any) -> Any:
    return builder.cttz(mask, BIT(0))
