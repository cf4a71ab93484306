"""Collect the pieces of a message, and decode header values into them."""

from typing import Final

from bayesgate.mail.mime.transfer import decode_base64, unescape
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import key
from bayesgate.mail.primitives.span import BLANK, Span, copy, find, has, skip, span_of
from bayesgate.mail.workspace import CONVERTED_START, MAX_LABEL, MAX_PIECES, MAX_RAW_VALUE, Workspace

# Of one header value: the bytes decoded, and the changes of charset followed.
MAX_DECODED_VALUE: Final = 2048
MAX_VALUE_PIECES: Final = 16


@step
def free_pool(space: Workspace) -> Span:
    """Where to put the bytes of the next piece."""
    return span_of(space.pool)[space.pool_used : CONVERTED_START]


@step
def add_piece(space: Workspace, size: int, field: int, lead: int, label: Span) -> None:
    """Make a piece of the first `size` bytes of the free pool."""
    if space.piece_count < MAX_PIECES:
        piece = space.pieces[space.piece_count]
        piece.start, piece.end, piece.field, piece.lead = space.pool_used, space.pool_used + size, field, lead
        piece.label_size = copy(span_of(piece.label), label)
        space.piece_count += 1
        space.pool_used = piece.end


@step
def _encoded_word(value: Span, at: int) -> tuple[int, int]:
    """Where the next `=?charset?B?` or `=?charset?Q?` starts, and where its charset ends."""
    while True:
        at = find(value, at, "=?")
        mark = find(value[: at + MAX_LABEL], at + 2, "?")
        if at == len(value) or has(value, mark + 1, "[bq]?"):
            return at, mark
        at += 2


@step
def _decode_q(payload: Span, out: Span, spare: Span) -> int:
    at = size = 0
    while at < len(payload):
        spare[size] = chars.SPACE if has(payload, at, "_") else payload[at]
        size += 1
        # A word that was folded in the middle is put together again.
        at = skip(payload, at + 1, BLANK) if payload[at + 1] < chars.SPACE else at + 1
    return unescape(spare[:size], out, chars.EQUALS)


@step
def add_value(space: Workspace, value: Span, field: int, lead: int) -> None:
    """Add a header value. Adjacent encoded words are joined as bytes, for senders cut characters in two."""
    value = value[:MAX_RAW_VALUE]
    label = value[:0]
    out = free_pool(space)[:MAX_DECODED_VALUE]
    last_piece = min(space.piece_count + MAX_VALUE_PIECES, MAX_PIECES // 2)
    at = size = 0
    while size < len(out) and space.piece_count < last_piece:
        start, mark = _encoded_word(value, at)
        is_literal = skip(value, at, BLANK) < start
        if start == len(value) and not is_literal:
            break
        charset = value[start + 2 : 0 if is_literal else mark]
        charset = charset[: find(charset, 0, "*")]  # a language may follow
        if size and key(charset) != key(label):
            add_piece(space, size, field, lead, label)
            out = out[size:]
            size = lead = 0
        if is_literal:
            size += copy(out[size:], value[at:start])
            at = start
        else:
            at = find(value, mark + 3, "?=") + 2
            payload = value[mark + 3 : at - 2]
            if has(value, mark + 1, "b"):
                size += decode_base64(payload, out[size:])
            else:
                size += _decode_q(payload, out[size:], span_of(space.spare))
        label = charset
    add_piece(space, size, field, lead, label)
