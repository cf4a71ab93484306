"""The optional steps that rewrite tokens by name: jieba words, stop words and stemming.

Asking for jieba without its package raises InvalidInputError.
"""

from collections.abc import Callable, Iterable
from typing import Final

from Stemmer import Stemmer

from bayesgate.errors import InvalidInputError
from bayesgate.tokens.folding import IDEOGRAPH, KIND_SHIFT, folding_tables
from bayesgate.tokens.settings import TokenSettings
from bayesgate.tokens.tokens import Tokens

Named = list[tuple[str, int]]  # names, and how often each occurs

_SUBJECT: Final = "subject:"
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


def _is_ideograph(character: str) -> bool:
    table = folding_tables().characters
    return ord(character) >= len(table) or bool(table[ord(character)] >> KIND_SHIFT == IDEOGRAPH)


class Refiner:
    def __init__(self, settings: TokenSettings, stop_words: Iterable[str]) -> None:
        self._cut = _jieba_cutter() if settings.jieba else None
        self._stemming = settings.stemming
        self._stop_words = frozenset(stop_words)

    def refine(self, tokens: Tokens) -> Tokens:
        named: Named = list(zip(tokens.names(), tokens.occurrences.tolist(), strict=True))
        if self._cut:
            named = _cut_into_words(named, self._cut)
        if self._stop_words:
            named = [each for each in named if self._stop_words.isdisjoint(_prose_of(each[0]))]
        if self._stemming:
            named = _stemmed(named)
        merged: dict[str, int] = {}
        for name, occurrences in named:
            merged[name] = merged.get(name, 0) + occurrences
        return Tokens.from_names(merged)


def _prose_of(name: str) -> list[str]:
    """A host or a file type has no stem, and is never a stop word."""
    text = name.removeprefix(_SUBJECT)
    return [] if ":" in text else text.split(" ")


def _cut_into_words(named: Named, cut: Callable[[str], list[str]]) -> Named:
    words = [each for each in named if each[0].isascii()]
    for name, occurrences in (each for each in named if not each[0].isascii()):
        field, colon, text = name.rpartition(":")
        words += [
            (field + colon + word, occurrences) for word in (cut(text) if _is_ideograph(text[0]) else [text])
        ]
    return words


def _stemmed(named: Named) -> Named:
    stem = Stemmer("english", 0).stemWord  # one of its own, since threads cannot share it
    stems = {name: stem(name) for name, _ in named if " " not in name and ":" not in name}
    stemmed = []
    for name, occurrences in named:
        if " " in name:
            first, second = name.split(" ")
            name = f"{stems.get(first) or stem(first)} {stems.get(second) or stem(second)}"
        elif name.startswith(_SUBJECT):
            name = _SUBJECT + stem(name.removeprefix(_SUBJECT))
        elif ":" not in name:
            name = stems[name]
        stemmed.append((name, occurrences))
    return stemmed
