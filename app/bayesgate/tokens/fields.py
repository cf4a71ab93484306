"""Take a packed reading apart, and lay out its short fields as lines of `field:value` that give tokens."""

from typing import Final

from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import exact_key
from bayesgate.mail.primitives.span import Span, copy, find, has, skip, skip_back, span_of
from bayesgate.mail.reading import FORGED_FROM, PARTED_CHINESE, TAG
from bayesgate.tokens.tokens import Keys

_MOST_HOSTS: Final = 30
_LONGEST_HOST: Final = 100
_LONGEST_SCHEME: Final = 10
# Enough for any real header, and few enough that headers cannot outweigh the body.
_LONGEST_VALUE: Final = 400
_MOST_HEADER_BYTES: Final = 1000
_MOST_ATTACHMENTS: Final = 20
_LONGEST_EXTENSION: Final = 10
LINES_ROOM: Final = 32_768  # over twice what those allow
_TAG, _FORGED_FROM, _PARTED_CHINESE = TAG[0], FORGED_FROM.decode(), PARTED_CHINESE.decode()


@step
def split_at(data: Span, byte: int) -> tuple[Span, Span]:
    """What comes before the first such byte, and what comes after."""
    end = find(data, 0, byte)
    return data[:end], data[end + 1 :]


@step
def _host_of(link: Span) -> Span:
    at = skip(link[:_LONGEST_SCHEME], 0, "[a-z]")
    at = at + 1 if at and has(link, at, ":") else 0
    authority = link[at + 2 : find(link, at + 2, r"[/\\?#]") if has(link, at, "//") else 0]
    host = authority[skip_back(authority, len(authority), "[^@]") :][:_LONGEST_HOST]
    return host[: find(host, 0, r"[:\s]")]


@step
def _write_hosts(out: Span, links: Span, seen: Keys) -> int:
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
def _write_value(out: Span, name: Span, value: Span) -> int:
    """A line end in the value becomes a space."""
    start = copy(out, name)
    end = start + copy(out[start:], _start_of(value, _LONGEST_VALUE))
    for at in range(start, end):
        out[at] = chars.SPACE if out[at] == chars.LF else out[at]
    return end


@step
def _write_attachments(out: Span, attachments: Span) -> int:
    size = count = 0
    while len(attachments) and count < _MOST_ATTACHMENTS:
        line, attachments = split_at(attachments, chars.LF)
        media_type, line = split_at(line, chars.TAB)
        size, count = size + _write_value(out[size:], span_of("\nattachment:"), media_type), count + 1
        name = split_at(line, chars.TAB)[0]
        extension = name[skip_back(name, len(name), "[^.]") :]
        if len(extension) < len(name):
            size += _write_value(
                out[size:], span_of("\nextension:"), _start_of(extension, _LONGEST_EXTENSION)
            )
    return size


@step
def lay_out(packed: Span, out: Span, spare: Keys) -> tuple[Span, Span, Span, bool]:
    """The lines, ended by a NUL; the text; the fields from `hidden` on; and whether Chinese is parted."""
    sender, rest = split_at(packed[2:] if packed[0] == _TAG else packed, 0)
    subject, rest = split_at(rest, 0)
    text, rest = split_at(rest, 0)
    links, rest = split_at(rest, 0)
    attachments, rest = split_at(rest, 0)
    headers, rest = split_at(rest, 0)
    marks, rest = split_at(rest, 0)
    size = _write_value(out, span_of("subject:"), subject)
    if len(sender) and not has(headers, 0, _FORGED_FROM):
        size += _write_value(out[size:], span_of("\nfrom:"), sender)
    headers = _start_of(headers, _MOST_HEADER_BYTES)
    while len(headers):
        line, headers = split_at(headers, chars.LF)
        if find(line, 0, chars.COLON) < len(line):
            out[size] = chars.LF
            size += 1 + copy(out[size + 1 :], line)
    if len(links):
        size += copy(out[size:], span_of("\nlink:"))
        size += _write_hosts(out[size:], links, spare)
    size += _write_attachments(out[size:], attachments)
    if len(marks):
        size += copy(out[size:], span_of("\nmark:"))
        size += copy(out[size : len(out) - 2], marks)
    out[size], out[size + 1] = chars.LF, 0
    return out[: size + 2], text, split_at(rest, 0)[1], find(marks, 0, _PARTED_CHINESE) < len(marks)
