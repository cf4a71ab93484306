"""Tell apart the authors who share one address, and tell whether two messages from it resemble each other.

The reported message is gone by the time the next one comes, so each trait is kept as a short hash.
"""

import re
import struct
from functools import lru_cache
from typing import Final, NamedTuple
from zlib import crc32

import numpy as np

from bayesgate.mail import Reading
from bayesgate.tuning import SENDER_TRUST

_VIA: Final = re.compile(rb"[ (](?:via|on behalf of) (?!<)", re.IGNORECASE)
_NAME_WORD: Final = re.compile(rb"[\w\x80-\xff]+")
# These agree for 92% to 98% of two good messages from one sender, and for 3% to 12% of other pairs
# (spamassassin, recent-a).
# A forger can copy them, but not make a copied signature hold.
_ROUTE: Final = re.compile(
    rb"(?m)^(?:(?:message-id|sender|unsubscribe)-domain:.*|signer:.*|auth:(?:dkim|spf)=.*fail)"
)
_CHINESE_PAIR: Final = re.compile("(?=([\u3400-\u9fff][\u3400-\u9fff]))")
_NO_SPELLED_WORD: Final = re.compile("[\u2000-\u303f\u3400-\u9fff\uff00-\U0010ffff]+")
_LOWER_OR_SPACE: Final = bytes(
    code if code > 0x7F else ord(chr(code).lower() if chr(code).isalnum() else " ") for code in range(256)
)
_SPACES: Final = b" \t\n\r\v\f"
_SHORTEST_WORD: Final = 4  # in bytes; shorter ones are in every message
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


@lru_cache(maxsize=16)  # a report needs them for its entry and for each verdict in its receipt
def traits_of(reading: Reading) -> Traits:
    text = reading.text
    ends = text if len(text) < 2 * _END_BYTES else text[:_END_BYTES] + b" " + text[-_END_BYTES:]
    hashes = np.fromiter(map(crc32, _words_of(reading.subject + b" " + ends)), np.uint32)
    sketch = np.sort(hashes)[:_SKETCH_WORDS].astype(">u4").tobytes()
    checksum = crc32(ends.translate(None, _SPACES), crc32(reading.subject))
    # Every bounce has the same From and much the same words, and anybody can cause one.
    author = checksum if reading.automatic == b"bounce" else crc32(_author_of(reading))
    route = crc32(b"\n".join(sorted(_ROUTE.findall(reading.origin))))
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


def _words_of(text: bytes) -> set[bytes]:
    pairs = set()
    if not text.isascii():  # Chinese has no spaces, so it is cut into pairs
        spelled = text.decode(errors="ignore")
        pairs = set(map(str.encode, _CHINESE_PAIR.findall(spelled)))
        text = _NO_SPELLED_WORD.sub(" ", spelled).encode()
    return pairs.union(
        [word for word in text.translate(_LOWER_OR_SPACE).split() if len(word) >= _SHORTEST_WORD]
    )
