"""Cut folded text into tokens, without making a string of any.

The text is lines of `field:value`, then a NUL, then the body. A token is a key and two spans of
the text: its field or the first word of its pair, which may be empty, and its own word.
"""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.tokens.folding import CODE_MASK, IDEOGRAPH, JOINER, KIND_SHIFT, LETTER, SYMBOL
from bayesgate.tokens.keys import EMPTY_HASH, PAIR, WORD, extend, first_slot, key_of, kind_of_field, lead

# Longer runs of letters are encoded data or tracking codes, which never come again.
LONGEST_WORD: Final = 40
_COLON: Final = 0x3A
_LINE_FEED: Final = 0x0A


@compiled
def split(
    text: NDArray[np.int32],
    length: int,
    word_pairs: bool,
    whole_runs: bool,
    keys: NDArray[np.uint64],
    spans: NDArray[np.int32],
) -> int:
    """List the tokens in order, repeats included, as far as there is room; return how many.

    Ideographs come in overlapping pairs, or with `whole_runs` uncut.
    """
    room = len(keys) - 2
    count = 0
    at = 0
    in_body = False
    line_starts = True
    field_kind = WORD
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
                    field_hash = EMPTY_HASH
                    field_start = field_end = 0
                    field_kind = WORD
            continue
        key = extend(field_hash, character & CODE_MASK)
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
        keys[row] = key_of(key, field_kind)
        spans[row, 0], spans[row, 1], spans[row, 2], spans[row, 3] = field_start, field_end, start, end
        count += 1
        if word_pairs and in_body and kind != IDEOGRAPH:
            if previous_end:
                row = np.uint64(count)
                keys[row] = key_of(lead(previous_key) + key, PAIR)
                spans[row, 0], spans[row, 1] = previous_start, previous_end
                spans[row, 2], spans[row, 3] = start, end
                count += 1
            previous_key, previous_start, previous_end = key, start, end
        else:
            previous_end = 0
    return count


@compiled
def merge_repeats(
    keys: NDArray[np.uint64],
    spans: NDArray[np.int32],
    count: int,
    salt: int,
    slots: NDArray[np.uint16],
    occurrences: NDArray[np.int32],
) -> int:
    """Move the distinct tokens to the front, as many as `occurrences` holds; return how many.

    The number of `slots` is a power of two, and more than that of `occurrences`.
    """
    size = 64
    while size < 4 * count and size < len(slots):
        size *= 2
    for each in range(size):
        slots[each] = 0
    distinct = 0
    for at in range(count):
        key = keys[at]
        slot = first_slot(key, salt, size)
        while slots[slot] and keys[np.uint64(slots[slot] - 1)] != key:
            slot = slot + np.uint64(1) & np.uint64(size - 1)
        if slots[slot]:
            occurrences[np.uint64(slots[slot] - 1)] += 1
        elif distinct < len(occurrences):
            row = np.uint64(distinct)
            keys[row] = key
            occurrences[row] = 1
            for column in range(4):
                spans[row, column] = spans[at, column]
            distinct += 1
            slots[slot] = distinct
    return distinct


@compiled
def spell(
    text: NDArray[np.int32], spans: NDArray[np.int32], rows: NDArray[np.intp], lines: NDArray[np.uint8]
) -> int:
    """Write the name of each row in UTF-8 on a line; return how many bytes, or -1 for too little room."""
    size = 0
    for row in rows:
        most = 4 * (spans[row, 1] - spans[row, 0] + spans[row, 3] - spans[row, 2]) + 2
        if size + most > len(lines):
            return -1
        for column in (0, 2):
            code = 0
            for at in range(spans[row, column], spans[row, column + 1]):
                code = text[np.uint64(at)] & CODE_MASK
                if code < 0x80:
                    lines[np.uint64(size)] = code
                    size += 1
                    continue
                following = 1 if code < 0x800 else 2 if code < 0x10000 else 3
                lines[size] = 0xFF80 >> following & 0xFF | code >> 6 * following
                for place in range(following):
                    lines[size + following - place] = 0x80 | code >> 6 * place & 0x3F
                size += following + 1
            if code and code != _COLON:
                lines[np.uint64(size)] = _LINE_FEED if column else 0x20
                size += 1
    return size
