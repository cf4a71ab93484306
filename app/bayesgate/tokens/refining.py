"""The optional steps that rewrite tokens by name: jieba words, stop words and stemming.

Asking for jieba without its package raises InvalidInputError.
"""

from collections.abc import Callable, Iterable

import numpy as np

from bayesgate.errors import InvalidInputError
from bayesgate.tokens.folding import IDEOGRAPH, KIND_SHIFT, folding_tables
from bayesgate.tokens.settings import NO_JIEBA, TokenSettings
from bayesgate.tokens.stems import PROSE_FIELDS
from bayesgate.tokens.tokens import Tokens

Named = list[tuple[str, int]]  # names, and how often each occurs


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
            tokens = Tokens.from_lines(lines, occurrences)
        return tokens.stemmed() if self._stemming else tokens


def _prose_of(name: str) -> list[str]:
    """The words of a name that may be stop words."""
    parts = (word.rpartition(":") for word in name.split(" "))
    return [word for field, colon, word in parts if field + colon in PROSE_FIELDS]


def _cut_into_words(named: Named, cut: Callable[[str], list[str]]) -> Named:
    words = []
    for name, occurrences in named:
        field, colon, text = name.rpartition(":")
        if name.isascii() or not _is_ideograph(text[0]):
            words.append((name, occurrences))
        else:
            words += [(field + colon + word, occurrences) for word in cut(text)]
    return words
