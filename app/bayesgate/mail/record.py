"""A reading as the ledger holds it: its bytes, and the identity that all copies of a message share."""

from hashlib import blake2b
from typing import Final

from bayesgate.mail.reading import Reading

# No field of a reading holds a NUL byte.
SEPARATOR: Final = b"\0"
# `>` goes with the white space, because an mbox file puts one before each line that starts with "From ".
IGNORED: Final = b" \t\n\r\v\f>"


def pack(reading: Reading) -> bytes:
    return SEPARATOR.join(reading)


def unpack(data: bytes) -> Reading:
    return Reading(*data.split(SEPARATOR))


def identity(reading: Reading) -> bytes:
    """16 bytes that depend only on what a reader sees, not on how the message travelled or was stored."""
    seen = (reading.sender, reading.subject, reading.text, reading.links, reading.attachments)
    return blake2b(SEPARATOR.join(seen).translate(None, IGNORED), digest_size=16).digest()
