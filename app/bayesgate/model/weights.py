"""What each token says in the default scheme, and how far a table of its age trusts each kind of token.

docs/classifier.md gives the formulas.
"""

import math
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.labels import HAM, SPAM
from bayesgate.mail.primitives import step
from bayesgate.model.prefetching import prefetch
from bayesgate.model.table import Floats, Rows, find
from bayesgate.tokens.keys import (
    DETAIL,
    HEADLINE,
    HIDDEN,
    ORIGIN,
    PAIR,
    is_hidden,
    kind_of,
    marks_reply,
    may_acquit,
    twin_of,
)
from bayesgate.tuning import ERRORS_POWER, PLAIN_POWER, SchemeTuning

ERRORS: Final = 2  # added to SPAM or HAM, the column of that class's errors

# Beyond any real ratio, and low enough that a few can be multiplied.
LARGEST_RATIO: Final = 1e70

# The figures are the tuning, the table's scale, and `Totals.counts`.
_SCALE: Final = len(SchemeTuning._fields)
FIRST_TOTAL: Final = _SCALE + 1
_TUNING: Final = np.dtype((np.record, [(name, np.float64) for name in SchemeTuning._fields]))

Counts = tuple[float, float, float, float]  # a number for each column of the table


class Trust(NamedTuple):
    alpha: float
    length_power: float
    subject_share: float
    headline_emphasis: float
    penalty: float
    word_gain: float
    origin_gain: float
    word_scales: Counts
    origin_scales: Counts


@step
def tuning_of(figures: Floats) -> SchemeTuning:
    tuning: SchemeTuning = figures[:_SCALE].view(_TUNING)[0]
    return tuning


@step
def trust_of(figures: Floats) -> Trust:
    tuning, scale, totals = tuning_of(figures), figures[_SCALE], figures[FIRST_TOTAL:]
    spam, ham = totals[0] * scale, totals[1] * scale
    spam_errors, ham_errors = totals[2] * scale, totals[3] * scale
    origin_spam, origin_ham = totals[4] * scale, totals[5] * scale
    origin_spam_errors, origin_ham_errors = totals[6], totals[7]
    smaller = min(spam, ham)
    with_origin = min(origin_spam, origin_ham) / (smaller + 1)
    of_words = 1 - tuning.young_words_discount * with_origin * _youth(smaller, tuning)
    evening = tuning.evening + tuning.young_evening * _youth((spam + ham) / 3, tuning)
    errors = (
        (spam_errors + tuning.imagined_errors) ** evening,
        (ham_errors + tuning.imagined_errors) ** evening,
    )
    return Trust(
        tuning.alpha,
        tuning.length_power,
        tuning.subject_share,
        tuning.headline_emphasis,
        of_words * tuning.penalty,
        of_words * tuning.word_gain,
        tuning.origin_gain,
        _evened(spam + 1, ham + 1, scale) + _evened(errors[0], errors[1], scale),
        # Evened fully, so what every message says of its origin weighs nothing, and nor does anything
        # until both classes have told of theirs.
        _evened(origin_spam, origin_ham, scale) + _evened(origin_spam_errors, origin_ham_errors, scale),
    )


@step
def _youth(messages: float, tuning: SchemeTuning) -> float:
    return tuning.youth / (tuning.youth + messages)


@step
def _evened(spam: float, ham: float, scale: float) -> tuple[float, float]:
    """The factors that shrink the larger class to the size of the smaller."""
    smaller = min(spam, ham)
    return (scale * smaller / spam, scale * smaller / ham) if smaller else (0.0, 0.0)


@step
def _ratio(counts: Counts, scales: Counts, alpha: float) -> float:
    plain = (counts[SPAM] * scales[SPAM] + alpha) / (counts[HAM] * scales[HAM] + alpha)
    spam, ham = ERRORS + SPAM, ERRORS + HAM
    errors = (counts[spam] * scales[spam] + alpha) / (counts[ham] * scales[ham] + alpha)
    return min(max(errors**ERRORS_POWER * plain**PLAIN_POWER, 1 / LARGEST_RATIO), LARGEST_RATIO)


@compiled
def ratios_of(
    keys: NDArray[np.uint64],
    rows: Rows,
    index: Rows,
    table_keys: NDArray[np.uint64],
    counts: Floats,
    salt: int,
    trust: Trust,
) -> Floats:
    """How many times likelier each token makes spam, before gains; 1 for one that is not known.

    A hidden word or a word of the subject also draws on its twin in the visible body.
    """
    alpha, for_words, for_origin = trust.alpha, trust.word_scales, trust.origin_scales
    ratios = np.empty(len(keys))
    # Listing tokens first spares the next loops a branch that no processor can foresee.
    known, twinned = np.empty(len(keys) + 1, np.uint32), np.empty(len(keys) + 1, np.uint32)
    count = with_twins = 0
    for at in range(len(keys)):
        ratios[at] = 1.0
        known[np.uint64(count)] = twinned[np.uint64(with_twins)] = at
        count += rows[at] >= 0
        prefetch(counts, rows[at])
        with_twins += is_hidden(keys[at]) | (kind_of(keys[at]) == HEADLINE)
    for each in range(count):
        place = known[each]
        row, kind = np.uint64(rows[place]), kind_of(keys[place])
        held = counts[row, 0], counts[row, 1], counts[row, 2], counts[row, 3]
        ratio = _ratio(held, for_origin if kind == ORIGIN else for_words, alpha)
        ratios[place] = ratio if may_acquit(keys[place]) else max(ratio, 1.0)
    twin_keys, twins = np.empty(with_twins, np.uint64), np.empty(with_twins, np.int32)
    for each in range(with_twins):
        twin_keys[each] = twin_of(keys[twinned[each]])
    find(twin_keys, index, table_keys, salt, twins)
    for each in range(with_twins):
        place, twin = twinned[each], twins[each]
        if twin >= 0:
            own, share = rows[place], 1.0 if is_hidden(keys[place]) else trust.subject_share
            held = (
                counts[own, 0] * (own >= 0) + counts[twin, 0] * share,
                counts[own, 1] * (own >= 0) + counts[twin, 1] * share,
                counts[own, 2] * (own >= 0) + counts[twin, 2] * share,
                counts[own, 3] * (own >= 0) + counts[twin, 3] * share,
            )
            ratios[place] = _ratio(held, for_words, alpha)
    return ratios


@step
def weight_of(kind: int, ratio: float, trust: Trust) -> float:
    """A token's log odds, before any damping by length."""
    # A pair repeats what its words say.
    emphasis = trust.headline_emphasis if kind == HEADLINE else 0.5 if kind & ~HIDDEN == PAIR else 1.0
    return (trust.origin_gain if kind == ORIGIN else trust.word_gain * emphasis) * math.log(ratio)


@step
def weights_of(
    keys: NDArray[np.uint64], ratios: Floats, trust: Trust, belief: float, weights: Floats
) -> None:
    """`belief` is the share that counts of what Re: says for a message."""
    for at in range(len(keys)):
        weights[at] = weight_of(kind_of(keys[at]), ratios[at], trust)
        if kind_of(keys[at]) == HEADLINE and weights[at] < 0 and marks_reply(keys[at]):
            weights[at] *= belief


@step
def share_visible(
    keys: NDArray[np.uint64], deciding: tuple[int, int], is_whole: bool, length: float, weights: Floats
) -> None:
    """Turn visible tokens' weights into shares of the evidence, given the places that decided."""
    damping = 1 / length
    for at in range(len(keys)):
        kind = kind_of(keys[at])
        if kind <= PAIR:
            weights[at] = weights[at] * damping if deciding[0] <= at < deciding[1] else 0.0
        elif kind >= HEADLINE and kind != ORIGIN:
            weights[at] = weights[at] * damping if is_whole or kind != DETAIL else 0.0


@step
def share_hidden(
    keys: NDArray[np.uint64], convicting: tuple[int, int], added: float, weights: Floats
) -> None:
    """Share what hidden text added among those of its tokens that convicted."""
    blamed, first = 0.0, len(keys)
    while first and is_hidden(keys[first - 1]):
        first -= 1
        weights[first] = max(weights[first], 0.0) if convicting[0] <= first < convicting[1] else 0.0
        blamed += weights[first]
    if blamed:
        for at in range(first, len(keys)):
            weights[at] *= added / blamed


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
    """See `Scheme.token_weights`."""
    trust, weights = trust_of(figures), np.empty(len(keys))
    weights_of(keys, ratios_of(keys, rows, index, table_keys, counts, salt, trust), trust, 1.0, weights)
    return weights
