"""Write a rating into a message's headers, and find the headers that a sender forged.

Marking adds lines at the top and drops earlier X-Spam fields. Every other byte stays as it came.
"""

import re
from typing import Final

from bayesgate.gateways.points import Rating

# Four times what Exim accepts. Looking further would let one message hold up all the others.
_MOST_HEADER_BYTES: Final = 4 * 1024 * 1024
# A mail server puts its own lines first.
_MOST_ENVELOPE_BYTES: Final = 4096

BLANK_LINE: Final = re.compile(rb"\n\r?\n")
_SPAMC_BODY_START: Final = re.compile(rb"\n(?:\n|(?<=\r\n)\r\n)")
_FIELD: Final = re.compile(rb"^[!-9;-~]+[ \t]*:", re.MULTILINE)
# Beginning with a plain line end lets the search skip from line to line.
_VERDICT_FIELD: Final = re.compile(rb"\n((?i:x-spam)(?:-[!-9;-~]*)?[ \t]*):.*?(?=\n(?![ \t])|\Z)", re.DOTALL)
_RECEIVED_ID: Final = re.compile(rb"id(?<=\sid) ([\w.-]{1,64})")
_HARAKA_ID: Final = re.compile(rb"X-Envelope-From: [^\n]*\nX-Haraka-UUID: ([\w.-]{1,64})")


def mark(raw: bytes, rating: Rating) -> bytes:
    """The message with our X-Spam fields in place of any that it came with."""
    first_line = raw[: raw.find(b"\n", 0, _MOST_ENVELOPE_BYTES) + 1]
    newline = "\r\n" if first_line.endswith(b"\r\n") else "\n"
    # An mbox separator has to stay the first line.
    start = len(first_line) if raw.startswith(b"From ") and not _FIELD.match(first_line) else 0
    head = _head(raw, start)

    lines = ["X-Spam-Status: " + rating.status]
    # spamass-milter takes any X-Spam-Flag for spam, even one that says NO.
    if rating.is_spam:
        lines.append("X-Spam-Flag: YES")
    if rating.points >= 1:
        lines.append("X-Spam-Level: " + "*" * int(rating.points))
    lines.append("X-Spam-Checker-Version: bayesgate")
    if head != b"\n" and not _FIELD.search(head):
        lines.append("")  # Text without headers is a body, and has to remain one.

    ours = (newline.join(lines) + newline).encode()
    theirs = _VERDICT_FIELD.sub(b"", head)[1:]
    return b"".join((raw[:start], ours, theirs, memoryview(raw)[start + len(head) - 1 :]))


def without_body(raw: bytes) -> bytes:
    """All that comes before the point from which `spamc --headers` appends its own copy."""
    end = _SPAMC_BODY_START.search(raw)
    return raw[: end.end()] if end else raw


def forged_names(raw: bytes) -> list[str]:
    """The names of the X-Spam fields that a message came with, as it spells them."""
    return [name.decode() for name in _VERDICT_FIELD.findall(_head(raw, 0))]


def queue_id_in(raw: bytes) -> str:
    """The id that the latest mail server gave the message: the spamd protocol has no field for it."""
    found = _HARAKA_ID.match(raw, 0, _MOST_ENVELOPE_BYTES)
    if not found and (start := raw.find(b"Received:", 0, _MOST_ENVELOPE_BYTES)) >= 0:
        found = _RECEIVED_ID.search(raw, start, raw.find(b";", start, start + _MOST_ENVELOPE_BYTES) + 1)
    return found[1].decode() if found else ""


def _head(raw: bytes, start: int) -> bytes:
    """The header lines from `start` on, after one more line end, so that the first is like the rest."""
    if raw.startswith((b"\n", b"\r\n"), start):
        return b"\n"
    blank = BLANK_LINE.search(raw, start, _MOST_HEADER_BYTES)
    if blank:
        return b"\n" + raw[start : blank.start() + 1]
    if len(raw) > _MOST_HEADER_BYTES:
        return b"\n" + raw[start : raw.rfind(b"\n", start, _MOST_HEADER_BYTES) + 1]
    return b"\n" + raw[start:]
