"""Parse the head of a spamd request. One that cannot be understood raises InvalidInputError."""

import re
from typing import Final, NamedTuple

from bayesgate.errors import InvalidInputError
from bayesgate.gateways.headers import BLANK_LINE

# Exim's rspamd variant names every recipient in the head.
_MOST_HEAD_BYTES: Final = 64 * 1024
_MOST_LINE_BYTES: Final = 64

_REQUEST_LINE: Final = re.compile(
    rb"(CHECK|SYMBOLS|REPORT|REPORT_IFSPAM|PROCESS|HEADERS|TELL|PING|SKIP) (R?SPAMC)/(\d\.\d+)\r?\n"
)


class SpamdRequest(NamedTuple):
    verb: bytes
    protocol: bytes  # SPAMC, or RSPAMC from Exim's `variant=rspamd`
    version: float
    fields: dict[bytes, bytes]  # by lower-case name
    recipients: list[bytes]  # the one field that repeats, in RSPAMC
    length: int | None  # None when the message runs to the end of input
    head_size: int


def parse_head(received: bytes) -> SpamdRequest | None:
    """The request that `received` begins with, or None while its head is incomplete."""
    line = _REQUEST_LINE.match(received, 0, _MOST_LINE_BYTES)
    if not line:
        if b"\n" in received or len(received) >= _MOST_LINE_BYTES:
            raise InvalidInputError("not a spamd request: expected a line such as CHECK SPAMC/1.5")
        return None
    verb, protocol, version = line.groups()
    if verb in (b"PING", b"SKIP"):
        return SpamdRequest(verb, protocol, float(version), {}, [], 0, line.end())

    blank = BLANK_LINE.search(received, line.end() - 1, _MOST_HEAD_BYTES)
    if not blank:
        if len(received) >= _MOST_HEAD_BYTES:
            raise InvalidInputError(f"the request's headers are longer than {_MOST_HEAD_BYTES} bytes")
        return None
    listed = _parse_fields(received[line.end() : blank.start()])
    fields, recipients = dict(listed), [value for name, value in listed if name == b"rcpt"]
    return SpamdRequest(verb, protocol, float(version), fields, recipients, _length(fields), blank.end())


def _parse_fields(lines: bytes) -> list[tuple[bytes, bytes]]:
    fields = []
    for line in lines.split(b"\n") if lines else ():
        name, colon, value = line.partition(b":")
        if not colon:
            raise InvalidInputError("a request header has no colon")
        fields.append((name.lower(), value.strip()))
    return fields


def _length(fields: dict[bytes, bytes]) -> int | None:
    length = fields.get(b"content-length")
    if length is None:
        return None
    if not length.isdigit() or len(length) > 18:
        raise InvalidInputError("Content-length is not a number of bytes")
    return int(length)
