"""The options that change tokens once they are cut: jieba's words, stop words and stems.

The last two go by a word's name. What came of it is remembered by its key, so few words need spelling.
"""

import threading
from collections.abc import Callable, Iterable
from importlib import import_module
from itertools import accumulate, pairwise
from typing import Final

import numpy as np
from Stemmer import Stemmer

from bayesgate.jit import compiled
from bayesgate.mail.primitives import step
from bayesgate.tokens.folding import CODE_MASK, IDEOGRAPH, KIND_SHIFT
from bayesgate.tokens.keys import (
    EMPTY_HASH,
    HEADLINE,
    KIND_BITS,
    PAIR,
    extend,
    key_of,
    keys_of,
    kind_of,
    pair_of,
)
from bayesgate.tokens.listing import OCCURRENCES, Listing, merged, spelled
from bayesgate.tokens.settings import TokenSettings, jieba_version
from bayesgate.tokens.tokens import Keys, Tokens

# A host or a file type has no stem, and is no stop word.
_PROSE_FIELDS: Final = ("", "subject:", "hidden:")
_SLOT_BITS: Final = 19  # for 8 MB; if a word's slot is taken, it takes the one beside it from any other
_TO_SLOT: Final = np.uint64(64 - _SLOT_BITS)
_UNKNOWN: Final = np.uint64(0)
_STOPPED: Final = EMPTY_HASH | KIND_BITS  # the key of no name


class Refiner(threading.local):
    def __init__(self, settings: TokenSettings, stop_words: frozenset[str]) -> None:
        # Asking for its version refuses clearly where it is not installed.
        self._cut = import_module("rjieba").cut if settings.jieba and jieba_version() else None
        self._stem = Stemmer("english", 0).stemWord if settings.stemming else None
        self._stop_words = stop_words
        self._memory = np.zeros((2**_SLOT_BITS, 2), np.uint64)  # the keys of a word, and of what came of it

    def refine(self, listing: Listing) -> Tokens:
        text, keys, spans = listing = _cut_into_words(listing, self._cut) if self._cut else listing
        if not (self._stem or self._stop_words):
            return merged(listing)
        shortest = 1 if self._stop_words else 3  # the stemmer leaves shorter words alone
        _recall(listing, self._memory, shortest, reduced := np.zeros(len(keys), np.uint64))
        if len(unknown := (reduced == _UNKNOWN).nonzero()[0]):
            reduced[unknown] = keys_of(self._reduced(spelled(listing, unknown)))
            words = unknown[keys[unknown] % 2 != PAIR]
            slots = keys[words] >> _TO_SLOT
            slots ^= self._memory[slots, 0] != _UNKNOWN
            self._memory[slots] = np.array([keys[words], reduced[words]]).T | KIND_BITS
        if self._stop_words:
            reduced, spans = (each[reduced | KIND_BITS != _STOPPED] for each in (reduced, spans))
        tokens = merged((text, reduced, spans))
        return Tokens(tokens.keys, tokens.occurrences, lambda places: self._reduced(tokens.lines_at(places)))

    def _reduced(self, lines: bytes) -> bytes:
        """A name that has a stop word becomes empty."""
        names = lines.decode().split("\n")
        for at, name in enumerate(names):
            field = name[: name.find(":") + 1]
            words = [word.removeprefix(field) for word in name.split(" ")]
            if field in _PROSE_FIELDS and not self._stop_words.isdisjoint(words):
                names[at] = ""
            elif field in _PROSE_FIELDS and self._stem:
                names[at] = " ".join([field + self._stem(word) for word in words])
        return "\n".join(names).encode()


@step
def _recalled(word: np.uint64, length: int, memory: Keys, shortest: int) -> np.uint64:
    if length < shortest:
        return word
    slot = word >> _TO_SLOT
    slot ^= np.uint64(memory[slot, 0] != word | KIND_BITS)
    return np.uint64(memory[slot, 1] if memory[slot, 0] == word | KIND_BITS else _UNKNOWN)


@compiled
def _recall(listing: Listing, memory: Keys, shortest: int, reduced: Keys) -> None:
    """Set the key of each token whose words are all remembered."""
    text, keys, spans = listing
    for at in range(len(keys)):
        kind, first, second = kind_of(keys[at]), EMPTY_HASH, EMPTY_HASH
        if kind > HEADLINE:
            reduced[at] = keys[at]
        elif kind & PAIR:
            for column in (0, 2):
                first, second = second, EMPTY_HASH
                for place in range(spans[at, column], spans[at, column + 1]):
                    second = extend(second, text[np.uint64(place)] & CODE_MASK)
                second = _recalled(second, spans[at, column + 1] - spans[at, column], memory, shortest)
            if (first == _STOPPED) | (second == _STOPPED):
                reduced[at] = _STOPPED
            elif first and second:
                reduced[at] = key_of(pair_of(first, second), kind)
        else:
            own = _recalled(keys[at], spans[at, 3] - spans[at, 2], memory, shortest)
            reduced[at] = key_of(own, kind) if own else _UNKNOWN


def _cut_into_words(listing: Listing, cut: Callable[[str], Iterable[str]]) -> Listing:
    text, keys, spans = listing
    characters = (text & CODE_MASK).astype("<u4").tobytes().decode("utf-32-le")
    are_runs = (text[spans[:, 2]] >> KIND_SHIFT == IDEOGRAPH).tolist()
    words = [
        list(pairwise(accumulate(map(len, cut(characters[start:end])), initial=start)))
        if is_run
        else [(start, end)]
        for is_run, (start, end) in zip(are_runs, spans[:, 2:OCCURRENCES].tolist(), strict=True)
    ]
    sources = np.arange(len(keys)).repeat(list(map(len, words)))
    keys, spans = keys[sources], spans[sources]
    spans[:, 2:OCCURRENCES] = np.reshape([word for run in words for word in run], (-1, 2))
    return text, keys_of(spelled((text, keys, spans), np.arange(len(keys)))), spans
