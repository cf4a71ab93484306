"""Cut folded text into tokens. The text is lines of `field:value`, then a NUL, then the body."""

from typing import Final

import numpy as np

from bayesgate.mail.primitives import chars, inlined_step, step
from bayesgate.mail.primitives.span import Span
from bayesgate.tokens.folding import CODE_MASK, IDEOGRAPH, JOINER, KIND_SHIFT, LETTER, SYMBOL, Text
from bayesgate.tokens.keys import EMPTY_HASH, HIDDEN, PAIR, WORD, extend, key_of, kind_of_field, pair_of
from bayesgate.tokens.listing import Listing, put

# Longer runs of letters are encoded data or tracking codes, which never come again.
LONGEST_WORD: Final = 40
_NONE: Final = (0, 0)


@inlined_step
def _read_word(text: Text, at: int, whole_runs: bool) -> tuple[np.uint64, int, int]:
    """The hash and end of the word at `at`, and where to go on. Ideographs come in overlapping pairs."""
    kind, end = text[np.uint64(at)] >> KIND_SHIFT, at + 1
    state = extend(EMPTY_HASH, text[np.uint64(at)] & CODE_MASK)
    if kind == LETTER:
        while text[np.uint64(end)] >> KIND_SHIFT == LETTER or (
            text[np.uint64(end)] >> KIND_SHIFT == JOINER and text[np.uint64(end + 1)] >> KIND_SHIFT == LETTER
        ):
            state, end = extend(state, text[np.uint64(end)] & CODE_MASK), end + 1
    elif kind == IDEOGRAPH:
        while (text[np.uint64(end)] >> KIND_SHIFT == IDEOGRAPH) & (whole_runs | (end == at + 1)):
            state, end = extend(state, text[np.uint64(end)] & CODE_MASK), end + 1
    # With one way out, Numba need not count references to the text.
    overlaps = (kind == IDEOGRAPH) & (text[np.uint64(end)] >> KIND_SHIFT == IDEOGRAPH)
    return state, end, end - overlaps


@step
def split(
    listing: Listing, count: int, at: int, length: int, body: int, word_pairs: bool, whole_runs: bool
) -> int:
    """List more tokens, repeats included, as far as there is room, and return how many there are then.

    A `body` of the kind HIDDEN has no fields before it.
    """
    text, room = listing[0], len(listing[1]) - 2
    in_body, line_starts = body == HIDDEN, body == WORD
    field_kind, field_hash, previous_hash, field, previous = body, EMPTY_HASH, EMPTY_HASH, _NONE, _NONE
    while at < length and count < room:
        character, start = text[np.uint64(at)], at
        kind = character >> KIND_SHIFT
        if line_starts and character:
            field_hash = EMPTY_HASH
            while at < length and line_starts:
                field_hash, line_starts = extend(field_hash, text[at] & CODE_MASK), text[at] != chars.COLON
                at += 1
            field, field_kind = (start, at), kind_of_field(field_hash)
        elif kind < SYMBOL:
            at += 1
            if not in_body:
                in_body, line_starts = character == 0, character == chars.LF
                field, field_kind = (_NONE, body) if in_body else (field, field_kind)
        else:
            state, end, at = _read_word(text, at, whole_runs)
            if kind == LETTER and end - start > LONGEST_WORD:
                continue
            key = key_of(state if in_body else pair_of(field_hash, state), field_kind)
            count = put(listing, count, key, field, start, end)
            may_pair = word_pairs and in_body and kind != IDEOGRAPH
            if may_pair and previous[1]:
                key = key_of(pair_of(previous_hash, state), body + PAIR)
                count = put(listing, count, key, previous, start, end)
            previous_hash, previous = state, (start, end * may_pair)
    return count


@step
def split_verbatim(listing: Listing, count: int, offset: int, lines: Span) -> int:
    """Copy ASCII lines of `field:value value` and a line end to the text at `offset`, and list each value."""
    field_start = field_end = start = offset
    field_hash, state, kind = EMPTY_HASH, EMPTY_HASH, WORD
    for at in range(offset, offset + len(lines) + 1):
        code = listing[0][np.uint64(at)] = lines[at - offset] if at < offset + len(lines) else chars.LF
        if code > chars.SPACE:
            state = extend(state, code)
            if code == chars.COLON and field_end <= field_start:
                field_hash, kind, state = state, kind_of_field(state), EMPTY_HASH
                field_end = start = at + 1
            continue
        if field_start < field_end <= start < at:
            key = key_of(pair_of(field_hash, state), kind)
            count = put(listing, count, key, (field_start, field_end), start, at)
        if code == chars.LF:
            field_start = at + 1
        start, state = at + 1, EMPTY_HASH
    return count
