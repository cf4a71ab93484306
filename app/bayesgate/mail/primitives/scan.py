"""Search in spans, and read names, parameters and UTF-8 characters.

A search that finds nothing gives the span's length.
"""

from collections.abc import Callable, Mapping
from typing import Any, Final, TypeAlias

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from bayesgate.mail.primitives import chars, inlined_step, step
from bayesgate.mail.primitives.span import BLOCK, Span, first, matches

Table: TypeAlias = NDArray[np.int64]

MISSING: Final = -1
# FNV's 64-bit prime. Keys keep 63 bits, so that Python and compiled code compute the same ones.
PRIME: Final = 0x100000001B3
KEY_MASK: Final = (1 << 63) - 1
# A key's low bits depend only on the low bits of its letters, so tables are indexed by higher ones.
SLOT_SHIFT: Final = 40


def mix(hashed: int, value: int) -> int:
    return ((hashed ^ value) * PRIME) & KEY_MASK


@overload(mix)  # type: ignore[untyped-decorator]
def _compiled_mix(hashed: Any, value: Any) -> Any:
    """Compiled code may overflow only in unsigned numbers."""

    def unsigned_mix(hashed: Any, value: Any) -> Any:
        return np.int64(np.uint64(hashed ^ value) * np.uint64(PRIME)) & KEY_MASK

    return unsigned_mix


@step
def _key(name: Span | bytes, fold: int) -> int:
    hashed = at = 0
    while at < len(name):
        hashed = mix(hashed, name[at] | fold)
        at += 1
    return hashed


@step
def key(name: Span | bytes) -> int:
    """A number that stands for a name, whatever its letter case."""
    return _key(name, chars.LOWER)


@step
def exact_key(name: Span | bytes) -> int:
    return _key(name, 0)


def table_of(values: Mapping[str, int], key_of: Callable[[bytes], int] = key) -> Table:
    """A hash table for `look_up`: keys at even places, each followed by its value."""
    slots = 4 << len(values).bit_length()
    table = [0, MISSING] * slots
    for name, value in values.items():
        hashed = key_of(name.encode())
        slot = (hashed >> SLOT_SHIFT) % slots
        while table[2 * slot]:
            slot = (slot + 1) % slots
        table[2 * slot : 2 * slot + 2] = hashed, value
    return np.array(table, np.int64)


@step
def look_up(table: Table, hashed: int) -> int:
    """The value of a key, or MISSING."""
    last = len(table) - 2
    at = (hashed >> SLOT_SHIFT << 1) & last
    while table[at] != hashed and table[at] != 0:
        at = (at + 2) & last
    return int(table[at + 1])


@step
def is_digit(byte: int) -> bool:
    return (byte >= chars.ZERO) & (byte <= chars.NINE)


@step
def is_letter(byte: int) -> bool:
    return ((byte | chars.LOWER) >= chars.A) & ((byte | chars.LOWER) <= chars.Z)


@step
def hex_value(byte: int) -> int:
    if is_digit(byte):
        return byte - chars.ZERO
    letter = byte | chars.LOWER
    return letter - chars.A + 10 if (letter >= chars.A) & (letter <= chars.F) else MISSING


@step
def read_name(data: Span, at: int) -> tuple[int, int]:
    """The key of the run of letters, digits, dashes and underscores at `at`, and where it ends."""
    hashed = 0
    byte = data[at]
    while is_letter(byte) | is_digit(byte) | (byte == chars.DASH) | (byte == chars.UNDERSCORE):
        hashed = mix(hashed, byte | chars.LOWER)
        at += 1
        byte = data[at]
    return hashed, at


@step
def find_between(data: Span, at: int, low: int, high: int) -> int:
    while at < len(data):
        hits = matches(data, at, low, high)
        if hits:
            return at + first(hits)
        at += BLOCK
    return len(data)


@step
def find(data: Span, at: int, byte: int) -> int:
    return find_between(data, at, byte, byte)


@step
def find_either(data: Span, at: int, one: int, other: int) -> int:
    while at < len(data):
        hits = matches(data, at, one, one) | matches(data, at, other, other)
        if hits:
            return at + first(hits)
        at += BLOCK
    return len(data)


@step
def find_pair(data: Span, at: int, byte: int, following: int) -> int:
    while at < len(data):
        hits = matches(data, at, byte, byte) & matches(data, at + 1, following, following)
        if hits:
            return at + first(hits)
        at += BLOCK
    return len(data)


@step
def skip_space(data: Span, at: int) -> int:
    return at if data[at] > chars.SPACE else find_between(data, at, chars.SPACE + 1, 0xFF)


@step
def line_end(data: Span, at: int) -> int:
    return find_either(data, at, chars.LF, chars.CR)


@step
def skip_line_end(data: Span, at: int) -> int:
    """Past one LF, CR, CR LF or twice-converted CR CR LF; `at` itself if none stands there."""
    if data[at] != chars.CR:
        return at + (data[at] == chars.LF)
    if data[at + 1] == chars.LF:
        return at + 2
    return at + 3 if (data[at + 1] == chars.CR) & (data[at + 2] == chars.LF) else at + 1


@inlined_step
def read_value(data: Span, at: int, stop: int) -> tuple[Span, int]:
    """The value after the name that ends at `at`, and where it ends. A bare one ends at `stop` or a space."""
    at = skip_space(data, at)
    if data[at] != chars.EQUALS:
        return data[:0], at
    at = skip_space(data, at + 1)
    quote = data[at]
    if (quote == chars.QUOTE) | (quote == chars.APOSTROPHE):
        end = find(data, at + 1, quote)
        return data[at + 1 : end], end + 1
    end = at
    while (data[end] > chars.SPACE) & (data[end] != stop):
        end += 1
    return data[at:end], end


@step
def find_parameter(data: Span, wanted: int) -> tuple[int, int]:
    """Where the value of a MIME parameter starts and ends, without quotes or white space around it."""
    at = 0
    while at < len(data):
        name, end = read_name(data, at)
        value, after = read_value(data, end, chars.SEMICOLON)
        if name == wanted and len(value):
            is_quoted = data[after - 1] != value[len(value) - 1]
            start = after - is_quoted - len(value)
            end = start + len(value)
            while end > start and data[end - 1] <= chars.SPACE:
                end -= 1
            return find_between(data[:end], start, chars.SPACE + 1, 0xFF), end
        at = max(after, at + 1)
    return 0, 0


@step
def read_character(data: Span, at: int) -> tuple[int, int]:
    """The code point that starts with a high byte at `at`, and its size; (MISSING, 1) if it is invalid."""
    lead, second, third = data[at], data[at + 1] ^ 0x80, data[at + 2] ^ 0x80
    if (lead >= 0xC2) & (lead < 0xE0) & (second < 0x40):
        return (lead & 0x1F) << 6 | second, 2
    point = (lead & 0x0F) << 12 | second << 6 | third
    if (lead >> 4 == 0xE) & ((second | third) < 0x40) & (point >= 0x800) & (point >> 11 != 0x1B):
        return point, 3
    fourth = data[at + 3] ^ 0x80
    point = point << 6 | fourth
    if (lead >> 4 == 0xF) & ((second | third | fourth) < 0x40) & (point >= 0x10000) & (point <= 0x10FFFF):
        return point, 4
    return MISSING, 1


@step
def write_character(out: Span, at: int, point: int) -> int:
    """Gives the position after the character."""
    if point < 0x80:
        out[at] = point
        return at + 1
    following = 1 + (point >= 0x800) + (point >= 0x10000)
    out[at] = 0xFF80 >> following | point >> 6 * following
    while following:
        following -= 1
        at += 1
        out[at] = 0x80 | (point >> 6 * following) & 0x3F
    return at + 1
