"""Lay out a reading as the one text that is cut into tokens: `field:value` lines, a NUL, the body."""

from typing import Final

from bayesgate.mail.reading import Reading
from bayesgate.tokens.hosts import hosts_of

# Enough for any real header, and few enough that headers cannot outweigh the body.
_LONGEST_VALUE: Final = 400
_MOST_HEADER_BYTES: Final = 1000
_MOST_ATTACHMENTS: Final = 20


def lay_out(reading: Reading) -> bytes:
    lines = [b"subject:" + _value(reading.subject)]
    if reading.sender:
        lines.append(b"from:" + _value(reading.sender).replace(b"@", b" "))
    if reading.headers:
        lines += [line for line in _cut(reading.headers, _MOST_HEADER_BYTES).split(b"\n") if b":" in line]
    if reading.links:
        lines.append(b"link:" + hosts_of(reading.links))
    if reading.attachments:
        lines += map(_attachment, reading.attachments.splitlines()[:_MOST_ATTACHMENTS])
    if reading.marks:
        lines.append(b"mark:" + reading.marks)
    lines.append(b"\0" + reading.text)
    return b"\n".join(lines)


def _cut(text: bytes, size: int) -> bytes:
    return text if len(text) <= size else text[:size].decode(errors="ignore").encode()


def _value(text: bytes) -> bytes:
    return _cut(text, _LONGEST_VALUE).replace(b"\n", b" ")


def _attachment(line: bytes) -> bytes:
    media_type, _, rest = line.partition(b"\t")
    _, dot, extension = rest.partition(b"\t")[0].rpartition(b".")
    return b"attachment:" + _value(media_type) + (b"\nextension:" + _cut(extension, 10) if dot else b"")
