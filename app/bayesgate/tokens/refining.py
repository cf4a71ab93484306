"""The options that change tokens once they are cut: jieba's words, stop words and stems.

The last two go by a word's name. What came of it is remembered by its key, so few words need spelling.
"""

import threading
from collections.abc import Callable, Iterable
from typing import Final

import numpy as np
from numpy.typing import NDArray
from Stemmer import Stemmer

from bayesgate.errors import InvalidInputError
from bayesgate.jit import compiled
from bayesgate.mail.primitives import step
from bayesgate.tokens.folding import CODE_MASK, is_ideograph
from bayesgate.tokens.keys import (
    EMPTY_HASH,
    HEADLINE,
    KIND_BITS,
    PAIR,
    SALT,
    extend,
    key_of,
    keys_of,
    kind_of,
    pair_of,
)
from bayesgate.tokens.settings import NO_JIEBA, TokenSettings
from bayesgate.tokens.splitting import MOST_SLOTS, OCCURRENCES, Spans, Text, merge_repeats
from bayesgate.tokens.tokens import Keys, Tokens

# A host or a file type has no stem, and is no stop word.
_PROSE_FIELDS: Final = ("", "subject:", "hidden:")
_SLOTS: Final = 2**19  # 8 MB; a word takes the place of any other
_TO_SLOT: Final = np.uint64(64 - 19)
_UNKNOWN: Final = np.uint64(0)
_STOPPED: Final = EMPTY_HASH | KIND_BITS  # the key of no name


class Refiner(threading.local):
    def __init__(self, settings: TokenSettings, stop_words: frozenset[str]) -> None:
        self._cut = _jieba_cutter() if settings.jieba else None
        self._stem = Stemmer("english", 0).stemWord if settings.stemming else str
        self._stop_words = stop_words
        self._shortest = 1 if stop_words else 3  # the stemmer leaves shorter words alone
        self._memory = np.zeros((_SLOTS, 2), np.uint64)  # the keys of a word, and of what came of it

    def refine(self, tokens: Tokens, text: Text, spans: Spans) -> Tokens:
        if self._cut:
            tokens = _cut_into_words(tokens, self._cut)
        keys = np.zeros(len(tokens), np.uint64)
        if not self._cut:
            _recall(tokens.keys, text, spans, self._memory, self._shortest, keys)
        if len(unknown := (keys == _UNKNOWN).nonzero()[0]):
            keys[unknown] = keys_of(self._reduced(tokens.lines_at(unknown)))
            words = unknown[tokens.keys[unknown] % 2 != PAIR]
            self._memory[tokens.keys[words] >> _TO_SLOT] = (
                np.array([tokens.keys[words], keys[words]]).T | KIND_BITS
            )
        kept = np.empty((len(keys), OCCURRENCES + 1), np.int32)  # each span starts with its token's place
        kept = kept[: _merge(keys, tokens.occurrences.copy(), kept, np.empty(MOST_SLOTS, np.uint16), SALT)]
        return Tokens(
            keys[: len(kept)],
            kept[:, OCCURRENCES],
            lambda own: self._reduced(tokens.lines_at(kept[own, 0].astype(np.intp))),
        )

    def _reduced(self, lines: bytes) -> bytes:
        if self._stem is str and not self._stop_words:
            return lines
        return "\n".join(map(self._reduced_name, lines.decode().split("\n"))).encode()

    def _reduced_name(self, name: str) -> str:
        """Empty if it has a stop word."""
        parts = [word.rpartition(":") for word in name.split(" ")]
        if parts[0][0] + parts[0][1] not in _PROSE_FIELDS:
            return name
        if not self._stop_words.isdisjoint([word for _, _, word in parts]):
            return ""
        return " ".join([field + colon + self._stem(word) for field, colon, word in parts])


@step
def _recalled(word: np.uint64, length: int, memory: Keys, shortest: int) -> np.uint64:
    if length < shortest:
        return word
    return np.uint64(
        memory[word >> _TO_SLOT, 1] if memory[word >> _TO_SLOT, 0] == word | KIND_BITS else _UNKNOWN
    )


@compiled
def _recall(keys: Keys, text: Text, spans: Spans, memory: Keys, shortest: int, reduced: Keys) -> None:
    for at in range(len(keys)):
        kind, first, second = kind_of(keys[at]), EMPTY_HASH, keys[at]
        if kind < HEADLINE and kind & PAIR:
            for column in (0, 2):
                first, second = second, EMPTY_HASH
                for place in range(spans[at, column], spans[at, column + 1]):
                    second = extend(second, text[np.uint64(place)] & CODE_MASK)
                second = _recalled(second, spans[at, column + 1] - spans[at, column], memory, shortest)
            if first and second:
                reduced[at] = (
                    _STOPPED if _STOPPED in (first, second) else key_of(pair_of(first, second), kind)
                )
        elif kind > HEADLINE:
            reduced[at] = keys[at]
        elif own := _recalled(keys[at], spans[at, 3] - spans[at, 2], memory, shortest):
            reduced[at] = key_of(own, kind)


@compiled
def _merge(
    keys: Keys, occurrences: NDArray[np.int32], kept: Spans, slots: NDArray[np.uint16], salt: int
) -> int:
    count = 0
    for at in range(len(keys)):
        keys[count], kept[count, 0], kept[count, OCCURRENCES] = keys[at], at, occurrences[at]
        count += keys[at] | KIND_BITS != _STOPPED
    return merge_repeats(keys, kept, ((count, MOST_SLOTS // 2),), slots, salt, 0)


def _jieba_cutter() -> Callable[[str], Iterable[str]]:
    try:
        import rjieba
    except ImportError:
        raise InvalidInputError(NO_JIEBA) from None
    return lambda run: rjieba.cut(run)


def _cut_into_words(tokens: Tokens, cut: Callable[[str], Iterable[str]]) -> Tokens:
    lines, sources = [], []
    for place, name in enumerate(tokens.names()):
        field, colon, text = name.rpartition(":")
        for word in [text] if name.isascii() or not is_ideograph(text[0]) else cut(text):
            lines.append(f"{field}{colon}{word}\n".encode())
            sources.append(place)
    keys, occurrences = keys_of(b"".join(lines)), tokens.occurrences.take(sources)
    return Tokens(keys, occurrences, lambda places: b"".join(map(lines.__getitem__, places.tolist())))
