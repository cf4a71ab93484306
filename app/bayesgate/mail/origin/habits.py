"""The habits of the sending program: its headers, their order and spelling, and the shapes of its IDs."""

from typing import Final

import numpy as np

from bayesgate.mail.origin.headers import CONTENT_TYPE, FROM, MESSAGE_ID, SIGNATURE, first_value
from bayesgate.mail.origin.workspace import (
    Workspace,
    emit,
    emit_lower,
    put,
    put_byte,
    put_lower,
    put_number,
    text,
)
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import find, find_parameter, key, read_name
from bayesgate.mail.primitives.span import Span, span_of

HEADER, ORDER, MIME = map(text, ("header", "header-order", "mime"))
ID_SHAPE, BOUNDARY_SHAPE, FROM_SHAPE = map(text, ("message-id-shape", "boundary-shape", "from-shape"))
QUOTED, ENCODED, UNNAMED, PLAIN = map(text, ("quoted-name", "encoded-name", "no-name", "plain-name"))
BOUNDARY, CHARSET = key(b"boundary"), key(b"charset")
OPEN_BRACKET, CLOSE_BRACKET = b"[]"
MAX_SHAPED: Final = 128
MAX_TYPE: Final = 512
MAX_RUNS: Final = 12

DIGIT, SMALL, CAPITAL = 1, 2, 4
CLASSES: Final = np.zeros(256, np.uint8)
CLASSES[list(b"0123456789")] = DIGIT
CLASSES[ord("a") : ord("z") + 1] = SMALL
CLASSES[ord("A") : ord("Z") + 1] = CAPITAL
# The sign for a run, by the classes in it. Digits among letters do not count: they come and go by chance.
SIGNS: Final = text("?9aaAAmm")


@step
def _emit_shape(space: Workspace, field: Span, value: Span, with_lengths: bool) -> None:
    """`9.a-A` for `2024.7f3c-KQ`, or with lengths `9[4].a[4]-A[2]`."""
    at = 0
    for _ in range(MAX_RUNS):
        start = at
        classes = 0
        while CLASSES[value[at]]:
            classes |= CLASSES[value[at]]
            at += 1
        if classes:
            put_byte(space, span_of(SIGNS)[classes])
            if with_lengths:
                put_byte(space, OPEN_BRACKET)
                put_number(space, at - start)
                put_byte(space, CLOSE_BRACKET)
        if at >= len(value):
            break
        byte = value[at]
        put_byte(space, byte if chars.SPACE < byte <= chars.TILDE and byte != chars.COLON else chars.QUESTION)
        at += 1
    emit(space, field)


@step
def _emit_shapes(space: Workspace, field: Span, value: Span) -> None:
    for with_lengths in range(2):
        _emit_shape(space, field, value[:MAX_SHAPED], with_lengths > 0)


@step
def _add_names(space: Workspace, data: Span) -> None:
    for index in range(space.header_count):
        header = space.headers[index]
        if header.kind >= FROM and header.kind != SIGNATURE:
            put(space, data[header.line : header.colon])
            emit(space, span_of(HEADER))


@step
def _add_order(space: Workspace, data: Span) -> None:
    """Of the five headers that nearly all mail has. A token for each pair of neighbours did worse."""
    for index in range(space.header_count):
        header = space.headers[index]
        if FROM <= header.kind <= CONTENT_TYPE and space.firsts[header.kind] == index:
            if space.value_size:
                put_byte(space, chars.GREATER)
            put_lower(space, data[header.line : header.colon])
    emit(space, span_of(ORDER))


@step
def _add_content_type(space: Workspace, value: Span) -> None:
    emit_lower(space, span_of(MIME), value[: read_name(value, read_name(value, 0)[1] + 1)[1]])
    start, end = find_parameter(value, CHARSET)
    emit_lower(space, span_of(MIME), value[start:end])
    start, end = find_parameter(value, BOUNDARY)
    _emit_shapes(space, span_of(BOUNDARY_SHAPE), value[start:end])


@step
def _name_form(sender: Span) -> Span:
    if (sender[0] == chars.EQUALS) | ((sender[0] == chars.QUOTE) & (sender[1] == chars.EQUALS)):
        return span_of(ENCODED)
    if sender[0] == chars.QUOTE:
        return span_of(QUOTED)
    return span_of(PLAIN) if 0 < find(sender, 0, chars.LESS) < len(sender) else span_of(UNNAMED)


@step
def add_habits(space: Workspace, data: Span, address: Span) -> None:
    _add_names(space, data)
    _add_order(space, data)
    message_id = first_value(space, data, MESSAGE_ID)[:MAX_SHAPED]
    end = min(find(message_id, 0, chars.AT), find(message_id, 0, chars.GREATER))
    _emit_shapes(space, span_of(ID_SHAPE), message_id[int(message_id[0] == chars.LESS) : end])
    _add_content_type(space, first_value(space, data, CONTENT_TYPE)[:MAX_TYPE])
    emit_lower(space, span_of(FROM_SHAPE), _name_form(first_value(space, data, FROM)))
    _emit_shape(space, span_of(FROM_SHAPE), address[: find(address, 0, chars.AT)], False)
