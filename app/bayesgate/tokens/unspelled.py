"""Keep a message's tokens as keys alone, with no spelling.

Keys are hashes, not encryption: whoever holds them can test for a word, or for two words side by side.
"""

import re
import struct
from functools import partial
from typing import Final

import numpy as np

from bayesgate.jit import compiled
from bayesgate.tokens.keys import HEADLINE, PAIR, block_end, keys_of, kind_of
from bayesgate.tokens.tokens import Keys, Places, Tokens
from bayesgate.tuning import SCHEME

# A digest of the tokenizer's settings and a count. So many keys follow, and a byte of occurrences for each.
_PART_HEAD: Final = struct.Struct("<8sI")
_MOST_OCCURRENCES: Final = 255
# No text gives such a name: only the reader's own fields have a colon.
_SPELLING: Final = b"key:%016x"
_NAME: Final = re.compile(rb"key:([0-9a-f]{16})")


def _lines_of(keys: Keys, places: Places) -> bytes:
    """Each is named `key:` and its key in hex, which is how a table holds it."""
    return b"".join(_SPELLING % key + b"\n" for key in keys[places].tolist())


def unspelled_rows(lines: bytearray, keys: Keys, pattern: re.Pattern[str]) -> bytearray:
    """A table's names, with its key in place of each name in which the pattern is found."""
    names = enumerate(lines.decode().split("\n"))
    return bytearray(b"\n").join(
        _SPELLING % keys[row] if pattern.search(name) else name.encode() for row, name in names
    )


def keys_of_rows(lines: bytes) -> Keys:
    """As `keys_of`, for a table's names, some of which may be unspelled."""
    keys = keys_of(lines)
    if b"key:" in lines:
        for place, name in enumerate(lines.split(b"\n")):
            if unspelled := _NAME.fullmatch(name):
                keys[place] = int(unspelled[1], 16)
    return keys


def pack_keys(tokens: Tokens, digest: bytes) -> bytes:
    ranks = np.empty_like(tokens.keys)
    _rank_within_blocks(tokens.keys, SCHEME.block, ranks)
    order = ranks.argsort()
    occurrences = np.minimum(tokens.occurrences[order], _MOST_OCCURRENCES).astype(np.uint8)
    head = _PART_HEAD.pack(digest, len(tokens))
    return head + tokens.keys[order].astype("<u8").tobytes() + occurrences.tobytes()


@compiled
def _rank_within_blocks(keys: Keys, block: float, ranks: Keys) -> None:
    """Sorted by these, the keys give the same score, and say no more of the wording than that needs."""
    number = end = 0
    for at in range(len(keys)):
        kind = kind_of(keys[at])
        if at == end and kind < HEADLINE:
            number, end = number + 1, block_end(keys, at, block)
        elif at == end:  # fields that follow each other are one block
            number, end = number + (kind_of(keys[max(at - 1, 0)]) < HEADLINE), at + 1
        # Words come last, or a block may end early.
        ranks[at] = np.uint64(2 * number + 1 - (kind & PAIR)) << np.uint64(47) | keys[at] >> np.uint64(17)


def unpack_keys(packed: bytes, wanted: bytes | None) -> Tokens | None:
    """The part with this digest, if there is one. With None, the first."""
    at = 0
    while at < len(packed):
        digest, count = _PART_HEAD.unpack_from(packed, at)
        at += _PART_HEAD.size
        if wanted in (None, digest):
            keys = np.frombuffer(packed, "<u8", count, at).astype(np.uint64)
            occurrences = np.frombuffer(packed, np.uint8, count, at + 8 * count).astype(np.int32)
            return Tokens(keys, occurrences, partial(_lines_of, keys))
        at += 9 * count
    return None
