"""Describe an attachment by its type, its name and a fingerprint, without decoding it."""

from typing import Final

from bayesgate.mail.mime.pieces import add_piece, add_value, free_pool
from bayesgate.mail.mime.transfer import unescape
from bayesgate.mail.primitives import chars, merged_step, step
from bayesgate.mail.primitives.scan import find, find_parameter, key, mix, read_name, read_value
from bayesgate.mail.primitives.span import Span, copy, span_of
from bayesgate.mail.workspace import ATTACHMENTS, Workspace

FILENAME: Final = key(b"filename")
NAME: Final = key(b"name")
MAX_MEDIA_TYPE: Final = 100
# This many bytes are hashed in order. The rest are only summed, which runs at the speed of memory.
HASHED_BYTES: Final = 512
FINGERPRINT_DIGITS: Final = 15


@step
def _weight(byte: int) -> int:
    """0 for what relays and mbox files add or change."""
    return byte * ((byte > chars.SPACE) & (byte != chars.GREATER))


@step
def _fingerprint(content: Span) -> int:
    hashed = count = at = total = 0
    while at < len(content) and count < HASHED_BYTES and at < 16 * HASHED_BYTES:
        if _weight(content[at]):
            hashed = mix(hashed, content[at])
            count += 1
        at += 1
    at = 0
    while at < len(content):
        total += _weight(content[at]) * content[at]
        at += 1
    return mix(hashed, total)


@merged_step
def _add_split_name(space: Workspace, value: Span, wanted: int) -> bool:
    """Add a name given as `filename*=utf-8''...` or in numbered sections (RFC 2231), if there is one."""
    joined = span_of(space.spare)
    at = size = 0
    while at < len(value):
        name, end = read_name(value, at)
        is_section = (name == wanted) & (value[end] == chars.STAR)
        section, after = read_value(
            value, find(value, end, chars.EQUALS) if is_section else end, chars.SEMICOLON
        )
        if is_section:
            size += copy(joined[size:], section)
        at = max(after, at + 1)
    if size == 0:
        return False
    joined = joined[:size]
    label_end = find(joined, 0, chars.APOSTROPHE)
    start = find(joined, label_end + 1, chars.APOSTROPHE) + 1
    if start > size:
        start = label_end = 0
    size = unescape(joined[start:], free_pool(space), chars.PERCENT)
    add_piece(space, size, ATTACHMENTS, chars.TAB, joined[:label_end])
    return True


@step
def _add_name(space: Workspace, value: Span, wanted: int) -> bool:
    if _add_split_name(space, value, wanted):
        return True
    start, end = find_parameter(value, wanted)
    if end > start:
        add_value(space, value[start:end], ATTACHMENTS, chars.TAB)
    return end > start


@step
def add_attachment(
    space: Workspace, media: Span, content_type: Span, disposition: Span, content: Span
) -> None:
    out = free_pool(space)
    size = copy(out, media[:MAX_MEDIA_TYPE])
    for at in range(size):
        out[at] |= chars.LOWER * (out[at] != chars.UNDERSCORE)
    add_piece(space, size, ATTACHMENTS, chars.LF, media[:0])
    if not (_add_name(space, disposition, FILENAME) or _add_name(space, content_type, NAME)):
        add_piece(space, 0, ATTACHMENTS, chars.TAB, media[:0])
    out = free_pool(space)[:FINGERPRINT_DIGITS]
    fingerprint = _fingerprint(content)
    for at in range(len(out)):
        digit = fingerprint >> 4 * at & 15
        out[at] = digit + (chars.ZERO if digit < 10 else chars.A - 10)
    add_piece(space, len(out), ATTACHMENTS, chars.TAB, media[:0])
