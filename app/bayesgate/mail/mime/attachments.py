"""Describe an attachment by its type, its name and a fingerprint, without decoding it."""

from typing import Final

from bayesgate.mail.mime.pieces import add_piece, add_value, free_pool
from bayesgate.mail.mime.transfer import unescape
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import copy_lower, find_parameter, key, read_name, read_value
from bayesgate.mail.primitives.span import Span, copy, find, has, mix, span_of
from bayesgate.mail.workspace import ATTACHMENTS, Workspace

FILENAME, NAME = key(b"filename"), key(b"name")
MAX_MEDIA_TYPE: Final = 100
# This many bytes are hashed in order. The rest are only summed, which runs at the speed of memory.
HASHED_BYTES: Final = 512
FINGERPRINT_DIGITS: Final = 15


@step
def _fingerprint(content: Span) -> int:
    """White space and `>` do not count, since relays and mbox files add or change them."""
    hashed = count = at = total = 0
    while at < min(len(content), 16 * HASHED_BYTES) and count < HASHED_BYTES:
        if has(content, at, "[^\0- >]"):
            hashed = mix(hashed, content[at])
            count += 1
        at += 1
    at = 0
    while at < len(content):
        byte = content[at]
        total += byte * byte * ((byte > chars.SPACE) & (byte != chars.GREATER))
        at += 1
    return mix(hashed, total)


@step
def _split_name(value: Span, wanted: int, out: Span) -> Span:
    """A name given as `filename*=utf-8''...` or in numbered sections (RFC 2231), joined in `out`."""
    at = size = 0
    while at < len(value):
        name, end = read_name(value, at)
        is_section = (name == wanted) & has(value, end, "*")
        section, end = read_value(value, find(value, end, "=") if is_section else end, chars.SEMICOLON)
        size += copy(out[size:], section[: len(section) * is_section])
        at = max(end, at + 1)
    return out[:size]


@step
def add_attachment(
    space: Workspace, media: Span, content_type: Span, disposition: Span, content: Span
) -> None:
    add_piece(space, copy_lower(free_pool(space), media[:MAX_MEDIA_TYPE]), ATTACHMENTS, chars.LF, media[:0])
    for value, wanted in ((disposition, FILENAME), (content_type, NAME)):
        joined, name = _split_name(value, wanted, span_of(space.spare)), find_parameter(value, wanted)
        if len(joined) or len(name):
            break
    if len(joined):
        label_end = find(joined, 0, "'")
        start = find(joined, label_end + 1, "'") + 1
        if start > len(joined):
            start = label_end = 0
        size = unescape(joined[start:], free_pool(space), chars.PERCENT)
        add_piece(space, size, ATTACHMENTS, chars.TAB, joined[:label_end])
    else:
        add_value(space, name, ATTACHMENTS, chars.TAB)
    out = free_pool(space)[:FINGERPRINT_DIGITS]
    fingerprint = _fingerprint(content)
    for at in range(len(out)):
        out[at] = span_of("0123456789abcdef")[fingerprint >> 4 * at & 15]
    add_piece(space, len(out), ATTACHMENTS, chars.TAB, media[:0])
