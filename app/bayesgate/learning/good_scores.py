"""The scores of the site's latest good mail, each from before it was learned. The threshold rests on them."""

from collections.abc import Iterable, Sequence
from typing import Final

# Three for each that a budget of one in a thousand lets be flagged.
MOST_SCORES: Final = 3_000


class GoodScores:
    def __init__(self, scores: Iterable[tuple[int, float]] = ()) -> None:
        """Pairs of a report's id, negative for trained mail, and log odds."""
        self._scores: dict[int, float] = dict(scores)
        self.changes = 0

    @classmethod
    def trained(cls, scores: Sequence[float]) -> "GoodScores":
        return cls((-place, score) for place, score in enumerate(scores[-MOST_SCORES:], 1))

    def __len__(self) -> int:
        return len(self._scores)

    def add(self, report_id: int, log_odds: float) -> None:
        self._scores[report_id] = round(log_odds, 2)
        if len(self._scores) > MOST_SCORES:
            del self._scores[next(iter(self._scores))]
        self.changes += 1

    def remove(self, report_id: int) -> None:
        self.changes += self._scores.pop(report_id, None) is not None

    def values(self) -> list[float]:
        return list(self._scores.values())

    def to_json(self) -> list[tuple[int, float]]:
        return list(self._scores.items())
