"""Turn what was read from a message into its tokens. Any reading is accepted, on any thread."""

import threading
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Final, cast

import numpy as np
from numpy.typing import NDArray

from bayesgate.errors import InvalidInputError
from bayesgate.jit import compiled
from bayesgate.mail.primitives.scan import find
from bayesgate.mail.primitives.span import span_of
from bayesgate.mail.reading import FORGED_FROM, PARTED_CHINESE, SUPPLEMENT, Reading
from bayesgate.tokens.fields import lay_out
from bayesgate.tokens.folding import IDEOGRAPH, KIND_SHIFT, SPARE_ROOM, fold, folding_tables
from bayesgate.tokens.keys import PAIR, SALT, ZERO, kind_of
from bayesgate.tokens.settings import NO_JIEBA, TokenSettings
from bayesgate.tokens.splitting import OCCURRENCES, merge_repeats, split, split_verbatim
from bayesgate.tokens.stems import PROSE_FIELDS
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
# It joins into a writable buffer. For a read-only one, `fold` would be compiled a second time.
_NUL: Final = cast(bytes, bytearray(1))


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
            self._refiner = Refiner(settings, chain.from_iterable(map(self._words_of, settings.stop_words)))

    def tokenize(self, reading: Reading) -> Tokens:
        return self.tokenize_in_place(reading).copy()

    def tokenize_in_place(self, reading: Reading) -> Tokens:
        """Cheaper, but the tokens hold only until this thread next tokenizes."""
        tokens, is_whole = self._tokens_of(reading, self.settings.word_pairs)
        # A reading of format 1 has neither sign, and must keep the tokens that it was learned by.
        if not is_whole and (reading.route or SUPPLEMENT in reading.text):
            tokens, _ = self._tokens_of(
                reading._replace(text=_ends_of(reading.text)), self.settings.word_pairs
            )
        return self._refiner.refine(tokens) if self._refiner else tokens

    def _words_of(self, entry: str) -> list[str]:
        return self._tokens_of(Reading(text=entry.encode(errors="ignore")), False)[0].names()

    def _tokens_of(self, reading: Reading, word_pairs: bool) -> tuple[Tokens, bool]:
        """The tokens, and whether all of the text fitted under the caps."""
        settings = self.settings
        folded, keys, spans = _scratch.arrays
        # Joined, since each argument adds to the cost of calling a kernel. No field holds a NUL.
        parts = (
            reading.subject,
            b"" if reading.headers.startswith(FORGED_FROM) else reading.sender,
            reading.headers,
            reading.links,
            reading.attachments,
            reading.marks,
            reading.origin[:_MOST_ORIGIN_BYTES] if settings.origin and not settings.body_only else b"",
            _ends_of(reading.hidden) if reading.hidden and settings.hidden_text else b"",
            reading.text,
        )
        options = settings.body_only, word_pairs, settings.jieba, reading.marks.find(PARTED_CHINESE) >= 0
        length, count, is_whole = _cut(_NUL.join(parts), *options, SALT, folded, keys, spans)
        return Tokens(keys[:count], spans[:count], folded[:length]), is_whole


def _ends_of(text: bytes) -> bytes:
    if len(text) <= 2 * _END_BYTES:
        return text
    return (text[:_END_BYTES] + b"\n" + text[-_END_BYTES:]).decode(errors="ignore").encode()


@compiled
def _cut(
    parts: bytes,
    body_only: bool,
    word_pairs: bool,
    whole_runs: bool,
    is_parted: bool,
    salt: int,
    folded: NDArray[np.int32],
    keys: NDArray[np.uint64],
    spans: NDArray[np.int32],
) -> tuple[int, int, bool]:
    """Fill the last three. Return how much of `folded` is used, how many tokens, and whether that is all."""
    fields, at = lay_out(parts)
    origin_end = find(span_of(parts), at, 0)
    hidden_end = find(span_of(parts), origin_end + 1, 0)
    data = np.frombuffer(parts, np.uint8)
    origin, hidden, text = data[at:origin_end], data[origin_end + 1 : hidden_end], data[hidden_end + 1 :]
    length = fold(fields[-1:] if body_only else fields, folded[:MOST_CHARACTERS], is_parted)
    length += fold(text, folded[length:MOST_CHARACTERS], is_parted)
    seen = split(folded, ZERO, length, word_pairs, whole_runs, keys[:MOST_CHARACTERS], spans)
    is_whole = length < MOST_CHARACTERS - SPARE_ROOM
    sent = seen + split_verbatim(origin, folded, length, keys[seen:], spans[seen:])
    start = length + len(origin) + 1
    length = start + fold(hidden, folded[start:], is_parted)
    listed = sent + split(folded, start, length, word_pairs, whole_runs, keys[sent:], spans[sent:])
    caps = (seen, MOST_TOKENS), (sent, MOST_ORIGIN_TOKENS), (listed, MOST_HIDDEN_TOKENS)
    count = merge_repeats(keys, spans, caps, salt, False)
    return length, count, is_whole and (count < MOST_TOKENS or kind_of(keys[MOST_TOKENS - 1]) > PAIR)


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
