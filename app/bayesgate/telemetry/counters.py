"""What a worker counts between two polls of its keeper."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import Any, Final

from bayesgate.odds import logit
from bayesgate.scoring.verdict import Door, Verdict

Counts = dict[tuple[Any, ...], float]  # by a name and its labels

SCORE_BOUNDS: Final = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
# Log odds above the threshold that the message was judged by.
MARGIN_BOUNDS: Final = (-16, -8, -4, -2, 0, 2, 4, 8, 16)
LATENCY_BOUNDS: Final = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1.0, 5.0)

_FIRST_FLAGGED: Final = bisect_right(MARGIN_BOUNDS, 0)


class Counters:
    def __init__(self) -> None:
        self._counts: Counts = defaultdict(float)

    def take(self) -> Counts:
        taken, self._counts = self._counts, defaultdict(float)
        return dict(taken)

    def count(self, *name_and_labels: str) -> None:
        self._counts[name_and_labels] += 1

    def verdict(self, door: Door, verdict: Verdict) -> None:
        counts, version, action = self._counts, verdict["model_version"], verdict["action"]
        would_be, probability = verdict.get("would_be", action), verdict["spam_probability"]
        margin = None
        if "reason" not in verdict:
            margin = bisect_right(MARGIN_BOUNDS, verdict["log_odds"] - logit(verdict["threshold"]))
            # Probabilities round to 1 where log odds still differ, so the action settles the side.
            margin = min(margin, _FIRST_FLAGGED - 1) if would_be == "accept" else max(margin, _FIRST_FLAGGED)
        counts["verdicts", version, door, action, would_be] += 1
        counts["scores", version, bisect_left(SCORE_BOUNDS, probability), margin] += 1
        counts["score_sum",] += probability

    def latency(self, seconds: float) -> None:
        self._counts["latencies", bisect_left(LATENCY_BOUNDS, seconds)] += 1
        self._counts["latency_sum",] += seconds


def series(counts: Counts, name: str) -> Counts:
    """The counts of one name, by their labels."""
    return {key[1:]: total for key, total in counts.items() if key[0] == name}
