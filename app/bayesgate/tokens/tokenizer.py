"""Turn what was read from messages into their tokens. Any reading is accepted, on any thread."""

import threading
from collections.abc import Sequence
from hashlib import blake2b
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.span import Span, find, skip, span_of
from bayesgate.mail.reading import Reading, pack
from bayesgate.tokens.fields import LINES_ROOM, lay_out, split_at
from bayesgate.tokens.folding import SPARE_ROOM, Text, fold
from bayesgate.tokens.keys import HIDDEN, PAIR, SALT, WORD, kind_of
from bayesgate.tokens.listing import COLUMNS, MOST_SLOTS, Listing, merge_repeats, tokens_of
from bayesgate.tokens.refining import Refiner
from bayesgate.tokens.settings import TokenSettings
from bayesgate.tokens.splitting import split, split_verbatim
from bayesgate.tokens.tokens import Places, TokenBatch, Tokens
from bayesgate.tokens.unspelled import pack_keys, unpack_keys

# Some twenty pages of text. What follows adds little, and one report must not flood the table.
MOST_CHARACTERS: Final = 65_536
MOST_TOKENS: Final = 8_192
MOST_ORIGIN_TOKENS: Final = 256
MOST_HIDDEN_TOKENS: Final = 4_096
_MOST_ORIGIN_BYTES: Final = 4_096
# A text with too many tokens is read by this many bytes of each end, so that padding cannot push it out.
_END_BYTES: Final = 7_000
_ROOM: Final = MOST_CHARACTERS + _MOST_ORIGIN_BYTES + 4 * _END_BYTES  # for one message
_KEPT_ROOM: Final = 2**20  # by each thread, since fresh memory is slow; enough for most batches

# What `_cut_all` works in: the listing, the lines of fields, and the slots for merging.
Space = tuple[Listing, NDArray[np.uint8], NDArray[np.uint16]]


class Tokenizer:
    def __init__(self, settings: TokenSettings) -> None:
        self.settings = own = settings
        self._options = own.body_only, own.word_pairs, own.jieba, own.origin, own.hidden_text
        # Without the defaults, so that an option added later leaves stored digests valid.
        self._digest = blake2b(own.model_dump_json(exclude_defaults=True).encode(), digest_size=8).digest()
        self._finish = tokens_of
        if settings.stop_words or settings.stemming or settings.jieba:
            # Cut like any text, so that a stop word matches however it was typed.
            entries = [pack(Reading(text=each.encode(errors="ignore"))) for each in settings.stop_words]
            words = tokens_of(_cut(entries, (True, False, own.jieba, False, False))[0]).names()
            self._finish = Refiner(settings, frozenset(words)).refine

    def tokenize(self, reading: Reading) -> Tokens:
        return self._finish(_cut([pack(reading)], self._options)[0])

    def tokenize_all(self, packed: Sequence[bytes]) -> TokenBatch:
        """Of readings as `mail.pack` gives them. Other threads run meanwhile."""
        if self._finish is not tokens_of:
            return TokenBatch.of([self._finish(_cut([each], self._options)[0]) for each in packed])
        listing, ends = _cut(packed, self._options)
        return TokenBatch(tokens_of(listing), ends)

    def pack_keys(self, reading: Reading) -> bytes:
        """Its tokens with no spelling. Several tokenizers' parts may be joined, and each finds its own."""
        return pack_keys(self.tokenize(reading), self._digest)

    def unpack_keys(self, packed: bytes, *, or_first: bool = False) -> Tokens | None:
        own = unpack_keys(packed, self._digest)
        return unpack_keys(packed, None) if own is None and or_first else own


class _Memory(threading.local):
    def __init__(self, room: int) -> None:
        """Pages that are not touched take no memory."""
        listing = np.empty(room, np.int32), np.empty(room, np.uint64), np.empty((room, COLUMNS), np.int32)
        self.space: Space = listing, np.empty(LINES_ROOM, np.uint8), np.empty(MOST_SLOTS, np.uint16)


_kept: Final = _Memory(_KEPT_ROOM)


def _cut(packed: Sequence[bytes], options: tuple[bool, ...], room: int = 0) -> tuple[Listing, Places]:
    data, ends = b"".join(packed), np.fromiter(map(len, packed), np.intp, len(packed))
    room = room or min(len(data), len(packed) * _ROOM) + _ROOM
    (text, keys, spans), _, _ = space = (_Memory(room) if room > _KEPT_ROOM else _kept).space
    length, count = _cut_all(data, options, SALT, space, ends)
    if length < 0:  # some characters fold into several
        return _cut(packed, options, 2 * len(text))
    return (text[:length].copy(), keys[:count].copy(), spans[:count].copy()), ends


@step
def _fold_ends(text: Span, size: int, folded: Text, length: int, is_parted: bool) -> int:
    """As `fold`, but only `size` bytes from each end."""
    if len(text) > 2 * size:
        length = fold(text[:size], folded, length, is_parted)
        length = fold(span_of("\n"), folded, length, is_parted)
        text = text[skip(text, len(text) - size, "[\x80-\xbf]") :]
    return fold(text, folded, length, is_parted)


@compiled
def _cut_all(
    packed: bytes, options: tuple[bool, ...], salt: int, space: Space, ends: Places
) -> tuple[int, int]:
    """`ends` come with each reading's size. Gives the characters and tokens listed, or -1 if out of room."""
    body_only, word_pairs, whole_runs, with_origin, with_hidden = options
    (folded, all_keys, all_spans), lines, slots = space
    rest, length, tokens = span_of(packed), 0, 0
    for message in range(len(ends)):
        if max(length, tokens) + _ROOM > len(folded):
            return -1, -1
        first, keys, spans, count = length, all_keys[tokens:][:_ROOM], all_spans[tokens:], 0
        visible = folded[: first + MOST_CHARACTERS], keys[:MOST_CHARACTERS], spans
        whole = folded[: first + _ROOM], keys, spans
        reading, rest = rest[: ends[message]], rest[ends[message] :]
        fields, text, later, is_parted = lay_out(reading, span_of(lines), keys)
        hidden, later = split_at(later, 0)
        origin, later = split_at(later, 0)
        has_route = split_at(split_at(later, 0)[1], 0)[1][0] != 0
        origin = origin[: _MOST_ORIGIN_BYTES if with_origin and not body_only else 0]
        body = fold(fields[len(fields) - 1 :] if body_only else fields, visible[0], first, is_parted)
        for size in (len(text), _END_BYTES):
            length = _fold_ends(text, size, visible[0], body, is_parted)
            is_whole = length < len(visible[0]) - SPARE_ROOM
            seen = split(visible, 0, first, length, WORD, word_pairs, whole_runs)
            sent, start = split_verbatim(whole, seen, length, origin), length + len(origin) + 1
            length = _fold_ends(hidden if with_hidden else hidden[:0], _END_BYTES, whole[0], start, is_parted)
            listed = split(whole, sent, start, length, HIDDEN, word_pairs, whole_runs)
            caps = (seen, MOST_TOKENS), (sent, MOST_ORIGIN_TOKENS), (listed, MOST_HIDDEN_TOKENS)
            count = merge_repeats(whole, caps, slots, salt)
            is_whole = is_whole and (count < MOST_TOKENS or kind_of(keys[MOST_TOKENS - 1]) > PAIR)
            # A reading of format 1 has no route and no supplement, and must keep the tokens that it taught.
            if is_whole or not (has_route or find(text, 0, chars.FORM_FEED) < len(text)):
                break
        ends[message] = tokens = tokens + count
    return length, tokens
