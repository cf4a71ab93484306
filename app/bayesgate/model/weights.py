"""What each token says in the default scheme, from its four counts. docs/classifier.md gives the formula."""

import math
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.labels import HAM, SPAM
from bayesgate.model.prefetching import prefetch
from bayesgate.model.table import Floats, Rows, find
from bayesgate.model.trust import Counts, Trust, trust_of
from bayesgate.tokens.keys import DETAIL, HEADLINE, MARK, ORIGIN, PAIR, is_hidden, kind_of, twin_of

ERRORS: Final = 2  # added to SPAM or HAM, the column of that class's errors

# By kind of token. A pair repeats what its words say; a subject and a sender are short and telling.
EMPHASIS: Final = np.array([1.0, 0.5, 1.0, 0.5, 3.0, 1.0, 1.0, 1.0])
# Beyond any real ratio, and low enough that a few can be multiplied.
LARGEST_RATIO: Final = 1e70


@compiled
def _ratio(counts: Counts, scales: Counts, alpha: float) -> float:
    plain = (counts[SPAM] * scales[SPAM] + alpha) / (counts[HAM] * scales[HAM] + alpha)
    spam, ham = ERRORS + SPAM, ERRORS + HAM
    errors = (counts[spam] * scales[spam] + alpha) / (counts[ham] * scales[ham] + alpha)
    # Error counts rank best, but trust a wrong label most; plain counts hardly notice one.
    return min(max(errors**9 * plain**2, 1 / LARGEST_RATIO), LARGEST_RATIO)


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
    ratios = np.ones(len(keys))
    # Listing tokens first spares the next loops a branch that no processor can foresee.
    known, twinned = np.empty((2, len(keys) + 1), np.uint32)
    count = with_twins = 0
    for at in range(len(keys)):
        known[np.uint64(count)] = twinned[np.uint64(with_twins)] = at
        count += rows[at] >= 0
        prefetch(counts, rows[at])
        with_twins += is_hidden(keys[at]) | (kind_of(keys[at]) == HEADLINE)
    for each in range(count):
        place = known[each]
        row, kind = np.uint64(rows[place]), kind_of(keys[place])
        held = counts[row, 0], counts[row, 1], counts[row, 2], counts[row, 3]
        ratio = _ratio(held, for_origin if kind == ORIGIN else for_words, alpha)
        ratios[place] = max(ratio, 1.0) if kind == MARK else ratio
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


@compiled
def weight_of(kind: int, ratio: float, trust: Trust) -> float:
    """A token's log odds, before any damping by length."""
    return float(trust.origin_gain if kind == ORIGIN else trust.word_gain * EMPHASIS[kind]) * math.log(ratio)


@compiled
def weights_of(keys: NDArray[np.uint64], ratios: Floats, trust: Trust, weights: Floats) -> None:
    for at in range(len(keys)):
        weights[at] = weight_of(kind_of(keys[at]), ratios[at], trust)


@compiled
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


@compiled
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
        weights[first:] *= added / blamed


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
    weights_of(keys, ratios_of(keys, rows, index, table_keys, counts, salt, trust), trust, weights)
    return weights
