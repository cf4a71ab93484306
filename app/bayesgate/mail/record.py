"""A reading as the ledger holds it: its bytes, and the identity that all copies of a message share."""

from hashlib import blake2b
from typing import Final

from bayesgate.errors import InvalidInputError
from bayesgate.mail.reading import SUPPLEMENT, Reading

# Raise it when the same message would give another reading. Version 1 had eight fields and no tag.
READER_VERSION: Final = 3
# UTF-8 never has this byte, so no untagged reading starts with it. The version is the byte after it.
TAG: Final = b"\xff"
_PREFIX: Final = TAG + bytes([READER_VERSION])
# No field of a reading holds a NUL byte.
SEPARATOR: Final = b"\0"
# `>` goes with the white space, because an mbox file puts one before each line that starts with "From ".
IGNORED: Final = b" \t\n\r\v\f>"


def pack(reading: Reading) -> bytes:
    return _PREFIX + SEPARATOR.join(reading)


def version_of(data: bytes) -> int:
    """The version of the reader that packed this reading."""
    return data[1] if data.startswith(TAG) else 1


def unpack(data: bytes) -> Reading:
    """Fields that an older reader did not have are empty. A newer reader's work is refused."""
    version = version_of(data)
    if version > READER_VERSION:
        raise InvalidInputError(
            f"a stored message was read by mail reader {version}, and this bayesgate has {READER_VERSION}: "
            "upgrade it"
        )
    return Reading(*(data if version == 1 else data[len(_PREFIX) :]).split(SEPARATOR))


def identity(reading: Reading) -> bytes:
    """16 bytes that depend only on what a reader sees, not on how the message travelled or was stored."""
    text, links = _without_supplements(reading.text), _without_supplements(reading.links)
    seen = (reading.sender, reading.subject, text, links, reading.attachments)
    return blake2b(SEPARATOR.join(seen).translate(None, IGNORED), digest_size=16).digest()


def _without_supplements(field: bytes) -> bytes:
    return b"".join(field.split(SUPPLEMENT)[::2]) if SUPPLEMENT[0] in field else field
