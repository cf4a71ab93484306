"""The default scheme's arithmetic: from the counts of a message's tokens to its log odds.

docs/classifier.md gives the formulas.
"""

import math
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail.primitives import step
from bayesgate.model.table import Floats, Rows, find
from bayesgate.model.weights import (
    LARGEST_RATIO,
    Trust,
    ratios_of,
    share_hidden,
    share_visible,
    trust_of,
    tuning_of,
    weight_of,
    weights_of,
)
from bayesgate.tokens.keys import DETAIL, HEADLINE, HIDDEN, ORIGIN, PAIR, kind_of, marks_reply

USUAL_LENGTH: Final = 100
_WEIGHT, _SIZE, _END = range(3)  # running sums at the end of each block

Fields = tuple[float, float, float]  # their weight, their emphasis, and the power of length


class Sums(NamedTuple):
    origin: float
    fields: Fields
    headlines: Fields  # what goes with a stretch: no details, since padding brings its links along
    seen: int  # blocks of the visible body
    blocks: int  # and with those of the hidden
    as_reply: float  # what Re: and its like say for the message, which is left out of the fields


@step
def _add_blocks(
    keys: NDArray[np.uint64], ratios: Floats, gain: float, size: float, at: int, blocks: Floats, count: int
) -> tuple[int, int]:
    """Add the blocks of the body, visible or hidden, that starts at `at`; return its end and the count."""
    body = kind_of(keys[at]) | PAIR
    while at < len(keys) and kind_of(keys[np.uint64(at)]) | PAIR == body:
        # Logarithms cost more than all the rest, so a block's ratios are multiplied first.
        weight, product, halves = 0.0, 1.0, 0
        while halves < 2 * size and at < len(keys) and kind_of(keys[np.uint64(at)]) | PAIR == body:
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


@step
def _read(blocks: Floats, first: int, last: int, fields: Fields) -> tuple[float, float]:
    """The log odds of the fields with the blocks after `first` up to `last`, and their length."""
    weight, size, power = fields
    length = (max(size + blocks[last, _SIZE] - blocks[first, _SIZE], 1.0) / USUAL_LENGTH) ** power
    return (weight + blocks[last, _WEIGHT] - blocks[first, _WEIGHT]) / length, length


@step
def _worst_stretch(blocks: Floats, after: int, count: int, fields: Fields) -> tuple[float, int, int]:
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


@step
def _places(blocks: Floats, first: int, last: int) -> tuple[int, int]:
    """Where the blocks after `first` up to `last` start and end among the tokens."""
    return int(blocks[first, _END]), int(blocks[last, _END])


@step
def _discounted(log_odds: float, steepness: float) -> float:
    return min(log_odds, log_odds * steepness)


@step
def _sum_up(keys: NDArray[np.uint64], ratios: Floats, trust: Trust, block: float, blocks: Floats) -> Sums:
    """Fill `blocks`, and add up the other tokens."""
    blocks[0, _WEIGHT] = blocks[0, _SIZE] = blocks[0, _END] = 0.0
    origin = weight = size = detail_weight = as_reply = 0.0
    at = seen = count = 0
    while at < len(keys):
        kind = kind_of(keys[at])
        if kind < HEADLINE:
            at, count = _add_blocks(keys, ratios, trust.word_gain, block, at, blocks, count)
            seen = seen if kind & HIDDEN else count
            continue
        own = weight_of(kind, ratios[at], trust)
        if kind == HEADLINE and own < 0 and marks_reply(keys[at]):
            as_reply, own = as_reply + own, 0.0
        if kind == ORIGIN:
            origin += own
        elif kind == DETAIL:
            detail_weight += own  # and no length, which would let added headers and links thin out a pitch
        else:
            weight, size = weight + own, size + trust.headline_emphasis * (kind == HEADLINE)
        at += 1
    power = trust.length_power
    return Sums(origin, (weight + detail_weight, size, power), (weight, size, power), seen, count, as_reply)


@step
def _with_hidden(blocks: Floats, sums: Sums, penalty: float) -> tuple[float, int, int]:
    """The highest log odds, and their blocks, should the hidden text be visible after all."""
    whole = _read(blocks, 0, sums.blocks, sums.fields)[0]
    stretch, first, last = _worst_stretch(blocks, sums.seen, sums.blocks, sums.headlines)
    return (whole, 0, sums.blocks) if whole > stretch - penalty else (stretch - penalty, first, last)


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
    above: float,
) -> tuple[float, float, int, int]:
    """See `Scheme.weigh`."""
    find(keys, index, table_keys, salt, rows)
    tuning, trust = tuning_of(figures), trust_of(figures)
    ratios = ratios_of(keys, rows, index, table_keys, counts, salt, trust)
    blocks = np.empty((len(keys) + 1, 3))
    sums = _sum_up(keys, ratios, trust, tuning.block, blocks)

    whole, length = _read(blocks, 0, sums.seen, sums.fields)
    visible, deciding = sums.origin + whole, _places(blocks, 0, sums.seen)
    stretch, first, last = _worst_stretch(blocks, 0, sums.seen, sums.headlines)
    start, end = _places(blocks, first, last)
    by_stretch = _discounted(sums.origin + stretch - trust.penalty, tuning.steepness)
    is_whole = visible >= by_stretch
    if not is_whole:
        visible, deciding, length = by_stretch, (start, end), _read(blocks, first, last, sums.headlines)[1]

    from_hidden, convicting = 0.0, (0, 0)
    seen_size = blocks[sums.seen, _SIZE]
    if blocks[sums.blocks, _SIZE] - seen_size > min(seen_size, tuning.preview_size):
        log_odds, first, last = _with_hidden(blocks, sums, trust.penalty)
        from_hidden = max(_discounted(sums.origin + log_odds, tuning.steepness) - visible, 0.0)
        convicting = _places(blocks, first, last)
        if from_hidden:
            stretch, (start, end) = log_odds + trust.penalty, convicting

    belief = min(max(-(visible + from_hidden) / tuning.clearly_good, 0.0), 1.0)
    visible += belief * sums.as_reply / length

    if visible + from_hidden > above:
        weights_of(keys, ratios, trust, belief, weights)
        share_visible(keys, deciding, is_whole, length, weights)
        share_hidden(keys, convicting, from_hidden, weights)
    return visible + from_hidden, sums.origin + stretch, start, end
