"""Set the threshold from the scores of the site's good mail, each taken before the model learned it.

The threshold lies a margin above the mean of the highest hundredth of those scores, and of at least ten.
It stays between a floor, since new kinds of good mail will come, and a ceiling, since every inbox holds
some spam. Its odds are inversely proportional to the budget.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Final, NamedTuple

from bayesgate.odds import logit, sigmoid
from bayesgate.settings import DEFAULT_BUDGET
from bayesgate.tuning import THRESHOLD

_BLOCKED_SHARE_OF_BUDGET: Final = 0.001
# Past these log odds a probability is 1 in all its digits.
_HIGHEST: Final = 30.0


class Threshold(NamedTuple):
    probability: float
    rests_on: str  # in words, for the operator


def set_by_operator(probability: float | None) -> Threshold | None:
    return None if probability is None else Threshold(probability, "the operator's setting")


def threshold_from(
    good_scores: Sequence[float], budget: float = DEFAULT_BUDGET, unscored: int = 0, prior: float = 0.5
) -> Threshold:
    """`good_scores` are log odds in rising order. `unscored` more good messages are known to have passed."""
    for_budget, stand_ins = math.log(DEFAULT_BUDGET / budget), [THRESHOLD.unscored] * (unscored // 100)
    ceiling = THRESHOLD.ceiling + max(logit(prior), 0)
    if len(good_scores) + len(stand_ins) < 2 * THRESHOLD.least_scores:
        rests_on = "a strict start, since too few scores of this site's good mail are known"
        return Threshold(_probability(ceiling + for_budget), rests_on)
    scale = max(good_scores[len(good_scores) // 2] / THRESHOLD.usual_median, 1) if good_scores else 1
    count = _averaged(len(good_scores) + unscored)
    highest = sorted([*(min(score / scale, ceiling) for score in good_scores[-count:]), *stand_ins])[-count:]
    bar = min(max(fmean(highest) + THRESHOLD.margin, THRESHOLD.floor), ceiling)
    known = f"the scores of {len(good_scores):,} good messages"
    if unscored:
        known += ", good mail that passed without complaint,"
    rests_on = f"{known} and a budget of {budget * 100:g}% of good mail flagged"
    return Threshold(_probability(scale * (bar + for_budget)), rests_on)


def block_threshold_from(good_scores: Sequence[float], budget: float = DEFAULT_BUDGET) -> float:
    """Refused mail is gone for good, so it must also lie clear of every score that good mail has had."""
    rare = logit(threshold_from(good_scores, budget * _BLOCKED_SHARE_OF_BUDGET).probability)
    return _probability(max(rare, max(good_scores[-1:], default=0.0) + 1))


def highest_lone_score(good_scores: Sequence[float], unscored: int) -> float:
    mean = logit(threshold_from(good_scores, unscored=unscored).probability) - THRESHOLD.margin
    return mean + THRESHOLD.lone_step * _averaged(len(good_scores) + unscored)


def _averaged(messages: int) -> int:
    return max(messages // 100, THRESHOLD.least_scores)


def _probability(log_odds: float) -> float:
    """In steps of a tenth of a log odd, so that the number does not change with every report."""
    rounded = min(max(math.ceil(round(log_odds * 10, 6)) / 10, 0.0), _HIGHEST)
    return round(sigmoid(rounded), 3 + int(rounded / math.log(10)))
