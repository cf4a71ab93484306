"""Turn what was read from a message into its tokens. Any reading is accepted, on any thread."""

import threading
from typing import Final

import numpy as np

from bayesgate.mail.reading import Reading
from bayesgate.tokens.fields import lay_out
from bayesgate.tokens.folding import fold, folding_tables
from bayesgate.tokens.keys import new_salt
from bayesgate.tokens.refining import Refiner
from bayesgate.tokens.settings import TokenSettings
from bayesgate.tokens.splitting import merge_repeats, split
from bayesgate.tokens.tokens import Tokens

# Some twenty pages of text. What follows adds little, and one report must not flood the table.
MOST_CHARACTERS: Final = 65_536
MOST_TOKENS: Final = 8_192
_SALT: Final = new_salt()


class _Scratch(threading.local):
    """Working space, which is cheaper to keep than to allocate for every message."""

    def __init__(self) -> None:
        self.arrays = (
            np.empty(MOST_CHARACTERS, np.int32),
            np.empty(MOST_CHARACTERS, np.uint64),
            np.empty((MOST_CHARACTERS, 4), np.int32),
            np.empty(4 * MOST_TOKENS, np.uint16),
            np.empty(MOST_TOKENS, np.int32),
        )


_scratch: Final = _Scratch()


class Tokenizer:
    def __init__(self, settings: TokenSettings) -> None:
        self.settings = settings
        self._refiner = None
        if settings.stop_words or settings.stemming or settings.jieba:
            # Cut like any text, so that a stop word matches however it was typed.
            entries = (self._cut(b"\0" + word.encode(errors="ignore"), False) for word in settings.stop_words)
            self._refiner = Refiner(settings, (name for entry in entries for name in entry.names()))

    def tokenize(self, reading: Reading) -> Tokens:
        settings = self.settings
        tokens = self._cut(
            b"\0" + reading.text if settings.body_only else lay_out(reading), settings.word_pairs
        )
        return self._refiner.refine(tokens) if self._refiner else tokens

    def _cut(self, text: bytes, word_pairs: bool) -> Tokens:
        folded, keys, spans, slots, occurrences = _scratch.arrays
        length = fold(text, *folding_tables(), folded)
        count = split(folded, length, word_pairs, self.settings.jieba, keys, spans)
        count = merge_repeats(keys, spans, count, _SALT, slots, occurrences)
        spelling = folded[:length].copy(), spans[:count].copy()
        return Tokens(keys[:count].copy(), occurrences[:count].copy(), spelling)
