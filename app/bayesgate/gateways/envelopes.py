"""Read the envelope as mail servers spell it."""

import re
from collections.abc import Iterable, Mapping
from typing import Final

from bayesgate.senders.envelope import MOST_RECIPIENTS, Envelope

_COMMA: Final = ord(",")
# A comma between quotes belongs to the address, which a sender may have chosen.
_LISTED: Final = re.compile(rb'(?:"(?:\\.|[^"\\])*+"?|[^,"])++')


def text(value: bytes) -> str:
    # Escaping, unlike replacing, keeps two names in a legacy charset apart.
    return value.decode("utf-8", "backslashreplace")


def address(value: bytes) -> str:
    return text(value.strip(b" \t\r\n<>"))


def addresses(lists: Iterable[bytes]) -> tuple[str, ...]:
    """Each value may be one address, or several with commas between."""
    listed = [each for value in lists for each in (_LISTED.findall(value) if _COMMA in value else (value,))]
    return tuple(filter(None, map(address, listed)))[:MOST_RECIPIENTS]


def rspamd_envelope(fields: Mapping[bytes, bytes], listed: Iterable[tuple[bytes, bytes]]) -> Envelope:
    """rspamd's two protocols name the same fields. `User` is who logged in to send the message."""
    recipients = [value for name, value in listed if name == b"rcpt"]  # the one field that repeats
    return Envelope(
        addresses(recipients) or addresses([fields.get(b"deliver-to", b"")]),
        address(fields.get(b"from", b"")),
        text(fields.get(b"ip", b"")),
        text(fields.get(b"queue-id", b"")),
        text(fields.get(b"user", b"")),
        trusted=True,
    )
