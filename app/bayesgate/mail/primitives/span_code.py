"""The machine code of each operation on a span, given to Numba through its extension API.

A span is three values: the address of its bytes, its size, and its *reach*, which is the distance to the
end of the whole buffer. A block may be loaded up to there.
"""

import operator
import re
from collections.abc import Callable
from functools import cache, partial, reduce
from inspect import signature
from typing import Any, Final

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from bayesgate.jit import Function

# Bytes compared at once by `matches`: one AVX2 register, or two of SSE or NEON.
BLOCK: Final = 32
# FNV's 64-bit prime. Keys keep 63 bits, so that Python and compiled code compute the same ones.
PRIME: Final = 0x100000001B3
KEY_MASK: Final = (1 << 63) - 1

BIT: Final = ir.IntType(1)
BYTE: Final = ir.IntType(8)
INT: Final = ir.IntType(32)
WORD: Final = ir.IntType(64)
VECTOR: Final = ir.VectorType(BYTE, BLOCK)
MEMCHR: Final = ir.FunctionType(BYTE.as_pointer(), [BYTE.as_pointer(), INT, WORD])


class SpanType(types.Type):  # type: ignore[misc]
    pass


SPAN: Final = SpanType("Span")
INTEGER: Final = types.int64
BOOLEAN: Final = types.boolean


@register_model(SpanType)
class SpanModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        members = [("data", types.CPointer(types.uint8)), ("size", INTEGER), ("reach", INTEGER)]
        super().__init__(manager, kind, members)


def _lowering(generate: Callable[..., Any]) -> Callable[..., Any]:
    """`generate` gets a builder, then the arguments: three values for a span or buffer, and else one."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        arguments = []
        for kind, value in zip(call.args, values, strict=True):
            if kind == SPAN or isinstance(kind, types.SliceType):
                arguments += [builder.extract_value(value, member) for member in range(3)]
            elif isinstance(kind, types.Buffer):
                array = context.make_array(kind)(context, builder, value)
                arguments += [array.data, array.nitems, array.nitems]
            elif isinstance(kind, types.StringLiteral):
                arguments.append(kind.literal_value)
            else:
                arguments.append(context.cast(builder, value, kind, INTEGER))
        result = generate(builder, *arguments)
        return context.get_dummy_value() if result is None else result

    return lower


def compiled_as(result: Any, generate: Callable[..., Any]) -> Callable[[Function], Function]:
    """In a kernel, a call of the decorated function becomes the code from `generate`."""

    def declare(function: Function) -> Function:
        def typer(*arguments: Any) -> Any:
            # Refused a string, Numba asks again with the constant itself.
            return None if types.unicode_type in arguments else result

        typer.__signature__ = signature(function)  # type: ignore[attr-defined]
        type_callable(function)(lambda _context: typer)
        lower_builtin(function, types.VarArg(types.Any))(_lowering(generate))
        return function

    return declare


def _constant(builder: Any, data: bytes) -> Any:
    """The address of these bytes."""
    value = ir.ArrayType(BYTE, len(data))(bytearray(data))
    variable = ir.GlobalVariable(builder.module, value.type, builder.module.get_unique_name("bytes"))
    variable.initializer, variable.global_constant, variable.linkage = value, True, "private"
    return builder.bitcast(variable, BYTE.as_pointer())


def span_of(builder: Any, *members: Any) -> Any:
    if isinstance(text := members[0], str):
        members = _constant(builder, text.encode()), WORD(len(text)), WORD(len(text))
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
    is_inside = builder.icmp_unsigned("<", at, size)
    address = builder.select(is_inside, builder.gep(data, [at]), _constant(builder, b"\0"))
    return builder.zext(builder.load(address), WORD)


def _write(builder: Any, data: Any, size: Any, reach: Any, at: Any, byte: Any) -> None:
    with builder.if_then(builder.icmp_unsigned("<", at, size), likely=True):
        builder.store(builder.trunc(byte, BYTE), builder.gep(data, [at]))


def _slice(builder: Any, data: Any, size: Any, reach: Any, start: Any, end: Any, _step: Any) -> Any:
    start = _clamp(builder, start, WORD(0), size)
    end = _clamp(builder, end, start, size)
    return span_of(builder, builder.gep(data, [start]), builder.sub(end, start), builder.sub(reach, start))


def _item_type(span: Any, at: Any) -> Any:
    return None if span != SPAN else SPAN if isinstance(at, types.SliceType) else INTEGER


type_callable(len)(lambda _context: lambda span: INTEGER if span == SPAN else None)
type_callable(operator.getitem)(lambda _context: _item_type)
type_callable(operator.setitem)(lambda _context: lambda span, at, byte: types.none if span == SPAN else None)
lower_builtin(len, SPAN)(_lowering(lambda builder, data, size, reach: size))
lower_builtin(operator.getitem, SPAN, types.Integer)(_lowering(_read))
lower_builtin(operator.getitem, SPAN, types.SliceType)(_lowering(_slice))
lower_builtin(operator.setitem, SPAN, types.Integer, types.Any)(_lowering(_write))


def copy(builder: Any, target: Any, room: Any, _reach: Any, source: Any, size: Any, _other_reach: Any) -> Any:
    count = _smaller(builder, room, size)
    _move(builder, target, source, count)
    return count


@cache
def places(pattern: str) -> list[bytes]:
    """For each place in a pattern, 256 flags that say which bytes may stand there."""
    classes = (each if len(each) > 1 else re.escape(each) for each in re.findall(r"(?s)\[.+?]|.", pattern))
    compiled = (re.compile(each.encode("latin-1"), re.IGNORECASE) for each in classes)
    return [bytes(bool(each.match(b"%c" % byte)) for byte in range(256)) for each in compiled]


def _accepts(builder: Any, place: bytes, value: Any) -> Any:
    """Whether a byte, or each of a vector of them, may stand in this place."""
    runs = [run.span() for run in re.finditer(b"\1+", place)]
    if len(runs) > 1 and value.type == WORD:
        return builder.trunc(builder.load(builder.gep(_constant(builder, place), [value])), BIT)
    hits = (
        builder.icmp_unsigned("<=", builder.sub(value, value.type(start)), value.type(end - 1 - start))
        for start, end in runs
    )
    return reduce(builder.or_, hits)


def has(builder: Any, data: Any, size: Any, reach: Any, at: Any, pattern: str) -> Any:
    hits = (
        _accepts(builder, place, _read(builder, data, size, reach, builder.add(at, WORD(offset))))
        for offset, place in enumerate(places(pattern))
    )
    return reduce(builder.and_, hits)


def matches(builder: Any, data: Any, size: Any, reach: Any, at: Any, pattern: str) -> Any:
    """Near the end of the buffer, the blocks are loaded from a copy."""
    start = builder.select(builder.icmp_unsigned("<", at, size), at, size)
    left, address = builder.sub(size, start), builder.gep(data, [start])
    overhang = len(places(pattern)) - 1
    with builder.goto_entry_block():
        spare = builder.alloca(BYTE, BLOCK + overhang)
    near_end = builder.icmp_signed(">", builder.add(start, WORD(BLOCK + overhang)), reach)
    with builder.if_then(near_end, likely=False):
        _move(builder, spare, address, left)
    address = builder.select(near_end, spare, address)
    count = _clamp(builder, builder.sub(left, WORD(overhang)), WORD(0), WORD(BLOCK))
    mask = builder.sub(builder.shl(WORD(1), count), WORD(1))
    for offset, place in enumerate(places(pattern)):
        vector = builder.bitcast(builder.gep(address, [WORD(offset)]), VECTOR.as_pointer())
        hits = builder.bitcast(_accepts(builder, place, builder.load(vector, align=1)), ir.IntType(BLOCK))
        mask = builder.and_(mask, builder.zext(hits, WORD))
    return mask


def first(builder: Any, mask: Any) -> Any:
    return builder.cttz(mask, BIT(0))


def _search(builder: Any, size: Any, start: Any, stride: int, stops: Callable[[Any], Any]) -> tuple[Any, Any]:
    """Stride to the first position that is outside or where `stops` is not 0. Gives it, and that value."""
    before, loop, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(loop)
    builder.position_at_end(loop)
    at = builder.phi(WORD)
    stop = stops(at)
    at.add_incoming(start, before)
    at.add_incoming(builder.add(at, WORD(stride)), builder.block)
    goes_on = builder.icmp_unsigned("==", stop, stop.type(0))
    builder.cbranch(builder.and_(goes_on, builder.icmp_unsigned("<", at, size)), loop, after)
    builder.position_at_end(after)
    return at, stop


def find(builder: Any, data: Any, size: Any, reach: Any, at: Any, pattern: Any) -> Any:
    start = _clamp(builder, at, WORD(0), size)
    if isinstance(pattern, str) and (len(pattern) > 1 or pattern.isalpha()):
        in_block = partial(matches, builder, data, size, reach, pattern=pattern)
        at, mask = _search(builder, size, start, BLOCK, in_block)
        return _smaller(builder, builder.add(at, first(builder, mask)), size)
    byte = INT(ord(pattern)) if isinstance(pattern, str) else builder.trunc(pattern, INT)
    memchr = builder.module.declare_intrinsic("memchr", (), MEMCHR)
    found = builder.call(memchr, [builder.gep(data, [start]), byte, builder.sub(size, start)])
    at = builder.sub(builder.ptrtoint(found, WORD), builder.ptrtoint(data, WORD))
    return builder.select(builder.icmp_unsigned("==", found, data.type(None)), size, at)


def skip(builder: Any, data: Any, size: Any, reach: Any, at: Any, pattern: str, back: int = 0) -> Any:
    fits = partial(has, builder, data, size, reach, pattern=pattern)
    start = builder.sub(_clamp(builder, at, WORD(0), size), WORD(back))
    at, _ = _search(builder, size, start, -1 if back else 1, lambda at: builder.not_(fits(at)))
    return builder.add(at, WORD(back))


def mix(builder: Any, hashed: Any, value: Any) -> Any:
    return builder.and_(builder.mul(builder.xor(hashed, value), WORD(PRIME)), WORD(KEY_MASK))
