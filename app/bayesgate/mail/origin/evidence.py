"""Write the evidence of an origin, as lines of `field:value value ...`.

A value is built with `put` and its kin, and ended with `emit`. One that is empty, too long, repeated, or
holds a colon or anything but printable ASCII is dropped, so mail cannot forge a field.
"""

from typing import Final

from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import copy_lower, exact_key, slot_of
from bayesgate.mail.primitives.span import Span, copy, find, mix, span_of
from bayesgate.mail.workspace import MAX_EVIDENCE, MAX_EVIDENCE_VALUE, Workspace

MAX_VALUES: Final = 192


@step
def start_lines(space: Workspace) -> None:
    space.origin_size = space.origin_field = space.seen_count = space.value_size = 0
    for slot in range(len(space.seen)):
        space.seen[slot] = 0


@step
def is_new(space: Workspace, hashed: int) -> bool:
    """Whether this message has not yet shown this key. Past the limit, nothing is new."""
    slot = slot_of(space.seen, hashed)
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
    """In lower case."""
    copy_lower(span_of(space.value)[space.value_size :], data)
    space.value_size += len(data)


@step
def put_number(space: Workspace, number: int) -> None:
    """In decimal; 99 stands for any more."""
    number = min(number, 99)
    if number >= 10:
        put_byte(space, chars.ZERO + number // 10)
    put_byte(space, chars.ZERO + number % 10)


@step
def emit(space: Workspace, field: Span, last: Span) -> None:
    """`last` is put at the end of the value."""
    put(space, last)
    size, used, space.value_size = space.value_size, space.origin_size, 0
    value, out, field_key = span_of(space.value)[:size], span_of(space.origin), exact_key(field)
    fits = (0 < size <= MAX_EVIDENCE_VALUE) & (used + len(field) + size + 2 <= MAX_EVIDENCE)
    if fits and find(value, 0, "[^!-9;-~]") == size and is_new(space, mix(exact_key(value), field_key)):
        out[used] = chars.SPACE
        if field_key != space.origin_field:
            out[used] = chars.LF
            used += used > 0
            used += copy(out[used:], field)
            out[used] = chars.COLON
        space.origin_field, space.origin_size = field_key, used + 1 + copy(out[used + 1 :], value)
