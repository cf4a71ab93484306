"""Lay out a reading's fields as the lines of `field:value` that are cut into tokens before the body."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import find
from bayesgate.mail.primitives.span import Span, copy, span_of
from bayesgate.mail.primitives.steps import step
from bayesgate.tokens.hosts import MOST_HOST_BYTES, MOST_HOSTS, write_hosts

# Enough for any real header, and few enough that headers cannot outweigh the body.
_LONGEST_VALUE: Final = 400
_MOST_HEADER_BYTES: Final = 1000
_MOST_ATTACHMENTS: Final = 20
_LONGEST_EXTENSION: Final = 10
_SUBJECT, _FROM, _LINK, _ATTACHMENT, _EXTENSION, _MARK = (
    np.frombuffer(name, np.uint8)
    for name in (b"subject:", b"\nfrom:", b"\nlink:", b"\nattachment:", b"\nextension:", b"\nmark:")
)
_ROOM: Final = (_MOST_ATTACHMENTS + 3) * (_LONGEST_VALUE + 40) + _MOST_HEADER_BYTES + MOST_HOST_BYTES


@step
def _next_field(fields: Span) -> tuple[Span, Span]:
    end = find(fields, 0, 0)
    return fields[:end], fields[end + 1 :]


@step
def _start_of(text: Span, size: int) -> Span:
    """At most `size` bytes, in whole characters."""
    while text[size] & 0xC0 == chars.HIGH:
        size -= 1
    return text[:size]


@step
def _write_value(out: Span, name: Span, value: Span, separator: int) -> int:
    """A line end or `separator` in the value becomes a space."""
    start = copy(out, name)
    end = start + copy(out[start:], _start_of(value, _LONGEST_VALUE))
    for at in range(start, end):
        out[at] = chars.SPACE if (out[at] == chars.LF) | (out[at] == separator) else out[at]
    return end


@step
def _write_headers(out: Span, headers: Span) -> int:
    size = at = 0
    while at < len(headers):
        line = headers[at : find(headers, at, chars.LF)]
        if find(line, 0, chars.COLON) < len(line):
            out[size] = chars.LF
            size += 1 + copy(out[size + 1 :], line)
        at += len(line) + 1
    return size


@step
def _write_attachment(out: Span, line: Span) -> int:
    tab = find(line, 0, chars.TAB)
    size = _write_value(out, span_of(_ATTACHMENT), line[:tab], chars.LF)
    name = line[tab + 1 : find(line, tab + 1, chars.TAB)]
    dot = len(name) - 1
    while dot >= 0 and name[dot] != chars.DOT:
        dot -= 1
    if dot >= 0:
        size += _write_value(
            out[size:], span_of(_EXTENSION), _start_of(name[dot + 1 :], _LONGEST_EXTENSION), 0
        )
    return size


@compiled
def lay_out(fields: bytes) -> tuple[NDArray[np.uint8], int]:
    """`fields` start with the subject, sender, headers, links, attachments and marks, each ended by a NUL.

    Gives the lines, then a NUL after which the body is to come; and where the rest of `fields` starts.
    """
    subject, rest = _next_field(span_of(fields))
    sender, rest = _next_field(rest)
    headers, rest = _next_field(rest)
    links, rest = _next_field(rest)
    attachments, rest = _next_field(rest)
    marks, rest = _next_field(rest)
    lines = np.empty(_ROOM + len(marks), np.uint8)
    out = span_of(lines)
    size = _write_value(out, span_of(_SUBJECT), subject, chars.LF)
    if len(sender):
        size += _write_value(out[size:], span_of(_FROM), sender, chars.AT)
    size += _write_headers(out[size:], _start_of(headers, _MOST_HEADER_BYTES))
    if len(links):
        size += copy(out[size:], span_of(_LINK))
        size += write_hosts(links, out[size:], np.empty((MOST_HOSTS, 2), np.int64))
    for _ in range(_MOST_ATTACHMENTS):
        if not len(attachments):
            break
        end = find(attachments, 0, chars.LF)
        size += _write_attachment(out[size:], attachments[:end])
        attachments = attachments[end + 1 :]
    if len(marks):
        size += copy(out[size:], span_of(_MARK))
        size += copy(out[size:], marks)
    out[size], out[size + 1] = chars.LF, 0
    return lines[: size + 2], len(fields) - len(rest)
