"""The options that work on the names of tokens: jieba's words, stop words and stems."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Final

import numpy as np
from numpy.typing import NDArray
from Stemmer import Stemmer

from bayesgate.errors import InvalidInputError
from bayesgate.jit import compiled
from bayesgate.tokens.folding import is_ideograph
from bayesgate.tokens.keys import HIDDEN_PREFIX, SALT, keys_of
from bayesgate.tokens.settings import NO_JIEBA, TokenSettings
from bayesgate.tokens.splitting import MOST_SLOTS, OCCURRENCES, merge_repeats
from bayesgate.tokens.tokens import Keys, Places, Tokens

# A host or a file type has no stem, and is no stop word.
_PROSE_FIELDS: Final = (b"", b"subject:", HIDDEN_PREFIX)
_STOPPED: Final = b"\0"
_REMEMBERED_WORDS: Final = 2**16  # about 12 MB


class Refiner:
    def __init__(self, settings: TokenSettings, stop_words: Iterable[bytes]) -> None:
        self._cut = _jieba_cutter() if settings.jieba else None
        self._stemming, self._stop_words = settings.stemming, frozenset(stop_words)
        self._remembered = lru_cache(_REMEMBERED_WORDS)(self._reduced)

    def refine(self, tokens: Tokens) -> Tokens:
        lines, occurrences = tokens.lines(), tokens.occurrences
        if self._cut:
            cut = [_words_of(name, self._cut) for name in tokens.names()]
            lines = "".join(word + "\n" for words in cut for word in words).encode()
            occurrences = occurrences.repeat(list(map(len, cut)))
        if self._stemming or self._stop_words:
            words = lines.replace(b"\n", b" \n ").split(b" ")
            lines = b" ".join(map(self._remembered, words)).replace(b" \n ", b"\n")
        keys, spans = keys_of(lines), np.empty((len(occurrences), OCCURRENCES + 1), np.int32)
        spans[:, 0], spans[:, OCCURRENCES] = np.arange(len(spans)), occurrences  # a span is a line's number
        if _STOPPED in lines:
            kept = np.array([_STOPPED not in name for name in lines.splitlines()])
            keys, spans = keys[kept], spans[kept]
        spans = spans[: _merge(keys, spans, np.empty(MOST_SLOTS, np.uint16), SALT)]

        def lines_at(places: Places) -> bytes:
            return b"".join(map(lines.splitlines(keepends=True).__getitem__, spans[places, 0].tolist()))

        return Tokens(keys[: len(spans)], spans[:, OCCURRENCES], lines_at)

    def _reduced(self, name: bytes) -> bytes:
        field, colon, word = name.rpartition(b":")
        if field + colon not in _PROSE_FIELDS:
            return name
        if word in self._stop_words:
            return _STOPPED
        # A stemmer must not be shared between threads, and is cheap to make.
        return field + colon + Stemmer("english", 0).stemWord(word) if self._stemming else name


@compiled
def _merge(keys: Keys, spans: NDArray[np.int32], slots: NDArray[np.uint16], salt: int) -> int:
    return merge_repeats(keys, spans, ((len(keys), MOST_SLOTS // 2),), slots, salt, 0)


def _jieba_cutter() -> Callable[[str], Iterable[str]]:
    try:
        import rjieba
    except ImportError:
        raise InvalidInputError(NO_JIEBA) from None
    return lambda run: rjieba.cut(run)


def _words_of(name: str, cut: Callable[[str], Iterable[str]]) -> list[str]:
    field, colon, text = name.rpartition(":")
    return (
        [name]
        if name.isascii() or not is_ideograph(text[0])
        else [field + colon + each for each in cut(text)]
    )
