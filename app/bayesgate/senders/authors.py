"""Tell apart the authors who share one address, and tell whether two messages from it resemble each other.

The reported message is gone by the time the next one comes, so each trait is kept as a short hash.
"""

import re
import struct
from collections.abc import Sequence
from typing import Final, NamedTuple
from zlib import crc32

from bayesgate.mail import Reading

_VIA: Final = re.compile(rb"[ (](?:via|on behalf of) ", re.IGNORECASE)
_NAME_WORD: Final = re.compile(rb"[\w\x80-\xff]+")
# These agree for 92% to 98% of two good messages from one sender, and for 3% to 12% of other pairs
# (spamassassin, recent-a).
_ROUTE: Final = re.compile(rb"^(?:(?:message-id|sender|unsubscribe)-domain|signer):.*", re.MULTILINE)
# Shorter words are in every message. Chinese has no spaces, so it is cut into pairs.
_WORD: Final = re.compile(r"(?=[\u2e80-\ud7ff]{2})(?=(..)).|([^\W\u2e80-\ud7ff]{4,})")
_END_BYTES: Final = 1_000
_SKETCH_WORDS: Final = 32
# Of the words in either message. 99% of unrelated pairs share under 0.14, and nine in ten of one
# sender's notices and newsletters over 0.2 (recent-a).
_LEAST_SHARED: Final = 0.18
_PACKED: Final = struct.Struct("<?III")  # the sketch follows


class Traits(NamedTuple):
    is_proven: bool
    author: int
    route: int  # who made and signed the message
    text: int
    sketch: bytes  # the lowest hashes of its words

    @classmethod
    def unpack(cls, packed: bytes) -> "Traits":
        return cls._make((*_PACKED.unpack_from(packed), packed[_PACKED.size :]))

    def pack(self) -> bytes:
        return _PACKED.pack(*self[:-1]) + self.sketch

    def has_words_of(self, other: "Traits") -> bool:
        own, others = set(_hashes_in(self.sketch)), set(_hashes_in(other.sketch))
        lowest = sorted(own | others)[:_SKETCH_WORDS]
        return self.text == other.text or len(own.intersection(others, lowest)) > _LEAST_SHARED * len(lowest)


def traits_of(reading: Reading) -> Traits:
    text = reading.text
    ends = text if len(text) < 2 * _END_BYTES else text[:_END_BYTES] + b" " + text[-_END_BYTES:]
    words = set(_WORD.findall((reading.subject + b" " + ends).decode(errors="ignore").lower()))
    lowest = sorted(crc32((pair or word).encode()) for pair, word in words)[:_SKETCH_WORDS]
    checksum = crc32(b"".join(ends.split()), crc32(reading.subject))
    # Every bounce has the same From and much the same words, and anybody can cause one.
    author = checksum if reading.automatic == b"bounce" else crc32(_author_of(reading))
    route = crc32(b"\n".join(sorted(_ROUTE.findall(reading.origin))))
    sketch = b"".join(each.to_bytes(4) for each in lowest)
    return Traits(reading.authentication == b"pass", author, route, checksum, sketch)


def is_mass_mail(reading: Reading) -> bool:
    """Whether it says that it came from a list: the mail on which tastes differ."""
    return b"unsubscribe-domain:" in reading.origin or b"list-id:" in reading.headers


def is_relayed(reading: Reading) -> bool:
    """Whether it says that the address in From only passes on what somebody else wrote."""
    is_from_list = reading.list_id == reading.address.replace(b"@", b".")
    return is_from_list or reading.automatic == b"bounce" or bool(_VIA.search(reading.sender))


def _author_of(reading: Reading) -> bytes:
    name = _NAME_WORD.findall(reading.sender.lower().replace(reading.address, b""))
    # Within the sender's own domain, Reply-To often differs from one issue of a newsletter to the next.
    reply_to = b"" if b"reply-to-domain:same-as-from" in reading.origin else reading.reply_to
    return b"\0".join((b" ".join(name), reading.list_id, reply_to))


def _hashes_in(sketch: bytes) -> Sequence[bytes]:
    return [sketch[start : start + 4] for start in range(0, len(sketch), 4)]
