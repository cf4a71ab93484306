"""The habits of the sending program: its headers, their order and spelling, and the shapes of its IDs."""

from typing import Final

import numpy as np

from bayesgate.mail.mime.header_block import header
from bayesgate.mail.mime.header_names import FROM, MESSAGE_ID, SIGNATURE, TYPE
from bayesgate.mail.origin.evidence import emit, put, put_byte, put_number
from bayesgate.mail.primitives import chars, merged_step, step
from bayesgate.mail.primitives.scan import find_parameter, key
from bayesgate.mail.primitives.span import Span, copy, find, has, skip, span_of
from bayesgate.mail.workspace import Workspace

BOUNDARY, CHARSET = key(b"boundary"), key(b"charset")
MAX_SHAPED: Final = 128
MAX_TYPE: Final = 512
MAX_RUNS: Final = 12
EARLY: Final = 40  # a later header counts only as the first of its kind, lest spellings crowd out links

DIGIT, SMALL, CAPITAL = 1, 2, 4
_BYTES: Final = [bytes([byte]) for byte in range(256)]
CLASSES: Final = np.array([DIGIT * b.isdigit() + SMALL * b.islower() + CAPITAL * b.isupper() for b in _BYTES])
# The sign for a run, by the classes in it. Digits among letters do not count: they come and go by chance.
SIGNS: Final = "?9aaAAmm"


@step
def _emit_shapes(space: Workspace, field: Span, value: Span, count: int) -> None:
    """`9.a-A` for `2024.7f3c-KQ`, and if `count` is 2 also `9[4].a[4]-A[2]`."""
    for with_lengths in range(count):
        at = runs = 0
        while at < len(value) and runs < MAX_RUNS:
            start, classes = at, 0
            while CLASSES[value[at]]:
                classes |= CLASSES[value[at]]
                at += 1
            if classes:
                put_byte(space, span_of(SIGNS)[classes])
                if with_lengths:
                    put_byte(space, chars.OPEN_BRACKET)
                    put_number(space, at - start)
                    put_byte(space, chars.CLOSE_BRACKET)
            if at < len(value):
                put_byte(space, value[at] if has(value, at, "[!-9;-~]") else chars.QUESTION)
            at, runs = at + 1, runs + 1
        emit(space, field, value[:0])


@step
def _add_names(space: Workspace, data: Span) -> None:
    """Each as spelled, and the order of the five that nearly all mail has. Pairs of neighbours did worse."""
    block = space.outer
    for index in range(block.count):
        found = block.headers[index]
        is_first = block.firsts[found.kind] == index
        if found.kind >= FROM and found.kind != SIGNATURE and (index < EARLY or is_first):
            copy(span_of(space.value), data[found.line : found.colon])
            space.value_size = found.colon - found.line
            emit(space, span_of("header"), data[:0])
    for index in range(block.count):
        found = block.headers[index]
        if FROM <= found.kind <= TYPE and block.firsts[found.kind] == index:
            if space.value_size:
                put_byte(space, chars.GREATER)
            put(space, data[found.line : found.colon])
    emit(space, span_of("header-order"), data[:0])


@step
def _name_form(sender: Span) -> Span:
    if has(sender, int(has(sender, 0, '"')), "="):
        return span_of("encoded-name")
    if has(sender, 0, '"'):
        return span_of("quoted-name")
    return span_of("plain-name") if 0 < find(sender, 0, "<") < len(sender) else span_of("no-name")


@merged_step
def add_habits(space: Workspace, data: Span, sender: Span, address: Span) -> None:
    _add_names(space, data)
    value = header(space.outer, data, MESSAGE_ID)[:MAX_SHAPED]
    local_part = value[int(has(value, 0, "<")) : skip(value, 0, "[^@>]")]
    _emit_shapes(space, span_of("message-id-shape"), local_part, 2)
    value = header(space.outer, data, TYPE)[:MAX_TYPE]
    emit(space, span_of("mime"), value[: skip(value, skip(value, 0, r"[\w-]") + 1, r"[\w-]")])
    emit(space, span_of("mime"), find_parameter(value, CHARSET))
    _emit_shapes(space, span_of("boundary-shape"), find_parameter(value, BOUNDARY)[:MAX_SHAPED], 2)
    emit(space, span_of("from-shape"), _name_form(sender))
    _emit_shapes(space, span_of("from-shape"), address[: find(address, 0, "@")], 1)
