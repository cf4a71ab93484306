"""What each token says in the default scheme, from its four counts. docs/classifier.md gives the formula."""

import math
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.labels import HAM, SPAM
from bayesgate.model.table import Floats, Rows, find
from bayesgate.model.trust import Counts, Trust, trust_of
from bayesgate.tokens.keys import HIDDEN, MARK, ORIGIN, is_hidden, kind_of

ERRORS: Final = 2  # added to SPAM or HAM, the column of that class's errors

# By kind of token. A pair repeats what its words say; a subject and a sender are short and telling.
EMPHASIS: Final = np.array([1.0, 0.5, 1.0, 0.5, 3.0, 1.0, 1.0, 1.0])
# Beyond any real ratio, and low enough that a few can be multiplied.
LARGEST_RATIO: Final = 1e70


@compiled
def _ratio(counts: Counts, scales: Counts, alpha: float) -> float:
    # Error counts rank best, but trust a wrong label most; plain counts hardly notice one.
    spam = (counts[SPAM] * scales[SPAM] + alpha) * (
        counts[ERRORS + SPAM] * scales[ERRORS + SPAM] + alpha
    ) ** 4
    ham = (counts[HAM] * scales[HAM] + alpha) * (counts[ERRORS + HAM] * scales[ERRORS + HAM] + alpha) ** 4
    return min(max(spam / ham, 1 / LARGEST_RATIO), LARGEST_RATIO)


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
    """How many times likelier each token makes spam, before gains; 1 for one that is not known."""
    alpha, for_words, for_origin = trust.alpha, trust.word_scales, trust.origin_scales
    ratios = np.ones(len(keys))
    # Listing the known tokens first spares the next loop a branch that no processor can foresee.
    known = np.empty(len(keys) + 1, np.uint32)
    count = hidden = 0
    for at in range(len(keys)):
        known[np.uint64(count)] = at
        count += rows[at] >= 0
        hidden += is_hidden(keys[at])
    for each in range(count):
        place = known[each]
        row, kind = np.uint64(rows[place]), kind_of(keys[place])
        held = counts[row, 0], counts[row, 1], counts[row, 2], counts[row, 3]
        ratio = _ratio(held, for_origin if kind == ORIGIN else for_words, alpha)
        ratios[place] = max(ratio, 1.0) if kind == MARK else ratio
    if hidden:
        # A hidden word has its visible twin's counts beside its own, and teaches the twin nothing.
        places = np.array([at for at in range(len(keys)) if is_hidden(keys[at])])
        twins = np.empty(hidden, np.int32)
        find(keys[places] - np.uint64(HIDDEN), index, table_keys, salt, twins)
        for each in range(hidden):
            if twins[each] >= 0:
                own, twin, has_own = rows[places[each]], twins[each], rows[places[each]] >= 0
                held = (
                    counts[twin, 0] + counts[own, 0] * has_own,
                    counts[twin, 1] + counts[own, 1] * has_own,
                    counts[twin, 2] + counts[own, 2] * has_own,
                    counts[twin, 3] + counts[own, 3] * has_own,
                )
                ratios[places[each]] = _ratio(held, for_words, alpha)
    return ratios


@compiled
def weights_of(keys: NDArray[np.uint64], ratios: Floats, trust: Trust, weights: Floats) -> None:
    """Set `weights` to each token's log odds, before any damping by length."""
    for at in range(len(keys)):
        kind = kind_of(keys[at])
        gain = trust.origin_gain if kind == ORIGIN else trust.word_gain * EMPHASIS[kind]
        weights[at] = gain * math.log(ratios[at])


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
