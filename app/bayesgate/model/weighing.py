"""The default scheme's arithmetic: from the counts of a message's tokens to its log odds.

docs/classifier.md gives the formulas. The constants were chosen together, on old and recent mail, with
clean and with wrong labels, with and without padding.
"""

import math
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.model.table import Floats, Rows, find
from bayesgate.model.trust import trust_of
from bayesgate.model.weights import EMPHASIS, LARGEST_RATIO, ratios_of, weights_of
from bayesgate.tokens.keys import HEADLINE, HIDDEN, MARK, ORIGIN, PAIR, is_hidden, kind_of

USUAL_LENGTH: Final = 100
# Stretches are runs of 2, 4, 8, ... blocks of this much emphasis: a sentence, then a paragraph.
_BLOCK: Final = 12
# A stretch that falls short of convicting counts for far less, or it would lift all good mail a little.
_STEEPNESS: Final = 4.0
# What it costs to read hidden text as visible, where nearly all the text is visible anyway.
_HIDDEN_PENALTY: Final = 3.0
_WEIGHT, _SIZE, _END = range(3)  # running sums at the end of each block


@compiled
def _add_blocks(
    keys: NDArray[np.uint64], ratios: Floats, gain: float, at: int, blocks: Floats, count: int
) -> tuple[int, int]:
    """Add the blocks of the body, visible or hidden, that starts at `at`; return its end and the count."""
    body = kind_of(keys[at]) | PAIR
    while at < len(keys) and kind_of(keys[np.uint64(at)]) | PAIR == body:
        # Logarithms cost more than all the rest, so a block's ratios are multiplied first.
        weight, product, halves = 0.0, 1.0, 0
        while halves < 2 * _BLOCK and at < len(keys) and kind_of(keys[np.uint64(at)]) | PAIR == body:
            is_pair = kind_of(keys[np.uint64(at)]) & PAIR
            ratio = ratios[np.uint64(at)]
            product *= ratio * (1.0 if is_pair else ratio)
            halves += 2 - is_pair
            at += 1
            if (product > LARGEST_RATIO**2) | (product < LARGEST_RATIO**-2):
                weight, product = weight + math.log(product), 1.0
        count += 1
        blocks[count, _WEIGHT] = blocks[count - 1, _WEIGHT] + gain * (weight + math.log(product)) / 2
        blocks[count, _SIZE], blocks[count, _END] = blocks[count - 1, _SIZE] + halves / 2, at
    return at, count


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
def _places(blocks: Floats, run: tuple[int, int]) -> tuple[int, int]:
    """Where a run of blocks starts and ends among the tokens."""
    return int(blocks[run[0], _END]), int(blocks[run[1], _END])


@compiled
def _discounted(log_odds: float) -> float:
    return min(log_odds, log_odds * _STEEPNESS)


@compiled
def _share_out(
    keys: NDArray[np.uint64],
    shown: tuple[int, int],
    convicting: tuple[int, int],
    length: float,
    from_hidden: float,
    weights: Floats,
) -> None:
    """Turn the tokens' own weights into their shares of the evidence, given the stretches that decided."""
    blamed = 0.0
    for at in range(len(keys)):
        kind = kind_of(keys[at])
        if is_hidden(keys[at]):
            weights[at] = max(weights[at], 0.0) if convicting[0] <= at < convicting[1] else 0.0
            blamed += weights[at]
        elif kind != ORIGIN:
            weights[at] = weights[at] / length if kind >= HEADLINE or shown[0] <= at < shown[1] else 0.0
    for at in range(len(keys) if blamed else 0):
        if is_hidden(keys[at]):
            weights[at] *= from_hidden / blamed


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
    trust = trust_of(figures)
    ratios = ratios_of(keys, rows, index, table_keys, counts, salt, trust)
    blocks = np.empty((len(keys) + 1, 3))
    blocks[0] = 0.0
    origin = field_weight = field_size = 0.0
    zero = at = seen = count = np.int64(0)  # a plain 0 would have each kernel compiled twice
    while at < len(keys):
        kind = kind_of(keys[at])
        if kind < HEADLINE:
            at, count = _add_blocks(keys, ratios, trust.word_gain, at, blocks, count)
            seen = seen if kind & HIDDEN else count
            continue
        if kind == ORIGIN:
            origin += trust.origin_gain * math.log(ratios[at])
        else:
            field_weight += trust.word_gain * EMPHASIS[kind] * math.log(ratios[at])
            field_size += EMPHASIS[kind] * (kind != MARK)
        at += 1
    fields = field_weight, field_size, trust.length_power

    shown = zero, seen
    visible = origin + _read(blocks, zero, seen, fields)[0]
    stretch, first, last = _worst_stretch(blocks, zero, seen, fields)
    if _discounted(origin + stretch - trust.penalty) > visible:
        visible, shown = _discounted(origin + stretch - trust.penalty), (first, last)

    evidence, convicting = visible, (seen, seen)
    if count > seen:
        penalty = _HIDDEN_PENALTY * blocks[seen, _SIZE] / blocks[count, _SIZE]
        log_odds, start, end = _worst_stretch(blocks, seen, count, fields)
        log_odds -= trust.penalty
        if _read(blocks, zero, count, fields)[0] - penalty > log_odds:
            log_odds, start, end = _read(blocks, zero, count, fields)[0] - penalty, zero, count
        if _discounted(origin + log_odds) > visible:
            evidence, convicting = _discounted(origin + log_odds), (start, end)

    if len(weights):
        weights_of(keys, ratios, trust, weights)
        length = _read(blocks, shown[0], shown[1], fields)[1]
        _share_out(
            keys, _places(blocks, shown), _places(blocks, convicting), length, evidence - visible, weights
        )
    start, end = _places(blocks, (first, last))
    return evidence, origin + stretch, start, end
