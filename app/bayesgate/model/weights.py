"""What each token says in the default scheme, and how far a table of its age trusts each kind of token.

docs/classifier.md gives the formulas.
"""

import math
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.labels import HAM, SPAM
from bayesgate.mail.primitives import step
from bayesgate.model.index import Index, Rows, find, slot_of
from bayesgate.model.settings import ModelSettings
from bayesgate.model.table import ERRORS, MESSAGES, ORIGIN_ERRORS, ORIGIN_MESSAGES, Floats
from bayesgate.tokens.keys import (
    HEADLINE,
    HIDDEN,
    MARK,
    ORIGIN,
    PAIR,
    is_hidden,
    kind_of,
    may_acquit,
    twin_of,
)
from bayesgate.tokens.tokens import Keys
from bayesgate.tuning import ERRORS_POWER, PLAIN_POWER, SCHEME, SchemeTuning

OF_ERRORS: Final = 2  # added to SPAM or HAM, the column of that class's errors
# Beyond any real ratio, and low enough that a few can be multiplied.
LARGEST_RATIO: Final = 1e70
_FIELDS: Final = (*SchemeTuning._fields, "free_tokens_acquit")
_TUNING: Final = np.dtype((np.record, [(name, np.float64) for name in _FIELDS]))

# A table as kernels see it: its index, counts, sums and scale. A named tuple would be slower to pass.
View = tuple[Index, Floats, Floats, float]
Tunings = NDArray[Any]  # one record, which serves as a `SchemeTuning`
Counts = tuple[float, float, float, float]  # a number for each column of the table


def tunings_for(own: ModelSettings, tuning: SchemeTuning = SCHEME) -> Tunings:
    power = own.length_power * own.normalize_length
    tuning = tuning._replace(alpha=own.alpha, length_power=power, subject_share=own.subject_share)
    return np.array([(*tuning, own.free_tokens_acquit)], _TUNING)


class Trust(NamedTuple):
    penalty: float
    word_gain: float
    word_scales: Counts
    origin_scales: Counts
    free_tokens_acquit: bool


@step
def trust_of(view: View, tunings: Tunings) -> Trust:
    (_, _, sums, scale), tuning = view, tunings[0]
    spam, ham = sums[MESSAGES, SPAM] * scale, sums[MESSAGES, HAM] * scale
    origin_spam, origin_ham = sums[ORIGIN_MESSAGES, SPAM] * scale, sums[ORIGIN_MESSAGES, HAM] * scale
    smaller, youth = min(spam, ham), tuning.youth
    with_origin = min(origin_spam, origin_ham) / (smaller + 1)
    of_words = 1 - tuning.young_words_discount * with_origin * (youth / (youth + smaller))
    evening = tuning.evening + tuning.young_evening * (youth / (youth + (spam + ham) / 3))
    spam_errors = (sums[ERRORS, SPAM] * scale + tuning.imagined_errors) ** evening
    ham_errors = (sums[ERRORS, HAM] * scale + tuning.imagined_errors) ** evening
    word_scales = _evened(spam + 1, ham + 1, scale) + _evened(spam_errors, ham_errors, scale)
    # Evened fully, so what every message says of its origin weighs nothing, and nor does anything
    # until both classes have told of theirs.
    of_origin_errors = _evened(sums[ORIGIN_ERRORS, SPAM], sums[ORIGIN_ERRORS, HAM], scale)
    origin_scales = _evened(origin_spam, origin_ham, scale) + of_origin_errors
    penalty, word_gain = of_words * tuning.penalty, of_words * tuning.word_gain
    return Trust(penalty, word_gain, word_scales, origin_scales, tuning.free_tokens_acquit > 0)


@step
def _evened(spam: float, ham: float, scale: float) -> tuple[float, float]:
    """The factors that shrink the larger class to the size of the smaller."""
    smaller = min(spam, ham)
    return (scale * smaller / spam, scale * smaller / ham) if smaller else (0.0, 0.0)


@step
def _plus(held: Counts, counts: Floats, row: np.int32, share: float) -> Counts:
    """Row -1 adds nothing. No processor can foresee which tokens are known, so there is no branch."""
    at, share = np.uint64(row if row > 0 else 0), share * (row >= 0)
    spam, ham = held[0] + counts[at, 0] * share, held[1] + counts[at, 1] * share
    return spam, ham, held[2] + counts[at, 2] * share, held[3] + counts[at, 3] * share


@step
def find_ratios(
    keys: Keys, view: View, tuning: SchemeTuning, trust: Trust, rows: Rows, ratios: Floats
) -> None:
    """Each token's row, and how many times likelier it makes spam, before gains: 1 if it is not known.

    A hidden word or a word of the subject also draws on its twin in the visible body.
    """
    (index, counts, _, _), alpha = view, tuning.alpha
    find(keys, index, counts, rows)
    for at in range(len(keys)):
        key, kind = keys[at], kind_of(keys[at])
        held = _plus((0.0, 0.0, 0.0, 0.0), counts, rows[at], 1.0)
        if is_hidden(key) | (kind == HEADLINE):
            twin = np.int32(index[0][slot_of(twin_of(key), index)] - 1)
            held = _plus(held, counts, twin, tuning.subject_share if kind == HEADLINE else 1.0)
        scales = trust.origin_scales if kind == ORIGIN else trust.word_scales
        plain = (held[SPAM] * scales[SPAM] + alpha) / (held[HAM] * scales[HAM] + alpha)
        errors = (held[2] * scales[2] + alpha) / (held[3] * scales[3] + alpha)
        acquits = may_acquit(key) | (trust.free_tokens_acquit & (kind != MARK))
        least = 1 / LARGEST_RATIO if acquits else 1.0
        ratios[at] = min(max(errors**ERRORS_POWER * plain**PLAIN_POWER, least), LARGEST_RATIO)


@step
def weight_of(kind: int, ratio: float, tuning: SchemeTuning, trust: Trust) -> float:
    """A token's log odds, before any damping by length."""
    # A pair repeats what its words say.
    emphasis = tuning.headline_emphasis if kind == HEADLINE else 0.5 if kind & ~HIDDEN == PAIR else 1.0
    return (tuning.origin_gain if kind == ORIGIN else trust.word_gain * emphasis) * math.log(ratio)


@compiled
def weigh_each(keys: Keys, view: View, tunings: Tunings, rows: Rows, weights: Floats) -> None:
    """The log odds of each token, whatever message it is in."""
    trust = trust_of(view, tunings)
    find_ratios(keys, view, tunings[0], trust, rows, weights)
    for at in range(len(keys)):
        weights[at] = weight_of(kind_of(keys[at]), weights[at], tunings[0], trust)
