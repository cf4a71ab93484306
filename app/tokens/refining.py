"""The optional steps that rewrite tokens by name: jieba words, stop words and stemming.

Asking for jieba without its package raises InvalidInputError.
"""

import functools
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Final

from app.errors import InvalidInputError
from app.tokens.folding import IDEOGRAPH, KIND_SHIFT, folding_tables
from app.tokens.settings import TokenSettings
from app.tokens.tokens import Tokens

# The fields that hold prose. A host or a file type has no stem, and is never a stop word.
_PROSE: Final = ("", "subject")
_NO_JIEBA: Final = "jieba words need the rjieba package: install bayesgate with its extra, bayesgate[jieba]"


def jieba_version() -> str:
    from importlib import metadata

    try:
        return metadata.version("rjieba")
    except metadata.PackageNotFoundError:
        raise InvalidInputError(_NO_JIEBA) from None


def _jieba_cutter() -> Callable[[str], list[str]]:
    try:
        from rjieba import cut
    except ImportError:
        raise InvalidInputError(_NO_JIEBA) from None
    return lambda run: list(cut(run))


@functools.lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    import snowballstemmer

    # A stemmer keeps state while it works, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word))


def _is_ideograph(character: str) -> bool:
    table = folding_tables().characters
    return ord(character) >= len(table) or bool(table[ord(character)] >> KIND_SHIFT == IDEOGRAPH)


class Refiner:
    def __init__(self, settings: TokenSettings, stop_words: Iterable[str]) -> None:
        self._cut = _jieba_cutter() if settings.jieba else None
        self._stemming = settings.stemming
        self._stop_words = frozenset(stop_words)

    def refine(self, tokens: Tokens) -> Tokens:
        refined: Counter[str] = Counter()
        for name, occurrences in zip(tokens.names(), tokens.occurrences.tolist(), strict=True):
            field, colon, text = name.rpartition(":")
            for piece in self._cut(text) if self._cut and _is_ideograph(text[0]) else (text,):
                words = piece.split(" ")
                if field in _PROSE:
                    if not self._stop_words.isdisjoint(words):
                        continue
                    if self._stemming:
                        words = [_stem(word) for word in words]
                refined[field + colon + " ".join(words)] += occurrences
        return Tokens.from_names(refined)
