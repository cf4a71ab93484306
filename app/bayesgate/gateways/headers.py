"""Which header fields a rating adds to a message, and which it removes as forged.

While bayesgate acts on mail, the X-Spam fields are its own. Otherwise they may be another filter's,
so it leaves them and writes X-Bayesgate. Outgoing mail is not touched. Every other byte stays as it came.
"""

import re
from typing import Final

from bayesgate.gateways.points import OWN_FIELD, Rating

SPAM_FLAG: Final = ("X-Spam-Flag", "YES")

# Four times what Exim accepts. Looking further would let one message hold up all the others.
_MOST_HEADER_BYTES: Final = 4 * 1024 * 1024
_MOST_FIRST_LINE_BYTES: Final = 4096

BLANK_LINE: Final = re.compile(rb"\n\r?\n")
_SPAMC_BODY_START: Final = re.compile(rb"\n(?:\n|(?<=\r\n)\r\n)")
_FIELD: Final = re.compile(rb"^[!-9;-~]+[ \t]*:", re.MULTILINE)
# Beginning with a plain line end lets the search skip from line to line.
_VERDICT_NAME: Final = rb"((?i:x-(?:spam(?:-[!-9;-~]*)?|bayesgate))[ \t]*):"
_VERDICT_FIELD: Final = re.compile(rb"\n%s.*?(?=\n(?![ \t])|\Z)" % _VERDICT_NAME, re.DOTALL)
_VERDICT_NAME_OR_BODY: Final = re.compile(rb"\n(?:%s|\r?\n.*)" % _VERDICT_NAME, re.DOTALL)


def added_fields(rating: Rating) -> list[tuple[str, str]]:
    if rating.is_outgoing:
        return []
    fields = [(rating.status_field, rating.status)]
    # spamass-milter takes any X-Spam-Flag for spam, even one that says NO.
    if rating.is_spam:
        fields.append(SPAM_FLAG)
    if rating.level:
        fields.append(("X-Spam-Level", rating.level))
    if rating.owns_headers:
        fields.append(("X-Spam-Checker-Version", "bayesgate"))
    return fields


def verdict_names(raw: bytes) -> list[str]:
    """The name of each X-Spam and X-Bayesgate field that a message came with, as it spells them."""
    return [name.decode() for name in _VERDICT_NAME_OR_BODY.findall(b"\n" + raw[:_MOST_HEADER_BYTES]) if name]


def is_forged(name: str, rating: Rating) -> bool:
    """`name` is one of `verdict_names`."""
    return rating.owns_headers or (name.rstrip().title() == OWN_FIELD and not rating.is_outgoing)


def mark(raw: bytes, rating: Rating) -> bytes:
    """The message with our fields at the top, and without the forged ones."""
    first_line = raw[: raw.find(b"\n", 0, _MOST_FIRST_LINE_BYTES) + 1]
    newline = "\r\n" if first_line.endswith(b"\r\n") else "\n"
    # An mbox separator has to stay the first line.
    start = len(first_line) if raw.startswith(b"From ") and not _FIELD.match(first_line) else 0
    head = _head(raw, start)

    lines = [f"{name}: {value}{newline}" for name, value in added_fields(rating)]
    if lines and head != b"\n" and not _FIELD.search(head):
        lines.append(newline)  # Text without headers is a body, and has to remain one.
    kept = _VERDICT_FIELD.sub(lambda field: b"" if is_forged(field[1].decode(), rating) else field[0], head)
    return b"".join(
        (raw[:start], "".join(lines).encode(), kept[1:], memoryview(raw)[start + len(head) - 1 :])
    )


def without_body(raw: bytes) -> bytes:
    """All that comes before the point from which `spamc --headers` appends its own copy."""
    end = _SPAMC_BODY_START.search(raw)
    return raw[: end.end()] if end else raw


def _head(raw: bytes, start: int) -> bytes:
    """The header lines from `start` on, after one more line end, so that the first is like the rest."""
    lines = b"\n" + raw[start:_MOST_HEADER_BYTES]
    if blank := BLANK_LINE.search(lines):
        return lines[: blank.start() + 1]
    return lines if len(raw) <= _MOST_HEADER_BYTES else lines.rpartition(b"\n")[0] + b"\n"
