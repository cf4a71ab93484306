"""Cut folded text into tokens, without making a string of any.

The text is lines of `field:value`, then a NUL, then the body. A token is a key and a row of numbers:
the span of its field or of the first word of its pair, which may be empty, the span of its own word,
and how often it occurs.
"""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import write_character
from bayesgate.mail.primitives.span import Span, copy, span_of
from bayesgate.tokens.folding import CODE_MASK, IDEOGRAPH, JOINER, KIND_SHIFT, LETTER, SYMBOL
from bayesgate.tokens.keys import (
    EMPTY_HASH,
    HIDDEN,
    HIDDEN_PREFIX,
    KIND_BITS,
    PAIR,
    WORD,
    extend,
    first_slot,
    is_hidden,
    key_of,
    kind_of_field,
    pair_of,
)
from bayesgate.tokens.tokens import Keys, Places

# Longer runs of letters are encoded data or tracking codes, which never come again.
LONGEST_WORD: Final = 40
OCCURRENCES: Final = 4  # the column after the spans
MOST_SLOTS: Final = 65_536  # more than the distinct tokens of any message
_PREFIX: Final = np.frombuffer(HIDDEN_PREFIX, np.uint8)

Text = NDArray[np.int32]
Spans = NDArray[np.int32]


@step
def _put(spans: Spans, count: int, first: int, first_end: int, start: int, end: int) -> int:
    row = np.uint64(count)
    spans[row, 0], spans[row, 1], spans[row, 2], spans[row, 3] = first, first_end, start, end
    spans[row, OCCURRENCES] = 1
    return count + 1


@step
def split(
    text: Text, at: int, length: int, word_pairs: bool, whole_runs: bool, keys: Keys, spans: Spans
) -> int:
    """List the tokens in order, repeats included, as far as there is room; return how many.

    Text that starts past 0 is hidden, and has no fields. Ideographs come in overlapping pairs, or with
    `whole_runs` uncut.
    """
    room = len(keys) - 2
    count = 0
    in_body = at > 0
    line_starts = not in_body
    field_kind = HIDDEN if in_body else WORD
    field_hash = previous_key = EMPTY_HASH
    field_start = field_end = previous_start = previous_end = 0
    while at < length and count < room:
        if line_starts and text[at]:
            field_hash = EMPTY_HASH
            field_start = at
            while at < length and line_starts:
                field_hash = extend(field_hash, text[at] & CODE_MASK)
                line_starts = text[at] != chars.COLON
                at += 1
            field_end = at
            field_kind = kind_of_field(field_hash)
            continue
        character = text[np.uint64(at)]
        kind = character >> KIND_SHIFT
        start = at
        at += 1
        if kind < SYMBOL:
            if not in_body:
                in_body = character == 0
                line_starts = character == chars.LF
                if in_body:
                    field_start = field_end = 0
                    field_kind = WORD
            continue
        key = extend(EMPTY_HASH, character & CODE_MASK)
        end = at
        if kind == LETTER:
            while True:
                character = text[np.uint64(at)]
                if character >> KIND_SHIFT != LETTER and (
                    character >> KIND_SHIFT != JOINER or text[np.uint64(at + 1)] >> KIND_SHIFT != LETTER
                ):
                    break
                key = extend(key, character & CODE_MASK)
                at += 1
            end = at
            if end - start > LONGEST_WORD:
                continue
        elif kind == IDEOGRAPH:
            while text[np.uint64(end)] >> KIND_SHIFT == IDEOGRAPH and (whole_runs or end == at):
                key = extend(key, text[np.uint64(end)] & CODE_MASK)
                end += 1
            if whole_runs or text[np.uint64(end)] >> KIND_SHIFT != IDEOGRAPH:
                at = end
        keys[np.uint64(count)] = key_of(key if in_body else pair_of(field_hash, key), field_kind)
        count = _put(spans, count, field_start, field_end, start, end)
        if word_pairs and in_body and kind != IDEOGRAPH:
            if previous_end:
                keys[np.uint64(count)] = key_of(pair_of(previous_key, key), field_kind + PAIR)
                count = _put(spans, count, previous_start, previous_end, start, end)
            previous_key, previous_start, previous_end = key, start, end
        else:
            previous_end = 0
    return count


@step
def split_verbatim(lines: Span, text: Text, offset: int, keys: Keys, spans: Spans) -> int:
    """Copy ASCII lines of `field:value value` and a line end to `text` at `offset`, and list each value."""
    count = kind = 0
    field_start = field_end = start = offset
    field_hash = state = EMPTY_HASH
    for at in range(offset, offset + len(lines) + 1):
        code = lines[at - offset] if at < offset + len(lines) else chars.LF
        text[np.uint64(at)] = code
        if code > 0x20:
            state = extend(state, code)
            if code == chars.COLON and field_end <= field_start:
                field_hash, kind, state = state, kind_of_field(state), EMPTY_HASH
                field_end = start = at + 1
            continue
        if field_start < field_end <= start < at:
            keys[np.uint64(count)] = key_of(pair_of(field_hash, state), kind)
            count = _put(spans, count, field_start, field_end, start, at)
        if code == chars.LF:
            field_start = at + 1
        start, state = at + 1, EMPTY_HASH
    return count


@step
def merge_repeats(
    keys: Keys,
    spans: Spans,
    parts: tuple[tuple[int, int], ...],
    slots: NDArray[np.uint16],
    salt: int,
    shift: int,
) -> int:
    """Move the distinct tokens to the front, and return how many. A hidden word repeats a visible one.

    Each of `parts` is where a part of the list ends, and how many distinct tokens it may add. Spans are
    moved on by `shift`.
    """
    size = 64
    while size < 4 * parts[-1][0] and size < MOST_SLOTS:
        size *= 2
    for each in range(size):
        slots[each] = 0
    distinct = start = 0
    for end, most in parts:
        room = distinct + most
        for each in range(start, end):
            at = np.uint64(each)
            key = keys[at] | KIND_BITS
            slot = first_slot(key, salt, size)
            while slots[slot] and keys[np.uint64(slots[slot] - 1)] | KIND_BITS != key:
                slot = slot + np.uint64(1) & np.uint64(size - 1)
            if slots[slot]:
                spans[np.uint64(slots[slot] - 1), OCCURRENCES] += spans[at, OCCURRENCES]
            elif distinct < room:
                row = np.uint64(distinct)
                keys[row], spans[row, OCCURRENCES] = keys[at], spans[at, OCCURRENCES]
                for column in range(OCCURRENCES):
                    spans[row, column] = spans[at, column] + shift
                slots[slot] = distinct = distinct + 1
        start = end
    return distinct


def spelled(text: Text, keys: Keys, spans: Spans, places: Places) -> bytes:
    """The name at each place, on a line."""
    lines = np.empty(32 * len(places) + 512, np.uint8)
    while (size := _spell(text, keys, spans, places, lines)) >= len(lines):
        lines = np.empty(4 * len(lines), np.uint8)
    return lines[:size].tobytes()


@compiled
def _spell(text: Text, keys: Keys, spans: Spans, places: Places, lines: NDArray[np.uint8]) -> int:
    out, size = span_of(lines), 0
    for each in range(len(places)):
        row = np.uint64(places[each])
        for column in (0, 2):
            if spans[row, column] < spans[row, column + 1]:
                if is_hidden(keys[row]):
                    size += copy(out[size:], span_of(_PREFIX))
                for at in range(spans[row, column], spans[row, column + 1]):
                    size = write_character(out, size, text[np.uint64(at)] & CODE_MASK)
                out[size] = chars.LF if column else chars.SPACE
                size += out[size - 1] != chars.COLON
    return size
