"""The optional steps that rewrite tokens by name: jieba words, stop words and stemming.

Asking for jieba without its package raises InvalidInputError.
"""

import threading
from collections.abc import Callable, Iterable
from typing import Final

import numpy as np
from Stemmer import Stemmer

from bayesgate.errors import InvalidInputError
from bayesgate.tokens.folding import IDEOGRAPH, KIND_SHIFT, folding_tables
from bayesgate.tokens.keys import HIDDEN_PREFIX
from bayesgate.tokens.settings import NO_JIEBA, TokenSettings
from bayesgate.tokens.tokens import Tokens

Named = list[tuple[str, int]]  # names, and how often each occurs

_SUBJECT: Final = "subject:"
_HIDDEN: Final = HIDDEN_PREFIX.decode()
_MOST_STEMS: Final = 200_000  # about 30 MB


def _jieba_cutter() -> Callable[[str], list[str]]:
    try:
        from rjieba import cut
    except ImportError:
        raise InvalidInputError(NO_JIEBA) from None
    return lambda run: list(cut(run))


def _is_ideograph(character: str) -> bool:
    table = folding_tables().characters
    return ord(character) >= len(table) or bool(table[ord(character)] >> KIND_SHIFT == IDEOGRAPH)


class Refiner:
    def __init__(self, settings: TokenSettings, stop_words: Iterable[str]) -> None:
        self._cut = _jieba_cutter() if settings.jieba else None
        self._stemming = settings.stemming
        self._stop_words = frozenset(stop_words)

    def refine(self, tokens: Tokens) -> Tokens:
        if self._cut or self._stop_words:
            named: Named = list(zip(tokens.names(), tokens.occurrences.tolist(), strict=True))
            if self._cut:
                named = _cut_into_words(named, self._cut)
            if self._stop_words:
                named = [each for each in named if self._stop_words.isdisjoint(_prose_of(each[0]))]
            lines = "".join(name + "\n" for name, _ in named).encode()
            occurrences = np.array([count for _, count in named], np.int32)
        else:
            lines, occurrences = tokens.lines(), tokens.occurrences
        if self._stemming:
            words = lines.replace(b" ", b" \n").splitlines()
            lines = b"".join(map(_stems.__getitem__, words))
        return Tokens.from_lines(lines, occurrences)


def _prose_of(name: str) -> list[str]:
    """A host or a file type has no stem, and is never a stop word."""
    text = name.removeprefix(_SUBJECT).replace(_HIDDEN, "")
    return [] if ":" in text else text.split(" ")


def _cut_into_words(named: Named, cut: Callable[[str], list[str]]) -> Named:
    words = []
    for name, occurrences in named:
        field, colon, text = name.rpartition(":")
        if name.isascii() or not _is_ideograph(text[0]):
            words.append((name, occurrences))
        else:
            words += [(field + colon + word, occurrences) for word in cut(text)]
    return words


class _Stems(dict[bytes, bytes]):
    """Remembers stems. A pair's first word and its stem end in a space, and other stems in a line feed."""

    def __init__(self) -> None:
        self._stem = Stemmer("english", 0).stemWord
        self._lock = threading.Lock()  # threads cannot share a stemmer

    def __missing__(self, word: bytes) -> bytes:
        field, colon, text = word.decode().rstrip(" ").rpartition(":")
        if field + colon in ("", _SUBJECT, _HIDDEN):
            with self._lock:
                text = self._stem(text)
        if len(self) >= _MOST_STEMS:
            self.clear()
        self[word] = stem = (field + colon + text).encode() + (b" " if word.endswith(b" ") else b"\n")
        return stem


_stems: Final = _Stems()
