"""Collect the pieces of a message, and decode header values into them."""

from typing import Final

from bayesgate.mail.mime.transfer import decode_base64, unescape
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import find, find_pair, key, skip_space
from bayesgate.mail.primitives.span import Span, copy, span_of
from bayesgate.mail.workspace import DECODED_BYTES, MAX_LABEL, MAX_PIECES, Workspace

# Of one header value: the bytes looked at, the bytes decoded, and the changes of charset followed.
MAX_RAW_VALUE: Final = 16 * 1024
MAX_DECODED_VALUE: Final = 2048
MAX_VALUE_PIECES: Final = 16


@step
def text_start(data: Span, at: int) -> int:
    """Past white space, but not past the escape with which ISO-2022 text begins."""
    return find(data[: skip_space(data, at)], at, chars.ESCAPE)


@step
def free_pool(space: Workspace) -> Span:
    """Where to put the bytes of the next piece."""
    return span_of(space.pool)[space.pool_used : DECODED_BYTES]


@step
def add_piece(space: Workspace, size: int, field: int, lead: int, label: Span) -> None:
    """Make a piece of the first `size` bytes of the free pool."""
    if space.piece_count < MAX_PIECES:
        piece = space.pieces[space.piece_count]
        space.piece_count += 1
        piece.start = space.pool_used
        space.pool_used += size
        piece.end = space.pool_used
        piece.field = field
        piece.lead = lead
        piece.label_size = copy(span_of(piece.label), label)


@step
def _encoded_word(value: Span, at: int) -> tuple[int, int]:
    """Where the next `=?charset?B?` or `=?charset?Q?` starts, and where its charset ends."""
    while True:
        at = find_pair(value, at, chars.EQUALS, chars.QUESTION)
        mark = find(value[: at + MAX_LABEL], at + 2, chars.QUESTION)
        letter = value[mark + 1] | chars.LOWER
        if at == len(value) or (
            ((letter == chars.B) | (letter == chars.Q)) & (value[mark + 2] == chars.QUESTION)
        ):
            return at, mark
        at += 2


@step
def _decode_word(payload: Span, letter: int, out: Span, spare: Span) -> int:
    if letter | chars.LOWER == chars.B:
        return decode_base64(payload, out)
    at = size = 0
    while at < len(payload) and size < len(spare):
        spare[size] = chars.SPACE if payload[at] == chars.UNDERSCORE else payload[at]
        size += 1
        # A word that was folded in the middle is put together again.
        at = skip_space(payload, at + 1) if payload[at + 1] < chars.SPACE else at + 1
    return unescape(spare[:size], out, chars.EQUALS)


@step
def add_value(space: Workspace, value: Span, field: int, lead: int) -> None:
    """Add a header value. Adjacent encoded words are joined as bytes, for senders cut characters in two."""
    at = text_start(value, 0)
    value = value[at : at + MAX_RAW_VALUE]
    label = value[:0]
    out = free_pool(space)[:MAX_DECODED_VALUE]
    last_piece = min(space.piece_count + MAX_VALUE_PIECES, MAX_PIECES // 2)
    at = size = 0
    while at < len(value) and size < len(out) and space.piece_count < last_piece:
        start, mark = _encoded_word(value, at)
        is_literal = skip_space(value, at) < start
        charset = value[:0] if is_literal else value[start + 2 : mark]
        charset = charset[: find(charset, 0, chars.STAR)]  # a language may follow
        if size and key(charset) != key(label) and (is_literal or start < len(value)):
            add_piece(space, size, field, lead, label)
            out = out[size:]
            size = lead = 0
        if is_literal:
            size += copy(out[size:], value[at:start])
            at = start
        elif start < len(value):
            end = find_pair(value, mark + 3, chars.QUESTION, chars.EQUALS)
            size += _decode_word(value[mark + 3 : end], value[mark + 1], out[size:], span_of(space.spare))
            at = end + 2
        else:
            break
        label = charset
    add_piece(space, size, field, lead, label)
