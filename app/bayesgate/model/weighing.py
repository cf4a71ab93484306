"""The default scheme's arithmetic: from the counts of a message's tokens to its log odds.

docs/classifier.md gives the formulas.
"""

import math
from typing import Final, NamedTuple

import numpy as np

from bayesgate.jit import compiled
from bayesgate.mail.primitives import step
from bayesgate.model.index import Rows
from bayesgate.model.table import Floats
from bayesgate.model.weights import LARGEST_RATIO, Trust, Tunings, View, find_ratios, trust_of, weight_of
from bayesgate.tokens.keys import (
    DETAIL,
    HEADLINE,
    HIDDEN,
    ORIGIN,
    PAIR,
    block_end,
    is_hidden,
    kind_of,
    marks_reply,
)
from bayesgate.tokens.tokens import Keys, Places
from bayesgate.tuning import SchemeTuning

USUAL_LENGTH: Final = 100
_WEIGHT, _SIZE, _END = range(3)  # running sums at the end of each block

Fields = tuple[float, float, float]  # their weight, their emphasis, and the power of length
Part = tuple[int, int]  # where it starts and ends among the tokens
Weighed = tuple[float, float, int, int]  # the evidence; and the log odds, start and end of the worst stretch
# Those four for each message, each token's row or -1, its share of the evidence, and room for the blocks.
Space = tuple[Floats, Rows, Floats, Floats]


class Sums(NamedTuple):
    origin: float
    fields: Fields
    headlines: Fields  # what goes with a stretch: no details, since padding brings its links along
    seen: int  # blocks of the visible body
    blocks: int  # and with those of the hidden
    as_reply: float  # what Re: and its like say for the message, which is left out of the fields


@step
def _block_of(keys: Keys, ratios: Floats, start: int, end: int) -> tuple[float, float]:
    """The sum of the tokens' log ratios, and their number, with a pair as half in both."""
    # Logarithms cost more than all the rest, so the ratios are multiplied first.
    weight, product, pairs = 0.0, 1.0, 0
    for at in range(start, end):
        is_pair, ratio = kind_of(keys[np.uint64(at)]) & PAIR, ratios[np.uint64(at)]
        product *= ratio * (1.0 if is_pair else ratio)
        pairs += is_pair
        if (product > LARGEST_RATIO**2) | (product < LARGEST_RATIO**-2):
            weight, product = weight + math.log(product), 1.0
    return (weight + math.log(product)) / 2, end - start - pairs / 2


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
def _places(blocks: Floats, first: int, last: int) -> Part:
    return int(blocks[first, _END]), int(blocks[last, _END])


@step
def _discounted(log_odds: float, steepness: float) -> float:
    return min(log_odds, log_odds * steepness)


@step
def _sum_up(keys: Keys, ratios: Floats, tuning: SchemeTuning, trust: Trust, blocks: Floats) -> Sums:
    """Fill `blocks`, and add up the other tokens."""
    blocks[0, _WEIGHT] = blocks[0, _SIZE] = blocks[0, _END] = 0.0
    origin = weight = size = detail_weight = as_reply = 0.0
    at = seen = count = 0
    while at < len(keys):
        kind = kind_of(keys[at])
        if kind < HEADLINE:
            end, count = block_end(keys, at, tuning.block), count + 1
            own, own_size = _block_of(keys, ratios, at, end)
            blocks[count, _WEIGHT] = blocks[count - 1, _WEIGHT] + trust.word_gain * own
            blocks[count, _SIZE], blocks[count, _END] = blocks[count - 1, _SIZE] + own_size, end
            at, seen = end, seen if kind & HIDDEN else count
            continue
        own = weight_of(kind, ratios[at], tuning, trust)
        if marks_reply(keys[at]) and own < 0 and not trust.free_tokens_acquit:
            as_reply, own = as_reply + own, 0.0
        if kind == ORIGIN:
            origin += own
        elif kind == DETAIL:
            detail_weight += own  # and no length, which would let added headers and links thin out a pitch
        else:
            weight, size = weight + own, size + tuning.headline_emphasis * (kind == HEADLINE)
        at += 1
    power = tuning.length_power
    return Sums(origin, (weight + detail_weight, size, power), (weight, size, power), seen, count, as_reply)


@step
def _weigh(
    keys: Keys, weights: Floats, blocks: Floats, tuning: SchemeTuning, trust: Trust, bar: float
) -> Weighed:
    """`weights` come with the ratios. For evidence above `bar`, they become the tokens' shares of it."""
    sums, penalty = _sum_up(keys, weights, tuning, trust, blocks), trust.penalty
    whole, length = _read(blocks, 0, sums.seen, sums.fields)
    visible, deciding = sums.origin + whole, _places(blocks, 0, sums.seen)
    stretch, first, last = _worst_stretch(blocks, 0, sums.seen, sums.headlines)
    worst = _places(blocks, first, last)
    by_stretch = _discounted(sums.origin + stretch - penalty, tuning.steepness)
    is_whole = visible >= by_stretch
    if not is_whole:
        visible, deciding, length = by_stretch, worst, _read(blocks, first, last, sums.headlines)[1]

    from_hidden, convicting = 0.0, (0, 0)
    seen_size = blocks[sums.seen, _SIZE]
    if blocks[sums.blocks, _SIZE] - seen_size > min(seen_size, tuning.preview_size):
        # The highest log odds, should the hidden text be visible after all.
        log_odds, first, last = _worst_stretch(blocks, sums.seen, sums.blocks, sums.headlines)
        whole, log_odds = _read(blocks, 0, sums.blocks, sums.fields)[0], log_odds - penalty
        if whole > log_odds:
            log_odds, first, last = whole, 0, sums.blocks
        from_hidden = max(_discounted(sums.origin + log_odds, tuning.steepness) - visible, 0.0)
        convicting = _places(blocks, first, last)
        if from_hidden:
            stretch, worst = log_odds + penalty, convicting

    belief = min(max(-(visible + from_hidden) / tuning.clearly_good, 0.0), 1.0)
    belief = 1.0 if trust.free_tokens_acquit else belief
    evidence = visible + belief * sums.as_reply / length + from_hidden
    if evidence > bar:
        for at in range(len(keys)):
            weights[at] = weight_of(kind_of(keys[at]), weights[at], tuning, trust)
            weights[at] *= belief if marks_reply(keys[at]) and weights[at] < 0 else 1.0
        _share_out(keys, weights, deciding, is_whole, 1 / length, convicting, from_hidden)
    return evidence, sums.origin + stretch, worst[0], worst[1]


@step
def _share_out(
    keys: Keys,
    weights: Floats,
    deciding: Part,
    is_whole: bool,
    damping: float,
    convicting: Part,
    added: float,
) -> None:
    """Only the visible part that decided counts, and the hidden one that convicted shares what it added."""
    blamed = 0.0
    for at in range(len(keys)):
        kind = kind_of(keys[at])
        if kind <= PAIR:
            weights[at] = weights[at] * damping if deciding[0] <= at < deciding[1] else 0.0
        elif kind < HEADLINE:
            weights[at] = max(weights[at], 0.0) if convicting[0] <= at < convicting[1] else 0.0
            blamed += weights[at]
        elif kind != ORIGIN:
            weights[at] = weights[at] * damping if is_whole or kind != DETAIL else 0.0
    for at in range(len(keys) if blamed else 0):
        weights[at] *= added / blamed if is_hidden(keys[at]) else 1.0


def space_for(tokens: int, messages: int) -> Space:
    return np.empty((messages, 4)), np.empty(tokens, np.int32), np.empty(tokens), np.empty((tokens + 1, 3))


@compiled
def weigh_all(keys: Keys, ends: Places, view: View, tunings: Tunings, bars: Floats, space: Space) -> None:
    """Fill `space` for messages whose keys lie end to end. Weights need evidence above the message's bar."""
    (weighed, rows, weights, blocks), tuning, start = space, tunings[0], 0
    trust = trust_of(view, tunings)
    for at in range(len(ends)):
        own, ratios = keys[start : ends[at]], weights[start:]
        find_ratios(own, view, tuning, trust, rows[start:], ratios)
        results = _weigh(own, ratios, blocks, tuning, trust, bars[at] if at < len(bars) else math.inf)
        weighed[at, 0], weighed[at, 1], weighed[at, 2], weighed[at, 3] = results
        start = ends[at]
