"""Cut folded text into tokens, without making a string of any.

The text is lines of `field:value`, then a NUL, then the body. A token is a key and a row of numbers:
the span of its field or of the first word of its pair, which may be empty, the span of its own word,
and how often it occurs.
"""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail.primitives import step
from bayesgate.tokens.folding import CODE_MASK, IDEOGRAPH, JOINER, KIND_SHIFT, LETTER, SYMBOL
from bayesgate.tokens.keys import (
    EMPTY_HASH,
    HIDDEN,
    KIND_BITS,
    PAIR,
    WORD,
    extend,
    first_slot,
    key_of,
    kind_of_field,
    pair_of,
)

# Longer runs of letters are encoded data or tracking codes, which never come again.
LONGEST_WORD: Final = 40
OCCURRENCES: Final = 4  # the column after the spans
_MOST_SLOTS: Final = 65_536  # more than the distinct tokens of any message
_COLON: Final = 0x3A
_LINE_FEED: Final = 0x0A


@step
def split(
    text: NDArray[np.int32],
    at: int,
    length: int,
    word_pairs: bool,
    whole_runs: bool,
    keys: NDArray[np.uint64],
    spans: NDArray[np.int32],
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
                line_starts = text[at] != _COLON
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
                line_starts = character == _LINE_FEED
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
        row = np.uint64(count)
        keys[row] = key_of(key if in_body else pair_of(field_hash, key), field_kind)
        spans[row, 0], spans[row, 1], spans[row, 2], spans[row, 3] = field_start, field_end, start, end
        count += 1
        if word_pairs and in_body and kind != IDEOGRAPH:
            if previous_end:
                row = np.uint64(count)
                keys[row] = key_of(pair_of(previous_key, key), field_kind + PAIR)
                spans[row, 0], spans[row, 1] = previous_start, previous_end
                spans[row, 2], spans[row, 3] = start, end
                count += 1
            previous_key, previous_start, previous_end = key, start, end
        else:
            previous_end = 0
    return count


@step
def split_verbatim(
    lines: NDArray[np.uint8],
    text: NDArray[np.int32],
    offset: int,
    keys: NDArray[np.uint64],
    spans: NDArray[np.int32],
) -> int:
    """Copy ASCII lines of `field:value value` and a line end to `text` at `offset`, and list each value."""
    count = kind = 0
    field_start = field_end = start = offset
    field_hash = state = EMPTY_HASH
    for at in range(offset, offset + len(lines) + 1):
        code = np.int64(lines[np.uint64(at - offset)]) if at < offset + len(lines) else _LINE_FEED
        text[np.uint64(at)] = code
        if code > 0x20:
            state = extend(state, code)
            if code == _COLON and field_end <= field_start:
                field_hash, kind, state = state, kind_of_field(state), EMPTY_HASH
                field_end = start = at + 1
            continue
        if field_start < field_end <= start < at:
            row = np.uint64(count)
            keys[row] = key_of(pair_of(field_hash, state), kind)
            spans[row, 0], spans[row, 1], spans[row, 2], spans[row, 3] = field_start, field_end, start, at
            count += 1
        if code == _LINE_FEED:
            field_start = at + 1
        start, state = at + 1, EMPTY_HASH
    return count


@compiled
def merge_repeats(
    keys: NDArray[np.uint64],
    spans: NDArray[np.int32],
    parts: tuple[tuple[int, int], ...],
    salt: int,
    are_counted: bool,
) -> int:
    """Move the distinct tokens to the front, and return how many. A hidden word repeats a visible one.

    Each of `parts` is where a part of the list ends, and how many distinct tokens it may add. Each
    token has occurred once, unless they `are_counted` already.
    """
    size = 64
    while size < 4 * parts[-1][0] and size < _MOST_SLOTS:
        size *= 2
    slots = np.zeros(size, np.uint16)
    distinct = start = 0
    for end, most in parts:
        room = distinct + most
        for each in range(start, end):
            at = np.uint64(each)
            key = keys[at] | KIND_BITS
            slot = first_slot(key, salt, size)
            while slots[slot] and keys[np.uint64(slots[slot] - 1)] | KIND_BITS != key:
                slot = slot + np.uint64(1) & np.uint64(size - 1)
            occurrences = spans[at, OCCURRENCES] if are_counted else 1
            if slots[slot]:
                spans[np.uint64(slots[slot] - 1), OCCURRENCES] += occurrences
            elif distinct < room:
                row = np.uint64(distinct)
                keys[row] = keys[at]
                for column in range(OCCURRENCES):
                    spans[row, column] = spans[at, column]
                spans[row, OCCURRENCES] = occurrences
                distinct += 1
                slots[slot] = distinct
        start = end
    return distinct
