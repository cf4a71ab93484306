"""The fixed memory in which one thread finds an origin, and writes it as lines of `field:value value ...`.

A value is built with `put` and its kin, and ended with `emit`. One that is empty, too long, repeated, or
holds a colon or anything but printable ASCII is dropped, so mail cannot forge a field.
"""

from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import SLOT_SHIFT, exact_key, is_letter, mix
from bayesgate.mail.primitives.span import Span, copy, span_of

# One record of the dtype WORKSPACE, passed by reference.
Workspace: TypeAlias = Any

MAX_EVIDENCE: Final = 3584
MAX_VALUE: Final = 80
MAX_VALUES: Final = 192
MAX_ADDRESS: Final = 254
MAX_FIELD: Final = 1024
MAX_HEADERS: Final = 160
HEADER_KINDS: Final = 20
# Hash sets. Each size is a power of two, and well above what the set holds.
SEEN_SLOTS: Final = 512
SUFFIX_SLOTS: Final = 32768

HEADER: Final = np.dtype([(name, np.int64) for name in ("kind", "line", "colon", "end")])
WORKSPACE: Final = np.dtype(
    [
        *((name, np.int64) for name in ("header_count", "is_senders")),
        *((name, np.int64) for name in ("used", "field", "seen_count", "value_size")),
        ("counts", np.int64, HEADER_KINDS),
        ("firsts", np.int64, HEADER_KINDS),
        ("headers", HEADER, MAX_HEADERS),
        ("seen", np.int64, SEEN_SLOTS),
        ("value", np.uint8, MAX_VALUE),
        ("out", np.uint8, MAX_EVIDENCE + 10 * MAX_FIELD),
        ("suffixes", np.int64, SUFFIX_SLOTS),
    ],
    align=True,
)


DECIMAL: Final = 10


def text(constant: str) -> NDArray[np.uint8]:
    """A constant that compiled code can read with `span_of`."""
    return np.frombuffer(constant.encode(), np.uint8)


@step
def start_lines(space: Workspace) -> None:
    space.used = space.field = space.seen_count = space.value_size = 0
    for slot in range(SEEN_SLOTS):
        space.seen[slot] = 0


@step
def is_new(space: Workspace, hashed: int) -> bool:
    """Whether this message has not yet shown this key. Past the limit, nothing is new."""
    slot = (hashed >> SLOT_SHIFT) % SEEN_SLOTS
    while space.seen[slot] != 0 and space.seen[slot] != hashed:
        slot = (slot + 1) % SEEN_SLOTS
    if space.seen[slot] == hashed or space.seen_count == MAX_VALUES:
        return False
    space.seen[slot] = hashed
    space.seen_count += 1
    return True


@step
def put_byte(space: Workspace, byte: int) -> None:
    span_of(space.value)[space.value_size] = byte
    space.value_size += 1


@step
def put(space: Workspace, data: Span) -> None:
    copy(span_of(space.value)[space.value_size :], data)
    space.value_size += len(data)


@step
def put_lower(space: Workspace, data: Span) -> None:
    value = span_of(space.value)[space.value_size :]
    for at in range(min(len(data), len(value))):
        value[at] = data[at] | chars.LOWER * is_letter(data[at])
    space.value_size += len(data)


@step
def put_number(space: Workspace, number: int) -> None:
    """In decimal; 99 stands for any more."""
    number = min(number, DECIMAL * DECIMAL - 1)
    if number >= DECIMAL:
        put_byte(space, chars.ZERO + number // DECIMAL)
    put_byte(space, chars.ZERO + number % DECIMAL)


@step
def emit(space: Workspace, field: Span) -> None:
    size = space.value_size
    space.value_size = 0
    if size == 0 or size > MAX_VALUE or space.used + len(field) + size + 2 > MAX_EVIDENCE:
        return
    value = span_of(space.value)[:size]
    hashed = field_key = exact_key(field)
    is_valid = True
    for at in range(size):
        byte = value[at]
        is_valid &= (byte > chars.SPACE) & (byte <= chars.TILDE) & (byte != chars.COLON)
        hashed = mix(hashed, byte)
    if not is_valid or not is_new(space, mix(hashed, 0)):
        return
    out = span_of(space.out)
    used = space.used
    if field_key == space.field:
        out[used] = chars.SPACE
    else:
        out[used] = chars.LF
        used += used > 0
        used += copy(out[used:], field)
        out[used] = chars.COLON
    space.field = field_key
    space.used = used + 1 + copy(out[used + 1 :], value)


@step
def emit_lower(space: Workspace, field: Span, value: Span) -> None:
    put_lower(space, value)
    emit(space, field)
