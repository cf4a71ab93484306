"""Tell apart the authors who share one address, and tell whether two messages from it resemble each other.

The reported message is gone by the time the next one comes, so each trait is kept as a short hash.
"""

import re
import struct
from typing import Final, NamedTuple
from zlib import crc32

from bayesgate.mail import Reading
from bayesgate.tuning import SENDER_TRUST

_VIA: Final = re.compile(rb"[ (](?:via|on behalf of) (?!<)", re.IGNORECASE)
_NAME_WORD: Final = re.compile(rb"[\w\x80-\xff]+")
# These agree for 92% to 98% of two good messages from one sender, and for 3% to 12% of other pairs
# (spamassassin, recent-a).
# A forger can copy them, but not make a copied signature hold.
_ROUTE: Final = re.compile(
    rb"\n((?:message-id|sender|unsubscribe)-domain:.*|signer:.*|auth:(?:dkim|spf)=.*fail)"
)
_SPACES: Final = b" \t\n\r\v\f"
_END_BYTES: Final = 1_000
_SKETCH_WORDS: Final = 32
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
        own, others = (set(struct.iter_unpack(">I", each.sketch)) for each in (self, other))
        lowest = sorted(own | others)[:_SKETCH_WORDS]
        shared = len(own.intersection(others, lowest))
        return self.text == other.text or shared > max(SENDER_TRUST.least_shared * len(lowest), 1)


def is_proven(packed: bytes) -> bool:
    """Without unpacking the traits, since a replay asks this of every stored report many times."""
    return packed.startswith(b"\1")


def traits_of(reading: Reading) -> Traits:
    from bayesgate.tokens.sketch import sketch_of  # here, since few commands need compiled code

    text = reading.text
    ends = text if len(text) < 2 * _END_BYTES else text[:_END_BYTES] + b" " + text[-_END_BYTES:]
    sketch = sketch_of(reading.subject + b" " + ends, _SKETCH_WORDS)
    checksum = crc32(ends.translate(None, _SPACES), crc32(reading.subject))
    # Every bounce has the same From and much the same words, and anybody can cause one.
    author = checksum if reading.automatic == b"bounce" else crc32(_author_of(reading))
    route = crc32(b"\n".join(sorted(_ROUTE.findall(b"\n" + reading.origin))))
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
