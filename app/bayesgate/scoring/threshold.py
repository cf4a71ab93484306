"""Set the threshold from the scores of the site's good mail, each taken before the model learned it.

The threshold lies a margin above the mean of the highest hundredth of those scores, and of at least ten.
It stays between a floor, since new kinds of good mail will come, and a ceiling, since every inbox holds
some spam. Its odds are inversely proportional to the budget.
"""

import math
from bisect import bisect_left, insort
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, Final, NamedTuple

from bayesgate.odds import logit, sigmoid
from bayesgate.settings import DEFAULT_BUDGET, Policy
from bayesgate.tuning import THRESHOLD

MOST_MESSAGES: Final = 3_000

_BLOCKED_SHARE_OF_BUDGET: Final = 0.001
# Past these log odds a probability is 1 in all its digits.
_HIGHEST: Final = 30.0


class Threshold(NamedTuple):
    probability: float
    rests_on: str  # in words, for the operator


_BEFORE_ENFORCING: Final = Threshold(0.7, "nothing yet: until the model enforces, it only names the label")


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


class GoodScores:
    """What is known of how the site's latest good mail scores.

    Trained and reported messages give a score each. Self-learned ones give only their number: they were
    picked for scoring low, and say that good mail has passed without complaint.
    """

    def __init__(self, entries: Iterable[Sequence[Any]] = (), deliveries: int = 0) -> None:
        """Each entry: a voter or a report's id (negative if trained), log odds or None, and messages."""
        self._entries = OrderedDict((key, (score, messages)) for key, score, messages in entries)
        self._messages = sum(messages for _, messages in self._entries.values())
        self.scores = sorted(score for score, _ in self._entries.values() if score is not None)
        self._deliveries = deliveries  # too few for an entry yet

    @classmethod
    def trained(cls, scores: Sequence[float]) -> "GoodScores":
        return cls((-place, score, 1) for place, score in enumerate(scores[-MOST_MESSAGES:], 1))

    def __len__(self) -> int:
        return self._messages

    @property
    def unscored(self) -> int:
        return self._messages - len(self.scores)

    def thresholds(self, policy: Policy, prior: float, *, enforcing: bool) -> tuple[Threshold, float | None]:
        """Where flagging and blocking begin."""
        budget, block_at = policy.false_positive_budget, policy.block_threshold
        found = threshold_from(self.scores, budget, self.unscored, prior) if enforcing else _BEFORE_ENFORCING
        flag_at = set_by_operator(policy.threshold) or found
        if block_at == "auto":
            block_at = block_threshold_from(self.scores, budget)
        return flag_at, None if block_at is None else max(block_at, flag_at.probability)

    def add(self, report_id: int, log_odds: float) -> None:
        self._enter(report_id, round(log_odds, 2), 1)

    def add_lone(self, voter: int, log_odds: float) -> None:
        """On one user's word. It replaces their last."""
        self.remove(voter)
        mean = logit(threshold_from(self.scores, unscored=self.unscored).probability) - THRESHOLD.margin
        self.add(voter, min(log_odds, mean + THRESHOLD.lone_step * _averaged(len(self))))

    def add_deliveries(self, report_id: int, deliveries: int) -> None:
        messages, self._deliveries = divmod(self._deliveries + deliveries, THRESHOLD.deliveries_a_score)
        if messages:
            self._enter(report_id, None, min(messages, MOST_MESSAGES // 10))

    def remove(self, report_id: int) -> None:
        if entry := self._entries.pop(report_id, None):
            log_odds, messages = entry
            if log_odds is not None:
                del self.scores[bisect_left(self.scores, log_odds)]
            self._messages -= messages

    def to_json(self) -> tuple[list[tuple[int, float | None, int]], int]:
        return [(key, *entry) for key, entry in self._entries.items()], self._deliveries

    def _enter(self, report_id: int, log_odds: float | None, messages: int) -> None:
        self.remove(report_id)
        self._entries[report_id] = log_odds, messages
        if log_odds is not None:
            insort(self.scores, log_odds)
        self._messages += messages
        while self._messages > MOST_MESSAGES:
            self.remove(next(iter(self._entries)))


def _averaged(messages: int) -> int:
    return max(messages // 100, THRESHOLD.least_scores)


def _probability(log_odds: float) -> float:
    """In steps of a tenth of a log odd, so that the number does not change with every report."""
    rounded = min(max(math.ceil(round(log_odds * 10, 6)) / 10, 0.0), _HIGHEST)
    return round(sigmoid(rounded), 3 + int(rounded / math.log(10)))
