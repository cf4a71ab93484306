"""How far the default scheme trusts each kind of evidence, given how much a table has learned."""

from typing import Final, NamedTuple

from bayesgate.jit import compiled
from bayesgate.model.settings import ModelSettings
from bayesgate.model.table import Floats
from bayesgate.model.totals import Totals

# What is meant for a young table has halved at this many messages of a class.
_YOUTH: Final = 100
# What the logarithm of a token's ratio counts for.
_WORD_GAIN: Final = 0.0225
_ORIGIN_GAIN: Final = 0.028
# A sender's habits are learned from far fewer messages than a language is, so a young table that knows
# origins takes this much off its words.
_YOUNG_WORDS_DISCOUNT: Final = 0.45
# Any long message has a bad stretch, so a stretch must beat the whole by this much; by more while the
# table has seen few stretches of good mail.
_PENALTY: Final = 4.2
_YOUNG_PENALTY: Final = 2.5
# How far the errors of the two classes are evened out: nearly all the way in a young table, where they
# mostly say which class came first; in an old one they also hold the site's bias, which is worth keeping.
_EVENING: Final = 0.1
_YOUNG_EVENING: Final = 0.8
_IMAGINED_ERRORS: Final = 4.0

Counts = tuple[float, float, float, float]  # a number for each column of the table


class Trust(NamedTuple):
    alpha: float
    length_power: float
    subject_share: float
    penalty: float
    word_gain: float
    origin_gain: float
    word_scales: Counts
    origin_scales: Counts


def figures_of(settings: ModelSettings, totals: Totals) -> tuple[float, ...]:
    """What `trust_of` needs."""
    length_power = settings.length_power * settings.normalize_length
    return settings.alpha, length_power, settings.subject_share, totals.scale, *totals.counts()


@compiled
def trust_of(figures: Floats) -> Trust:
    alpha, length_power, subject_share, scale = figures[0], figures[1], figures[2], figures[3]
    spam, ham = figures[4] * scale, figures[5] * scale
    spam_errors, ham_errors = figures[6] * scale, figures[7] * scale
    origin_spam, origin_ham = figures[8] * scale, figures[9] * scale
    origin_spam_errors, origin_ham_errors, stretched = figures[10], figures[11], figures[12] * scale
    smaller = min(spam, ham)
    with_origin = min(origin_spam, origin_ham) / (smaller + 1)
    of_words = 1 - _YOUNG_WORDS_DISCOUNT * with_origin * _youth(smaller)
    evening = _EVENING + _YOUNG_EVENING * _youth((spam + ham) / 3)
    errors = (spam_errors + _IMAGINED_ERRORS) ** evening, (ham_errors + _IMAGINED_ERRORS) ** evening
    return Trust(
        alpha,
        length_power,
        subject_share,
        of_words * (_PENALTY + _YOUNG_PENALTY * _youth(min(spam, stretched))),
        of_words * _WORD_GAIN,
        _ORIGIN_GAIN,
        _evened(spam + 1, ham + 1, scale) + _evened(errors[0], errors[1], scale),
        # Evened fully, so what every message says of its origin weighs nothing, and nor does anything
        # until both classes have told of theirs.
        _evened(origin_spam, origin_ham, scale) + _evened(origin_spam_errors, origin_ham_errors, scale),
    )


@compiled
def _youth(messages: float) -> float:
    return _YOUTH / (_YOUTH + messages)


@compiled
def _evened(spam: float, ham: float, scale: float) -> tuple[float, float]:
    """The factors that shrink the larger class to the size of the smaller."""
    smaller = min(spam, ham)
    return (scale * smaller / spam, scale * smaller / ham) if smaller else (0.0, 0.0)
