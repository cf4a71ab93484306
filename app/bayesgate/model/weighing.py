"""The default scheme's arithmetic: from the counts of a message's tokens to its log odds.

docs/classifier.md gives the formulas. The constants were chosen together, on old and recent mail, with
clean and with wrong labels, with and without padding.
"""

import math
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.labels import HAM, SPAM
from bayesgate.model.table import Floats, Rows, find
from bayesgate.tokens.keys import HEADLINE, HIDDEN, MARK, ORIGIN, PAIR, is_hidden, kind_of

ERRORS: Final = 2  # added to SPAM or HAM, the column of that class's errors

# The places in `figures`. WORD_SCALES and ORIGIN_SCALES each start a factor for every column.
ALPHA, LENGTH_POWER, PENALTY, WORD_GAIN, ORIGIN_GAIN, WORD_SCALES = range(6)
ORIGIN_SCALES: Final = WORD_SCALES + 4

# A token weighs this times the log of its ratio of plain counts and, four times over, that of its errors.
# Error counts rank best, but trust a wrong label most; plain counts hardly notice one.
_GAIN: Final = 0.05
# By kind of token. A pair repeats what its words say; a subject and a sender are short and telling.
EMPHASIS: Final = np.array([1.0, 0.5, 1.0, 0.5, 3.0, 1.0, 1.0, 1.0])
USUAL_LENGTH: Final = 100
# Stretches are runs of 2, 4, 8, ... blocks of this much emphasis: a sentence, then a paragraph.
_BLOCK: Final = 12.0
# A stretch that falls short of convicting counts for far less, or it would lift all good mail a little.
_STEEPNESS: Final = 4.0
# What it costs to read hidden text as visible, where nearly all the text is visible anyway.
_HIDDEN_PENALTY: Final = 3.0
_WEIGHT, _SIZE, _END = range(3)  # running sums at the end of each block


@compiled
def weigh_tokens(
    keys: NDArray[np.uint64],
    rows: Rows,
    index: Rows,
    table_keys: NDArray[np.uint64],
    counts: Floats,
    salt: int,
    figures: Floats,
) -> Floats:
    """The weight of each token by itself. A hidden word has its visible twin's counts beside its own."""
    # Loops without branches, the fetching one most of all: the processor can wait for many rows at once.
    known = np.empty(len(keys) + 1, np.uint64)
    count = hidden = 0
    for at in range(len(keys)):
        known[np.uint64(count)] = at
        count += (rows[at] >= 0) | is_hidden(keys[at])
        hidden += is_hidden(keys[at])
    held = np.empty((count, 4))
    for each in range(count):
        row = rows[known[each]]
        for column in range(4):
            held[each, column] = counts[np.uint64(max(row, 0)), column] * (row >= 0)
    if hidden:
        _add_twins(keys[known[:count]], index, table_keys, counts, salt, held)
    weights = np.zeros(len(keys))
    alpha = figures[ALPHA]
    for each in range(count):
        kind = kind_of(keys[known[each]])
        scales = np.uint64(ORIGIN_SCALES if kind == ORIGIN else WORD_SCALES)
        spam = held[each, SPAM] * figures[scales + np.uint64(SPAM)] + alpha
        ham = held[each, HAM] * figures[scales + np.uint64(HAM)] + alpha
        spam_errors = held[each, ERRORS + SPAM] * figures[scales + np.uint64(ERRORS + SPAM)] + alpha
        ham_errors = held[each, ERRORS + HAM] * figures[scales + np.uint64(ERRORS + HAM)] + alpha
        ratio = spam_errors**4 * spam / (ham_errors**4 * ham)
        gain = figures[ORIGIN_GAIN] if kind == ORIGIN else figures[WORD_GAIN] * EMPHASIS[kind]
        weights[known[each]] = _GAIN * gain * math.log(max(ratio, 1.0) if kind == MARK else ratio)
    return weights


@compiled
def _add_twins(
    keys: NDArray[np.uint64],
    index: Rows,
    table_keys: NDArray[np.uint64],
    counts: Floats,
    salt: int,
    held: Floats,
) -> None:
    twins = np.empty(len(keys), np.int32)
    find(keys & ~np.uint64(HIDDEN), index, table_keys, salt, twins)
    for at in range(len(keys)):
        if is_hidden(keys[at]) and twins[at] >= 0:
            for column in range(4):
                held[at, column] += counts[twins[at], column]


@compiled
def _add_blocks(keys: NDArray[np.uint64], own: Floats, word_kind: int, blocks: Floats, count: int) -> int:
    """Add the blocks of the visible or the hidden body after the first `count`; return how many there are."""
    weight, size = blocks[count, _WEIGHT], blocks[count, _SIZE]
    full_at = size
    for at in range(len(keys)):
        if kind_of(keys[at]) | PAIR == word_kind + PAIR:
            if size >= full_at:
                count += 1
                full_at = size + _BLOCK
            weight += own[at]
            size += EMPHASIS[kind_of(keys[at])]
            row = np.uint64(count)
            blocks[row, _WEIGHT], blocks[row, _SIZE], blocks[row, _END] = weight, size, at + 1
    return count


@compiled
def _read(blocks: Floats, first: int, last: int, fields: tuple[float, float, float]) -> tuple[float, float]:
    """The log odds of the fields with the blocks after `first` up to `last`, and their length."""
    weight, size, power = fields
    length = (max(size + blocks[last, _SIZE] - blocks[first, _SIZE], 1.0) / USUAL_LENGTH) ** power
    return (weight + blocks[last, _WEIGHT] - blocks[first, _WEIGHT]) / length, length


@compiled
def _worst_stretch(
    blocks: Floats, after: int, count: int, fields: tuple[float, float, float]
) -> tuple[float, int, int]:
    """The log odds and bounds of the most spam-like run of blocks that ends past block `after`."""
    worst = (-math.inf, 0, 0)
    width = 2
    while width < count:
        heaviest, end = -math.inf, count
        for last in range(max(width, after + 1), count + 1):
            weight = blocks[np.uint64(last), _WEIGHT] - blocks[np.uint64(last - width), _WEIGHT]
            if weight > heaviest:
                heaviest, end = weight, last
        log_odds = _read(blocks, end - width, end, fields)[0]
        if log_odds > worst[0]:
            worst = (log_odds, end - width, end)
        width *= 2
    return worst


@compiled
def _discounted(log_odds: float) -> float:
    return min(log_odds, log_odds * _STEEPNESS)


@compiled
def weigh(
    keys: NDArray[np.uint64],
    index: Rows,
    table_keys: NDArray[np.uint64],
    counts: Floats,
    salt: int,
    figures: Floats,
    rows: Rows,
    weights: Floats,
) -> tuple[float, float, int, int]:
    """See `Scheme.weigh`."""
    find(keys, index, table_keys, salt, rows)
    own = weigh_tokens(keys, rows, index, table_keys, counts, salt, figures)
    origin = field_weight = field_size = 0.0
    for at in range(len(keys)):
        kind = kind_of(keys[at])
        if kind == ORIGIN:
            origin += own[at]
        elif kind >= HEADLINE:
            field_weight += own[at]
            field_size += EMPHASIS[kind] * (kind != MARK)
    fields = field_weight, field_size, figures[LENGTH_POWER]
    blocks = np.empty((int(len(keys) / _BLOCK) + 3, 3))
    blocks[0] = 0.0
    zero = np.int64(0)  # a plain 0 would have each kernel compiled twice
    seen = _add_blocks(keys, own, zero, blocks, zero)
    has_hidden = len(keys) > 0 and is_hidden(keys[-1])
    count = _add_blocks(keys, own, zero + HIDDEN, blocks, seen) if has_hidden else seen

    shown = zero, seen
    visible = origin + _read(blocks, zero, seen, fields)[0]
    stretch, first, last = _worst_stretch(blocks, zero, seen, fields)
    if _discounted(origin + stretch - figures[PENALTY]) > visible:
        visible, shown = _discounted(origin + stretch - figures[PENALTY]), (first, last)

    evidence, convicting = visible, (seen, seen)
    if count > seen:
        penalty = _HIDDEN_PENALTY * blocks[seen, _SIZE] / blocks[count, _SIZE]
        log_odds, start, end = _worst_stretch(blocks, seen, count, fields)
        log_odds -= figures[PENALTY]
        if _read(blocks, zero, count, fields)[0] - penalty > log_odds:
            log_odds, start, end = _read(blocks, zero, count, fields)[0] - penalty, zero, count
        if _discounted(origin + log_odds) > visible:
            evidence, convicting = _discounted(origin + log_odds), (start, end)

    if len(weights):
        length = _read(blocks, shown[0], shown[1], fields)[1]
        blamed = 0.0
        for at in range(len(keys)):
            kind = kind_of(keys[at])
            start, end = convicting if is_hidden(keys[at]) else shown
            if kind < HEADLINE and not blocks[start, _END] <= at < blocks[end, _END]:
                weights[at] = 0.0
            elif is_hidden(keys[at]):
                weights[at] = max(own[at], 0.0)
                blamed += weights[at]
            else:
                weights[at] = own[at] if kind == ORIGIN else own[at] / length
        for at in range(len(keys)):
            if is_hidden(keys[at]) and blamed:
                weights[at] *= (evidence - visible) / blamed
    return evidence, origin + stretch, int(blocks[first, _END]), int(blocks[last, _END])
