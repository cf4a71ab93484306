"""Set the threshold from the scores of the site's good mail, so that no more is flagged than the budget.

Each score was taken before the model learned that message. A site has too few to count one in a
thousand, so the upper tail is fitted as an exponential and followed out to the budget.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Final, NamedTuple

from bayesgate.odds import logit, sigmoid
from bayesgate.settings import DEFAULT_BUDGET

_LEAST_SCORES: Final = 20
_LEAST_TAIL: Final = 10
_TAIL_SHARE: Final = 0.02
# A margin for the fit's own error, which shrinks as the scores grow in number.
_STANDARD_ERRORS: Final = 0.65
# The lowest threshold, in log odds below the budget's; and how much higher that is once all that is known
# of good mail is that nobody complained.
_FLOOR_BELOW_BUDGET: Final = 4.9
_FLOOR_FOR_SILENCE: Final = 1.2
# Every inbox holds some spam, whose scores must not switch the filter off.
_CEILING_BELOW_BUDGET: Final = 1.71
# A young model scores on a narrow scale, and under that ceiling would catch little. Its own is this share
# of the distance from its typical good message to even odds. The two are blended up to this many messages.
_YOUNG_CEILING: Final = 0.65
_MOST_LOWERED: Final = 2.2
_YOUNG: Final = (100, 400)
_BLOCKED_SHARE_OF_BUDGET: Final = 0.001
# Past these log odds a probability is 1 in all its digits.
_HIGHEST: Final = 30.0


class Threshold(NamedTuple):
    probability: float
    rests_on: str  # in words, for the operator


def set_by_operator(probability: float | None) -> Threshold | None:
    return None if probability is None else Threshold(probability, "the operator's setting")


def threshold_from(
    good_scores: Sequence[float], budget: float = DEFAULT_BUDGET, unscored: int = 0
) -> Threshold:
    """`good_scores` are log odds in rising order, and `unscored` more good messages are known to have passed.

    The less is known, the stricter the result.
    """
    count, rarity = len(good_scores) + unscored, -math.log(budget)
    ceiling = max(rarity - _CEILING_BELOW_BUDGET, 0.0)
    if count < _LEAST_SCORES:
        rests_on = "a strict start, since too few scores of this site's good mail are known"
        return Threshold(_probability(ceiling), rests_on)
    if len(good_scores) < _LEAST_SCORES:
        bar = ceiling - math.log(count / _LEAST_SCORES)
    else:
        edge, *tail = good_scores[-1 - max(_LEAST_TAIL, int(len(good_scores) * _TAIL_SHARE)) :]
        beyond = (fmean(tail) - edge) * math.log(len(tail) / (count * budget))
        bar = edge + beyond + _STANDARD_ERRORS * abs(beyond) / math.sqrt(len(tail))
        ceiling = _ceiling(ceiling, -good_scores[(len(good_scores) - 1) // 2], count)
    # Whatever the fit says, no more of the known scores than the budget may lie above the bar.
    allowed = math.ceil(count * budget)
    floor = rarity - _FLOOR_BELOW_BUDGET + _FLOOR_FOR_SILENCE * unscored / count
    bar = min(max(bar, floor, 0.0, *good_scores[-allowed - 1 : -allowed]), ceiling)
    known = f"the scores of {len(good_scores):,} good messages"
    if unscored:
        known += ", good mail that passed without complaint,"
    rests_on = f"{known} and a budget of {budget * 100:g}% of good mail flagged"
    return Threshold(_probability(bar), rests_on)


def block_threshold_from(good_scores: Sequence[float], budget: float = DEFAULT_BUDGET) -> float:
    """Refused mail is gone for good, so it must also lie clear of every score that good mail has had."""
    rare = logit(threshold_from(good_scores, budget * _BLOCKED_SHARE_OF_BUDGET).probability)
    return _probability(max(rare, max(good_scores[-1:], default=0.0) + 1))


def _ceiling(usual: float, distance: float, count: int) -> float:
    """`distance` is from the median good message to even odds."""
    if distance > 4 * usual:  # the textbook schemes score on a far wider scale
        return distance / 4
    young = min(max(_YOUNG_CEILING * distance, usual - _MOST_LOWERED), usual)
    youth = min(max((_YOUNG[1] - count) / (_YOUNG[1] - _YOUNG[0]), 0), 1)
    return youth * young + (1 - youth) * usual


def _probability(log_odds: float) -> float:
    """In steps of a tenth of a log odd, so that the number does not change with every report."""
    rounded = min(math.ceil(log_odds * 10) / 10, _HIGHEST)
    return round(sigmoid(rounded), 3 + int(rounded / math.log(10)))
