"""Keep a message's tokens as keys alone, with no spelling.

Keys are hashes, not encryption: whoever holds them can test for a word, or for two words side by side.
"""

import re
import struct
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.mail.reading import Reading
from bayesgate.tokens.keys import HEADLINE, KIND_BITS, PAIR, keys_of
from bayesgate.tokens.tokenizer import Tokenizer
from bayesgate.tokens.tokens import Tokens

# A digest of the tokenizer's settings and a count. So many keys follow, and a byte of occurrences for each.
_PART_HEAD: Final = struct.Struct("<8sI")
_MOST_OCCURRENCES: Final = 255
# The default scheme weighs a body in blocks of this size, in which a word counts 2 and a pair 1.
_WEIGHED_TOGETHER: Final = 24
# No text gives such a name: only the reader's own fields have a colon.
_SPELLING: Final = b"key:%016x"
_NAME: Final = re.compile(rb"key:([0-9a-f]{16})")


class Unspelled(Tokens):
    """Each is named `key:` and its key in hex, which is how a table holds it."""

    __slots__ = ("_occurrences",)

    def __init__(self, keys: NDArray[np.uint64], occurrences: NDArray[np.int32]) -> None:
        self.keys, self._occurrences = keys, occurrences

    @property
    def occurrences(self) -> NDArray[np.int32]:
        return self._occurrences

    def at(self, places: NDArray[np.intp]) -> "Unspelled":
        return Unspelled(self.keys[places], self._occurrences[places])

    def lines_at(self, places: NDArray[np.intp]) -> bytes:
        return b"".join(_SPELLING % key + b"\n" for key in self.keys[places].tolist())


def unspelled_rows(lines: bytearray, keys: NDArray[np.uint64], pattern: re.Pattern[str]) -> bytearray:
    """A table's names, with its key in place of each name in which the pattern is found."""
    names = enumerate(lines.decode().split("\n"))
    return bytearray(b"\n").join(
        _SPELLING % keys[row] if pattern.search(name) else name.encode() for row, name in names
    )


def keys_of_rows(lines: bytes) -> NDArray[np.uint64]:
    """As `keys_of`, for a table's names, some of which may be unspelled."""
    keys = keys_of(lines)
    if b"key:" in lines:
        for place, name in enumerate(lines.split(b"\n")):
            if unspelled := _NAME.fullmatch(name):
                keys[place] = int(unspelled[1], 16)
    return keys


def pack_keys(reading: Reading, tokenizers: Iterable[Tokenizer]) -> bytes:
    """A part for each tokenizer, since one's keys cannot be turned into another's."""
    parts = []
    for tokenizer in tokenizers:
        tokens = tokenizer.tokenize_in_place(reading)
        order = _sorted_within_blocks(tokens.keys)
        parts += [
            _PART_HEAD.pack(_digest_of(tokenizer), len(tokens)),
            tokens.keys[order].astype("<u8").tobytes(),
            np.minimum(tokens.occurrences[order], _MOST_OCCURRENCES).astype(np.uint8).tobytes(),
        ]
    return b"".join(parts)


def _sorted_within_blocks(keys: NDArray[np.uint64]) -> NDArray[np.intp]:
    """An order that gives the same score, and says no more of the wording than that needs."""
    kinds = (keys & KIND_BITS).astype(np.uint8)
    blocks, block, size, previous = [], 0, 0, 0
    for part, weight in zip(
        np.minimum(kinds | PAIR, HEADLINE).tolist(), (2 - kinds % 2).tolist(), strict=True
    ):
        if part != previous or (size >= _WEIGHED_TOGETHER and part < HEADLINE):
            block, size, previous = block + 1, 0, part
        size += weight
        blocks.append(block)
    return np.lexsort((keys, kinds % 2 == 0, np.array(blocks)))  # words last, or a block may end early


def unpack_keys(packed: bytes, tokenizer: Tokenizer | None) -> Unspelled | None:
    """The part of a tokenizer with these settings, if there is one. With None, the first."""
    at = 0
    while at < len(packed):
        digest, count = _PART_HEAD.unpack_from(packed, at)
        at += _PART_HEAD.size
        if tokenizer is None or digest == _digest_of(tokenizer):
            keys = np.frombuffer(packed, "<u8", count, at).astype(np.uint64)
            return Unspelled(keys, np.frombuffer(packed, np.uint8, count, at + 8 * count).astype(np.int32))
        at += 9 * count
    return None


@lru_cache(maxsize=8)
def _digest_of(tokenizer: Tokenizer) -> bytes:
    # Without the defaults, so that an option added later leaves stored digests valid.
    return blake2b(tokenizer.settings.model_dump_json(exclude_defaults=True).encode(), digest_size=8).digest()
