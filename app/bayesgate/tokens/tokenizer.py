"""Turn what was read from a message into its tokens. Any reading is accepted, on any thread."""

import threading
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail.reading import SUPPLEMENT, Reading
from bayesgate.tokens.fields import lay_out
from bayesgate.tokens.folding import SPARE_ROOM, fold, folding_tables
from bayesgate.tokens.keys import PAIR, SALT, ZERO, kind_of
from bayesgate.tokens.refining import Refiner
from bayesgate.tokens.settings import TokenSettings
from bayesgate.tokens.splitting import OCCURRENCES, merge_repeats, split, split_verbatim
from bayesgate.tokens.tokens import Tokens

# Some twenty pages of text. What follows adds little, and one report must not flood the table.
MOST_CHARACTERS: Final = 65_536
MOST_TOKENS: Final = 8_192
MOST_ORIGIN_TOKENS: Final = 256
MOST_HIDDEN_TOKENS: Final = 4_096
_MOST_ORIGIN_BYTES: Final = 4_096
# A text with too many tokens is read by this many bytes of each end, so that padding cannot push it out.
_END_BYTES: Final = 7_000
_ROOM: Final = MOST_CHARACTERS + _MOST_ORIGIN_BYTES + 4 * _END_BYTES


class _Scratch(threading.local):
    """Working space, which is cheaper to keep than to allocate for every message."""

    def __init__(self) -> None:
        self.arrays = (
            np.empty(_ROOM, np.int32),
            np.empty(_ROOM, np.uint64),
            np.empty((_ROOM, OCCURRENCES + 1), np.int32),
        )


_scratch: Final = _Scratch()


class Tokenizer:
    def __init__(self, settings: TokenSettings) -> None:
        self.settings = settings
        self._refiner = None
        if settings.stop_words or settings.stemming or settings.jieba:
            # Cut like any text, so that a stop word matches however it was typed.
            entries = (self._cut(b"\0" + word.encode(errors="ignore"), False) for word in settings.stop_words)
            self._refiner = Refiner(settings, (name for entry, _ in entries for name in entry.names()))

    def tokenize(self, reading: Reading) -> Tokens:
        tokens, is_whole = self._tokens_of(reading)
        # A reading of format 1 has neither sign, and must keep the tokens that it was learned by.
        if not is_whole and (reading.route or SUPPLEMENT in reading.text):
            tokens, _ = self._tokens_of(reading._replace(text=_ends_of(reading.text)))
        return self._refiner.refine(tokens) if self._refiner else tokens

    def _tokens_of(self, reading: Reading) -> tuple[Tokens, bool]:
        settings = self.settings
        has_origin = reading.origin and settings.origin and not settings.body_only
        return self._cut(
            b"\0" + reading.text if settings.body_only else lay_out(reading),
            settings.word_pairs,
            reading.origin[:_MOST_ORIGIN_BYTES] + b"\n" if has_origin else b"",
            _ends_of(reading.hidden) if reading.hidden and settings.hidden_text else b"",
        )

    def _cut(
        self, text: bytes, word_pairs: bool, origin: bytes = b"", hidden: bytes = b""
    ) -> tuple[Tokens, bool]:
        """The tokens, and whether all of `text` fitted under the caps."""
        folded, keys, spans = _scratch.arrays
        length, count, is_whole = _cut(
            text,
            origin,
            hidden,
            word_pairs,
            self.settings.jieba,
            SALT,
            *folding_tables(),
            folded,
            keys,
            spans,
        )
        return Tokens(keys[:count].copy(), spans[:count].copy(), folded[:length].copy()), is_whole


def _ends_of(text: bytes) -> bytes:
    if len(text) <= 2 * _END_BYTES:
        return text
    return (text[:_END_BYTES] + b"\n" + text[-_END_BYTES:]).decode(errors="ignore").encode()


@compiled
def _cut(
    text: bytes,
    origin: bytes,
    hidden: bytes,
    word_pairs: bool,
    whole_runs: bool,
    salt: int,
    characters: NDArray[np.int32],
    expansions: NDArray[np.int32],
    compositions: NDArray[np.int64],
    folded: NDArray[np.int32],
    keys: NDArray[np.uint64],
    spans: NDArray[np.int32],
) -> tuple[int, int, bool]:
    """Fill the last three. Return how much of `folded` is used, how many tokens, and whether that is all."""
    length = fold(text, characters, expansions, compositions, folded[:MOST_CHARACTERS])
    seen = split(folded, ZERO, length, word_pairs, whole_runs, keys[:MOST_CHARACTERS], spans)
    is_whole = length < MOST_CHARACTERS - SPARE_ROOM
    sent = seen + split_verbatim(origin, folded, length, keys[seen:], spans[seen:])
    start = length + len(origin)
    length = start + fold(hidden, characters, expansions, compositions, folded[start:])
    listed = sent + split(folded, start, length, word_pairs, whole_runs, keys[sent:], spans[sent:])
    parts = (seen, MOST_TOKENS), (sent, MOST_ORIGIN_TOKENS), (listed, MOST_HIDDEN_TOKENS)
    count = merge_repeats(keys, spans, parts, salt, False)
    return length, count, is_whole and (count < MOST_TOKENS or kind_of(keys[MOST_TOKENS - 1]) > PAIR)
