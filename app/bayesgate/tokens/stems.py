"""Reduce English words to their stems: by name, or by key alone where a word has been met before."""

import threading
from typing import Final

import numpy as np
from numpy.typing import NDArray
from Stemmer import Stemmer

from bayesgate.jit import compiled
from bayesgate.tokens.folding import CODE_MASK
from bayesgate.tokens.keys import (
    EMPTY_HASH,
    HEADLINE,
    HIDDEN_PREFIX,
    KIND_BITS,
    PAIR,
    SALT,
    extend,
    first_slot,
    key_of,
    keys_of,
    kind_of,
    pair_of,
)

# A host or a file type has no stem.
PROSE_FIELDS: Final = ("", "subject:", HIDDEN_PREFIX.decode())
_SHORTEST_WORD: Final = 3  # the stemmer leaves shorter ones alone
_SLOTS: Final = 2**19  # 8 MB, emptied when half full
_WORD, _STEM = range(2)


class StemMemory(threading.local):
    """The keys of the words that this thread has stemmed, each beside its stem's."""

    def __init__(self) -> None:
        self._stem = Stemmer("english", 0).stemWord
        self._slots = np.zeros((_SLOTS, 2), np.uint64)
        self._used = 0

    def stem_lines(self, lines: bytes) -> bytes:
        """The stemmed names for lines of names."""
        names = lines.decode().split("\n")
        return "\n".join(" ".join(map(self._stem_word, name.split(" "))) for name in names).encode()

    def stem_keys(
        self, keys: NDArray[np.uint64], spans: NDArray[np.int32], text: NDArray[np.int32]
    ) -> tuple[NDArray[np.uint64], NDArray[np.intp]]:
        """The stemmed tokens' keys. They hold only if no places are listed, of words to `remember` first."""
        stemmed, unknown = np.empty_like(keys), np.empty(len(keys), np.intp)
        return stemmed, unknown[: _stem_keys(keys, spans, text, self._slots, SALT, stemmed, unknown)]

    def remember(self, lines: bytes) -> None:
        if self._used > _SLOTS // 2:
            self._slots[:], self._used = 0, 0
        words = keys_of(lines)
        _remember(words, keys_of(self.stem_lines(lines)), self._slots, SALT)
        self._used += len(words)

    def _stem_word(self, name: str) -> str:
        field, colon, word = name.rpartition(":")
        return field + colon + self._stem(word) if field + colon in PROSE_FIELDS else name


stems: Final = StemMemory()


@compiled
def _slot_of(word: np.uint64, slots: NDArray[np.uint64], salt: int) -> np.uint64:
    slot = first_slot(word, salt, _SLOTS)
    while slots[slot, _WORD] and slots[slot, _WORD] != word:
        slot = slot + np.uint64(1) & np.uint64(_SLOTS - 1)
    return slot


@compiled
def _remember(
    words: NDArray[np.uint64], stems: NDArray[np.uint64], slots: NDArray[np.uint64], salt: int
) -> None:
    for at in range(len(words)):
        slot = _slot_of(words[at] | KIND_BITS, slots, salt)
        slots[slot, _WORD], slots[slot, _STEM] = words[at] | KIND_BITS, stems[at]


@compiled
def _stem_keys(
    keys: NDArray[np.uint64],
    spans: NDArray[np.int32],
    text: NDArray[np.int32],
    slots: NDArray[np.uint64],
    salt: int,
    stemmed: NDArray[np.uint64],
    unknown: NDArray[np.intp],
) -> int:
    count = 0
    for at in range(len(keys)):
        kind = kind_of(keys[at])
        stemmed[at] = keys[at]
        if kind < HEADLINE and kind & PAIR:
            first = second = EMPTY_HASH
            for column in (0, 2):
                first, second = second, EMPTY_HASH
                for place in range(spans[at, column], spans[at, column + 1]):
                    second = extend(second, text[np.uint64(place)] & CODE_MASK)
                if spans[at, column + 1] - spans[at, column] >= _SHORTEST_WORD:
                    second = slots[_slot_of(second | KIND_BITS, slots, salt), _STEM]
            stemmed[at] = key_of(pair_of(first, second), kind)
        elif kind <= HEADLINE and spans[at, 3] - spans[at, 2] >= _SHORTEST_WORD:
            slot = _slot_of(keys[at] | KIND_BITS, slots, salt)
            stemmed[at] = key_of(slots[slot, _STEM], kind)
            if not slots[slot, _WORD]:
                unknown[count] = at
                count += 1
    return count
