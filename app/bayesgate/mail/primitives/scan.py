"""Read names, parameters and UTF-8 characters from spans, and look names up."""

from collections.abc import Callable, Mapping
from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.span import BLANK, Span, find, has, mix, skip, skip_back

Table: TypeAlias = NDArray[np.int64]

MISSING: Final = -1
# A key's low bits depend only on the low bits of its letters, so tables are indexed by higher ones.
SLOT_SHIFT: Final = 40
HEX_VALUES: Final = np.array(["0123456789abcdef".find(chr(byte).lower()) for byte in range(256)])


@step
def exact_key(name: Span | bytes) -> int:
    """A number that stands for a name."""
    hashed = at = 0
    while at < len(name):
        hashed, at = mix(hashed, name[at]), at + 1
    return hashed


@step
def key(name: Span | bytes) -> int:
    """The same whatever its letter case."""
    hashed = at = 0
    while at < len(name):
        hashed, at = mix(hashed, name[at] | chars.LOWER), at + 1
    return hashed


@step
def slot_of(table: Table | list[int], hashed: int) -> int:
    """The key's place, or a free one. A table has keys at even places, each followed by its value."""
    last = len(table) - 2
    at = (hashed >> SLOT_SHIFT << 1) & last
    while table[at] != hashed and table[at] != 0:
        at = (at + 2) & last
    return at


def table_of(values: Mapping[str, int], key_of: Callable[[bytes], int] = key) -> Table:
    """Names that share a value are given together, with spaces between them."""
    keyed = {key_of(name.encode()): value for names, value in values.items() for name in names.split()}
    table = [0, MISSING] * (4 << len(keyed).bit_length())
    for hashed, value in keyed.items():
        at = slot_of(table, hashed)
        table[at : at + 2] = hashed, value
    return np.array(table, np.int64)


@step
def look_up(table: Table, hashed: int) -> int:
    """The value of a key, or MISSING."""
    return int(table[slot_of(table, hashed) + 1])


@step
def read_name(data: Span, at: int) -> tuple[int, int]:
    """The key of the run of letters, digits, dashes and underscores at `at`, and where it ends."""
    hashed = 0
    while has(data, at, r"[\w-]"):
        hashed = mix(hashed, data[at] | chars.LOWER)
        at += 1
    return hashed, at


@step
def copy_lower(target: Span, source: Span) -> int:
    """As `copy`, in lower case."""
    at, count = 0, min(len(target), len(source))
    while at < count:
        target[at] = source[at] | chars.LOWER * has(source, at, "[a-z]")
        at += 1
    return count


@step
def skip_line_end(data: Span, at: int) -> int:
    """Past one LF, CR, CR LF or twice-converted CR CR LF; `at` itself if none stands there."""
    if has(data, at, "\r"):
        return at + 1 + has(data, at + 1, "\n") + 2 * has(data, at + 1, "\r\n")
    return at + has(data, at, "\n")


@step
def read_value(data: Span, at: int, stop: int) -> tuple[Span, int]:
    """The value after the name that ends at `at`, and where it ends. A bare one ends at `stop` or a space."""
    at = skip(data, at, BLANK)
    if not has(data, at, "="):
        return data[:0], at
    end = at = skip(data, at + 1, BLANK)
    if has(data, at, "[\"']"):
        end = find(data, at + 1, data[at])
        return data[at + 1 : end], end + 1
    while (data[end] > chars.SPACE) & (data[end] != stop):
        end += 1
    return data[at:end], end


@step
def find_parameter(data: Span, wanted: int) -> Span:
    """The value of a MIME parameter, without quotes or white space around it."""
    at = 0
    while at < len(data):
        name, end = read_name(data, at)
        value, end = read_value(data, end, chars.SEMICOLON)
        if name == wanted and len(value):
            return value[skip(value, 0, BLANK) : skip_back(value, len(value), BLANK)]
        at = max(end, at + 1)
    return data[:0]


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
