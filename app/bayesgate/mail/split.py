"""The kernel that splits the bytes of a message into its pieces."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail import workspace as ws
from bayesgate.mail.common_charsets import settle_charset
from bayesgate.mail.mime.header_block import header, scan_headers
from bayesgate.mail.mime.header_names import ENCODING, FROM, MESSAGE_ID, MIME_VERSION, SUBJECT, TYPE
from bayesgate.mail.mime.pieces import add_piece, add_value, free_pool
from bayesgate.mail.mime.transfer import decode_body, join_flowed
from bayesgate.mail.mime.tree import find_parts
from bayesgate.mail.primitives import chars, merged_step
from bayesgate.mail.primitives.scan import copy_lower, read_name
from bayesgate.mail.primitives.span import Span, find, has, skip, span_of
from bayesgate.mail.workspace import CALENDAR, FLOWED, HEADERS, HTML, READY, TEXT, Block, Workspace

# The later stages that a message may need.
CONVERTING, RENDERING, TRACING = 1, 2, 4
# Kept free for each later part, so that one padded part cannot crowd the others out.
PART_RESERVE: Final = 4096
# Browsers look this far for a meta tag's charset.
META_REACH: Final = 1024
OWN_FIELDS: Final = ((FROM, ws.SENDER), (SUBJECT, ws.SUBJECT), (MESSAGE_ID, ws.MESSAGE_ID))


@merged_step
def _add_headers(space: Workspace, block: Block, data: Span) -> None:
    for kind, field in OWN_FIELDS:
        if block.counts[kind]:
            add_value(space, header(block, data, kind), field, chars.LF)
    for index in range(block.count):
        found = block.headers[index]
        if found.is_kept:
            size = copy_lower(free_pool(space), data[found.line : skip(data, found.line, "[a-z-]")])
            add_piece(space, size, HEADERS, chars.LF, data[:0])
            add_value(space, data[found.start : found.end], HEADERS, chars.COLON)


@merged_step
def _add_parts(space: Workspace, data: Span, room: int) -> int:
    """Decode the listed parts into at most `room` bytes, and give the room that is left."""
    for index in range(space.part_count):
        part = space.parts[index]
        content, label = data[part.start : part.end], span_of(part.label)[: part.label_size]
        if part.field == ws.FORWARDED_SUBJECT:
            add_value(space, content, TEXT, chars.LF)
            continue
        most = room - PART_RESERVE * (space.part_count - 1 - index)
        out = free_pool(space)[: ws.MAX_CALENDAR if part.field == CALENDAR else most]
        size = decode_body(content, out, part.encoding)
        room -= size
        if part.field == FLOWED:
            size = join_flowed(out[:size])
        if len(label) == 0 and part.field >= HTML:
            head = out[: min(size, META_REACH)]
            at = find(head, 0, "charset=") + 8
            at += has(head, at, "[\"']")
            label = head[at : read_name(head, at)[1]]
        if part.field >= CALENDAR:  # it may be HTML, whose links and hidden text become pieces before it
            add_piece(space, 0, ws.MORE_LINKS if part.field == CALENDAR else ws.LINKS, 0, label[:0])
            add_piece(space, 0, ws.HIDDEN, 0, label[:0])
        add_piece(space, size, part.field, chars.LF, label)
    return room


@compiled
def split_message(raw: bytes, spaces: NDArray[np.void], headers_only: bool) -> int:
    """Gives the stages that are needed. With `headers_only` it stops once `outer` has the headers."""
    space, data = spaces[0], span_of(raw)
    space.effort, room, block = ws.MAX_EFFORT, ws.MAX_BODY, space.outer
    space.piece_count = space.pool_used = space.attachment_count = space.forwarded_size = 0
    body = scan_headers(space, block, data, 0, False)
    # Bare text may come with these, and they say nothing of an origin.
    bare = block.counts[SUBJECT] + block.counts[MIME_VERSION] + block.counts[TYPE] + block.counts[ENCODING]
    needs = TRACING if block.count > bare else 0
    if headers_only:
        return needs
    _add_headers(space, block, data)
    # The second round is for a forwarded message that had to be decoded before it could be read.
    for is_forwarded in range(2):
        find_parts(space, block, data, body)
        room = _add_parts(space, data, room)
        if is_forwarded:
            break
        space.file_count = space.attachment_count
        if space.forwarded_size == 0:
            break
        data, block = span_of(space.forwarded)[: space.forwarded_size], space.inner
        body = scan_headers(space, block, data, 0, False)
        add_value(space, header(block, data, SUBJECT), TEXT, chars.LF)
    for index in range(space.piece_count):
        piece = space.pieces[index]
        data = settle_charset(space, piece)
        is_ready = (piece.shape == READY) & (piece.field != CALENDAR)
        needs |= CONVERTING * (not is_ready)
        if piece.field >= CALENDAR:
            needs |= RENDERING * (piece.field == HTML or not is_ready or find(data, 0, "<") < len(data))
    return needs
