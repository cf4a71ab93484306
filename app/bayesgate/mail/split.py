"""The first kernel: from the bytes of a message to its pieces."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail.common_charsets import READY, convert_common, shape_of
from bayesgate.mail.mime import header_block
from bayesgate.mail.mime.header_block import header, scan_message_headers
from bayesgate.mail.mime.pieces import add_piece, add_value, free_pool
from bayesgate.mail.mime.transfer import decode_body, join_flowed_lines
from bayesgate.mail.mime.tree import CHARSET, find_parts
from bayesgate.mail.primitives import chars, merged_step, step
from bayesgate.mail.primitives.scan import find, is_letter, key, read_name
from bayesgate.mail.primitives.span import Span, span_of
from bayesgate.mail.workspace import (
    CALENDAR,
    FLOWED,
    FORWARDED_SUBJECT,
    HEADERS,
    MAX_BODY,
    MAX_EFFORT,
    MESSAGE_ID,
    NAMED_HEADERS,
    SENDER,
    SUBJECT,
    TEXT,
    Workspace,
)

# Kept free for each later part, so that one padded part cannot crowd the others out.
PART_RESERVE: Final = 4096
# Browsers look this far for a meta tag's charset.
META_REACH: Final = 1024


@merged_step
def _add_headers(space: Workspace, data: Span) -> None:
    add_value(space, header(space, data, header_block.FROM), SENDER, chars.LF)
    add_value(space, header(space, data, header_block.SUBJECT), SUBJECT, chars.LF)
    add_value(space, header(space, data, header_block.MESSAGE_ID), MESSAGE_ID, chars.LF)
    for slot in range(NAMED_HEADERS, NAMED_HEADERS + space.kept_count):
        line = space.headers[slot].line
        out = free_pool(space)[: read_name(data, line)[1] - line]
        for at in range(len(out)):
            out[at] = data[line + at] | chars.LOWER * is_letter(data[line + at])
        add_piece(space, len(out), HEADERS, chars.LF, out[:0])
        add_value(space, header(space, data, slot), HEADERS, chars.COLON)


@step
def _meta_charset(head: Span) -> Span:
    at = find(head, 0, chars.EQUALS)
    while at < len(head) and key(head[at - 7 : at]) != CHARSET:
        at = find(head, at + 1, chars.EQUALS)
    at += 1 + ((head[at + 1] == chars.QUOTE) | (head[at + 1] == chars.APOSTROPHE))
    return head[at : read_name(head, at)[1]]


@merged_step
def _add_parts(space: Workspace, data: Span, room: int) -> int:
    """Decode the listed parts into at most `room` bytes, and give the room that is left."""
    for index in range(space.part_count):
        part = space.parts[index]
        content = data[part.start : part.end]
        if part.field == FORWARDED_SUBJECT:
            add_value(space, content, TEXT, chars.LF)
            continue
        out = free_pool(space)[: room - PART_RESERVE * (space.part_count - 1 - index)]
        size = decode_body(content, out, part.encoding)
        label = data[part.label_start : part.label_end]
        if part.field == FLOWED:
            size, part.field = join_flowed_lines(out[:size]), TEXT
        if len(label) == 0 and part.field != TEXT:
            label = _meta_charset(out[: min(size, META_REACH)])
        add_piece(space, size, part.field, chars.LF, label)
        room -= size
    return room


@compiled
def split_message(raw: bytes, spaces: NDArray[np.void], headers_only: bool) -> int:
    """Gives the number of pieces if any needs converting, and else 0.

    With `headers_only` it stops once the table of headers is filled.
    """
    space, data = spaces[0], span_of(raw)
    space.effort = MAX_EFFORT
    space.piece_count = space.pool_used = space.attachment_count = space.forwarded_size = 0
    space.has_calendar = False
    room = MAX_BODY
    # The second round is for a forwarded message that had to be decoded before it could be read.
    for is_forwarded in range(2):
        space.is_outermost = not is_forwarded
        body = scan_message_headers(space, data, 0)
        space.is_outermost = False
        if headers_only:
            return 0
        if is_forwarded:
            add_value(space, header(space, data, header_block.SUBJECT), TEXT, chars.LF)
        else:
            _add_headers(space, data)
        find_parts(space, data, body)
        if not is_forwarded:
            space.file_count = space.attachment_count
        room = _add_parts(space, data, room)
        if space.forwarded_size == 0:
            break
        data = span_of(space.forwarded)[: space.forwarded_size]
    is_ready = True
    for index in range(space.piece_count):
        piece = space.pieces[index]
        piece.shape = shape_of(
            span_of(space.pool)[piece.start : piece.end], span_of(piece.label)[: piece.label_size]
        )
        if piece.field == CALENDAR:
            is_ready = False
        else:
            convert_common(space, piece)
            is_ready &= piece.shape == READY
    return 0 if is_ready else int(space.piece_count)
