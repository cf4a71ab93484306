"""What is known of how the site's latest good mail scores. The threshold rests on it.

Trained and reported messages give a score each, from before they were learned. Self-learned ones give
only their number: they were picked for scoring low, and say that good mail has passed without complaint.
"""

from bisect import bisect_left, insort
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from typing import Any, Final

from bayesgate.scoring.threshold import highest_lone_score
from bayesgate.tuning import THRESHOLD

MOST_MESSAGES: Final = 3_000


class GoodScores:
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

    def add(self, report_id: int, log_odds: float) -> None:
        self._enter(report_id, round(log_odds, 2), 1)

    def add_lone(self, voter: int, log_odds: float) -> None:
        """On one user's word. It replaces their last."""
        self.remove(voter)
        self.add(voter, min(log_odds, highest_lone_score(self.scores, self.unscored)))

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
