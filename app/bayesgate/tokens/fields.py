"""Lay out a reading's fields as the lines of `field:value` that are cut into tokens before the body."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import exact_key, find, is_letter
from bayesgate.mail.primitives.span import Span, copy, span_of

MOST_HOSTS: Final = 30
_LONGEST_HOST: Final = 100
MOST_HOST_BYTES: Final = 2 * MOST_HOSTS * (_LONGEST_HOST + 1)
_LONGEST_SCHEME: Final = 10
_ENDS_AUTHORITY: Final = np.isin(np.arange(256), list(b"/\\?#\n\0"))
_ENDS_HOST: Final = _ENDS_AUTHORITY | np.isin(np.arange(256), list(b": \t\r\f\v"))


@step
def _host_at(links: Span, at: int) -> tuple[int, int]:
    """The start and end of the host in the link that starts at `at`. They are equal if it has none."""
    end = at
    while end - at < _LONGEST_SCHEME and is_letter(links[end]):
        end += 1
    if end > at and links[end] == chars.COLON:
        at = end + 1
    if links[at] != chars.SLASH or links[at + 1] != chars.SLASH:
        return at, at
    start = end = at = at + 2
    while not _ENDS_AUTHORITY[links[at]]:
        at += 1
        if links[at - 1] == chars.AT:
            start = end = at
    while end - start < _LONGEST_HOST and not _ENDS_HOST[links[end]]:
        end += 1
    return start, end


@step
def _find_hosts(links: Span, found: NDArray[np.int64]) -> int:
    """Note the start, end and key of each distinct host, and return how many there are."""
    count = at = 0
    while at < len(links) and count < MOST_HOSTS:
        start, at = _host_at(links, at)
        is_new, hashed = at > start, exact_key(links[start:at])
        for earlier in range(count):
            is_new = is_new and found[earlier, 2] != hashed
        if is_new:
            found[count, 0], found[count, 1], found[count, 2] = start, at, hashed
            count += 1
        at = find(links, at, chars.LF) + 1
    return count


@step
def write_hosts(links: Span, out: Span, found: NDArray[np.int64]) -> int:
    """Each host, and then the domain above it, which outlasts a sender's throwaway subdomains.

    They are parted by spaces. Gives their size. `found` is working space for MOST_HOSTS hosts.
    """
    count, size = _find_hosts(links, found), 0
    for each in range(2 * count):
        host = links[found[each % count, 0] : found[each % count, 1]]
        if each >= count:
            host = host[find(host, 0, chars.DOT) + 1 :]
        if each < count or find(host, 0, chars.DOT) < len(host):
            size += copy(out[size:], host) + 1
            out[size - 1] = chars.SPACE
    return max(size - 1, 0)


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
        size += write_hosts(links, out[size:], np.empty((MOST_HOSTS, 3), np.int64))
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
