"""Set the threshold from the scores of the site's good mail, so that no more is flagged than the budget.

Each score was taken before the model learned that message. A site has too few to count one in a
thousand, so the upper tail is fitted as an exponential and followed out to the budget.
"""

import heapq
import math
from collections.abc import Sequence
from statistics import fmean, median
from typing import Final, NamedTuple

from bayesgate.odds import logit, sigmoid

DEFAULT_BUDGET: Final = 0.001

_LEAST_SCORES: Final = 20
_LEAST_TAIL: Final = 10
_TAIL_SHARE: Final = 0.02
# Good mail whose label nobody checked is missing from the scores, so they alone may not lower the bar
# further than this, in log odds below those of the budget.
_FLOOR_BELOW_BUDGET: Final = 4.4
# Every inbox holds some spam, whose scores must not switch the filter off.
_CEILING_BELOW_BUDGET: Final = 1.5
_BLOCKED_SHARE_OF_BUDGET: Final = 0.001
# Past these log odds a probability is 1 in all its digits.
_HIGHEST: Final = 30.0


class Threshold(NamedTuple):
    probability: float
    rests_on: str  # in words, for the operator
    good_messages: int = 0


def threshold_from(good_scores: Sequence[float], budget: float = DEFAULT_BUDGET) -> Threshold:
    """`good_scores` are log odds. The fewer there are, the stricter the result."""
    count, rarity = len(good_scores), -math.log(budget)
    floor, ceiling = max(rarity - _FLOOR_BELOW_BUDGET, 0.0), max(rarity - _CEILING_BELOW_BUDGET, 0.0)
    if count < _LEAST_SCORES:
        rests_on = f"a strict start, since only {count} scores of this site's good mail are known"
        return Threshold(_probability(ceiling), rests_on, count)
    # The textbook schemes score on a far wider scale.
    ceiling = max(ceiling, -median(good_scores) / 4)
    *tail, edge = heapq.nlargest(max(_LEAST_TAIL, int(count * _TAIL_SHARE)) + 1, good_scores)
    fitted = edge + (fmean(tail) - edge) * math.log(len(tail) / (count * budget))
    rests_on = (
        f"the scores of {count:,} good messages, and a budget of {budget * 100:g}% of good mail flagged"
    )
    return Threshold(_probability(min(max(fitted, floor), ceiling)), rests_on, count)


def block_threshold_from(good_scores: Sequence[float], budget: float = DEFAULT_BUDGET) -> float:
    """Refused mail is gone for good, so it must also lie clear of every score that good mail has had."""
    rare = logit(threshold_from(good_scores, budget * _BLOCKED_SHARE_OF_BUDGET).probability)
    return _probability(max(rare, max(good_scores, default=0.0) + 1))


def _probability(log_odds: float) -> float:
    """In steps of a tenth of a log odd, so that the number does not change with every report."""
    rounded = min(math.ceil(log_odds * 10) / 10, _HIGHEST)
    return round(sigmoid(rounded), 3 + int(rounded / math.log(10)))
