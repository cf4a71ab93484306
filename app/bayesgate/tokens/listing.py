"""Tokens as kernels list them, without making a string of any: merge their repeats, and spell them.

A listing is folded text, keys, and a row of numbers for each key: the span of its field or of the first word
of its pair, which may be empty, the span of its own word, and how often it occurs.
"""

from functools import partial
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import write_character
from bayesgate.mail.primitives.span import copy, span_of
from bayesgate.tokens.folding import CODE_MASK, Text
from bayesgate.tokens.keys import HIDDEN_PREFIX, KIND_BITS, SALT, first_slot, is_hidden
from bayesgate.tokens.tokens import Keys, Places, Tokens

OCCURRENCES, COLUMNS = 4, 5  # it is the column after the spans
MOST_SLOTS: Final = 65_536  # more than the distinct tokens of any message

Listing = tuple[Text, Keys, NDArray[np.int32]]


@step
def put(listing: Listing, count: int, key: np.uint64, before: tuple[int, int], start: int, end: int) -> int:
    (_, keys, spans), row = listing, np.uint64(count)
    keys[row], spans[row, OCCURRENCES] = key, 1
    spans[row, 0], spans[row, 1], spans[row, 2], spans[row, 3] = before[0], before[1], start, end
    return count + 1


@compiled
def merge_repeats(
    listing: Listing, parts: tuple[tuple[int, int], ...], slots: NDArray[np.uint16], salt: int
) -> int:
    """Move the distinct tokens to the front, and return how many. A hidden word repeats a visible one.

    Each of `parts` is where a part of the list ends, and how many distinct tokens it may add.
    """
    (_, keys, spans), size = listing, 64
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
                keys[row] = keys[at]
                for column in range(COLUMNS):
                    spans[row, column] = spans[at, column]
                slots[slot] = distinct = distinct + 1
        start = end
    return distinct


def merged(listing: Listing) -> Tokens:
    text, keys, spans = listing
    count = merge_repeats(listing, ((len(keys), MOST_SLOTS // 2),), np.empty(MOST_SLOTS, np.uint16), SALT)
    return tokens_of((text, keys[:count], spans[:count]))


def tokens_of(listing: Listing) -> Tokens:
    return Tokens(listing[1], listing[2][:, OCCURRENCES], partial(spelled, listing))


def spelled(listing: Listing, places: Places) -> bytes:
    """The name at each place, on a line."""
    lines = np.empty(32 * len(places) + 512, np.uint8)
    while (size := _spell(listing, places, lines)) >= len(lines):
        lines = np.empty(4 * len(lines), np.uint8)
    return lines[:size].tobytes()


@compiled
def _spell(listing: Listing, places: Places, lines: NDArray[np.uint8]) -> int:
    (text, keys, spans), out, size = listing, span_of(lines), 0
    for each in range(len(places)):
        row = np.uint64(places[each])
        for column in (0, 2):
            if spans[row, column] < spans[row, column + 1]:
                if is_hidden(keys[row]):
                    size += copy(out[size:], span_of(HIDDEN_PREFIX))
                for at in range(spans[row, column], spans[row, column + 1]):
                    size = write_character(out, size, text[np.uint64(at)] & CODE_MASK)
                out[size] = chars.LF if column else chars.SPACE
                size += out[size - 1] != chars.COLON
    return size
