"""Take a packed reading apart, and lay out its short fields as lines of `field:value` that give tokens."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import exact_key
from bayesgate.mail.primitives.span import Span, copy, find, skip, span_of
from bayesgate.mail.reading import FORGED_FROM, PARTED_CHINESE, TAG

_MOST_HOSTS: Final = 30
_LONGEST_HOST: Final = 100
_LONGEST_SCHEME: Final = 10
# Enough for any real header, and few enough that headers cannot outweigh the body.
_LONGEST_VALUE: Final = 400
_MOST_HEADER_BYTES: Final = 1000
_MOST_ATTACHMENTS: Final = 20
_LONGEST_EXTENSION: Final = 10
LINES_ROOM: Final = 32_768  # over twice what those allow

_TAG: Final = TAG[0]
_ENDS_AUTHORITY: Final = np.isin(np.arange(256), list(b"/\\?#\n\0"))
_ENDS_HOST: Final = _ENDS_AUTHORITY | np.isin(np.arange(256), list(b": \t\r\f\v"))
_FORGED_FROM, _PARTED_CHINESE = np.frombuffer(FORGED_FROM, np.uint8), np.frombuffer(PARTED_CHINESE, np.uint8)
_SUBJECT, _FROM, _LINK, _ATTACHMENT, _EXTENSION, _MARK = (
    np.frombuffer(name, np.uint8)
    for name in (b"subject:", b"\nfrom:", b"\nlink:", b"\nattachment:", b"\nextension:", b"\nmark:")
)


@step
def split_at(data: Span, byte: int) -> tuple[Span, Span]:
    """What comes before the first such byte, and what comes after."""
    end = find(data, 0, byte)
    return data[:end], data[end + 1 :]


@step
def _find_text(data: Span, wanted: Span) -> int:
    at = matched = 0
    while matched < len(wanted) and at < len(data):
        at, matched = (at, matched + 1) if data[at + matched] == wanted[matched] else (at + 1, 0)
    return at


@step
def _host_of(link: Span) -> Span:
    at = skip(link[:_LONGEST_SCHEME], 0, "[a-z]")
    at = at + 1 if at and link[at] == chars.COLON else 0
    if link[at] != chars.SLASH or link[at + 1] != chars.SLASH:
        return link[:0]
    start = end = at = at + 2
    while not _ENDS_AUTHORITY[link[at]]:
        at += 1
        if link[at - 1] == chars.AT:
            start = end = at
    while end - start < _LONGEST_HOST and not _ENDS_HOST[link[end]]:
        end += 1
    return link[start:end]


@step
def _write_hosts(out: Span, links: Span, seen: NDArray[np.uint64]) -> int:
    """Each distinct host, and then the domain above each, which outlasts a sender's throwaway subdomains."""
    size = count = 0
    while len(links) and count < _MOST_HOSTS:
        link, links = split_at(links, chars.LF)
        host, earlier = _host_of(link), 0
        seen[count] = exact_key(host)
        while seen[earlier] != seen[count]:
            earlier += 1
        if len(host) and earlier == count:
            size, count = size + copy(out[size:], host) + 1, count + 1
            out[size - 1] = chars.SPACE
    hosts = out[:size]
    while len(hosts):
        host, hosts = split_at(hosts, chars.SPACE)
        domain = split_at(host, chars.DOT)[1]
        if find(domain, 0, chars.DOT) < len(domain):
            size += copy(out[size:], domain) + 1
            out[size - 1] = chars.SPACE
    return size - (size > 0)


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
def _write_attachments(out: Span, attachments: Span) -> int:
    size = count = 0
    while len(attachments) and count < _MOST_ATTACHMENTS:
        line, attachments = split_at(attachments, chars.LF)
        media_type, line = split_at(line, chars.TAB)
        size, count = size + _write_value(out[size:], span_of(_ATTACHMENT), media_type, chars.LF), count + 1
        name = split_at(line, chars.TAB)[0]
        dot = len(name) - 1
        while dot >= 0 and name[dot] != chars.DOT:
            dot -= 1
        if dot >= 0:
            extension = _start_of(name[dot + 1 :], _LONGEST_EXTENSION)
            size += _write_value(out[size:], span_of(_EXTENSION), extension, chars.LF)
    return size


@step
def lay_out(packed: Span, out: Span, spare: NDArray[np.uint64]) -> tuple[Span, Span, Span, bool]:
    """The lines, ended by a NUL; the text; the fields from `hidden` on; and whether Chinese is parted."""
    sender, rest = split_at(packed[2:] if packed[0] == _TAG else packed, 0)
    subject, rest = split_at(rest, 0)
    text, rest = split_at(rest, 0)
    links, rest = split_at(rest, 0)
    attachments, rest = split_at(rest, 0)
    headers, rest = split_at(rest, 0)
    marks, rest = split_at(rest, 0)
    size = _write_value(out, span_of(_SUBJECT), subject, chars.LF)
    is_forged = len(headers) > 0 and _find_text(headers[: len(_FORGED_FROM)], span_of(_FORGED_FROM)) == 0
    if len(sender) and not is_forged:
        size += _write_value(out[size:], span_of(_FROM), sender, chars.AT)
    headers = _start_of(headers, _MOST_HEADER_BYTES)
    while len(headers):
        line, headers = split_at(headers, chars.LF)
        if find(line, 0, chars.COLON) < len(line):
            out[size] = chars.LF
            size += 1 + copy(out[size + 1 :], line)
    if len(links):
        size += copy(out[size:], span_of(_LINK))
        size += _write_hosts(out[size:], links, spare)
    size += _write_attachments(out[size:], attachments)
    if len(marks):
        size += copy(out[size:], span_of(_MARK))
        size += copy(out[size : len(out) - 2], marks)
    out[size], out[size + 1] = chars.LF, 0
    is_parted = _find_text(marks, span_of(_PARTED_CHINESE)) < len(marks)
    return out[: size + 2], text, split_at(rest, 0)[1], is_parted
