"""What the workers count, as one row of numbers each in memory that the keeper can read."""

from bisect import bisect_left
from itertools import count, product
from typing import Final, Literal, get_args

from bayesgate.scoring.verdict import Action

Door = Literal["http", "spamd", "rspamd", "milter"]

SCORE_BOUNDS: Final = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
LATENCY_BOUNDS: Final = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1.0, 5.0)

_cell = count()
# By door, the action taken, and the action that an enforcing model would have taken.
VERDICTS: Final = {key: next(_cell) for key in product(get_args(Door), get_args(Action), get_args(Action))}
UNSCORED: Final = {door: next(_cell) for door in get_args(Door)}
UNAUTHORIZED: Final = {door: next(_cell) for door in get_args(Door)}
SCORES: Final = [next(_cell) for _ in range(len(SCORE_BOUNDS) + 1)]
SCORE_SUM: Final = next(_cell)
LATENCIES: Final = [next(_cell) for _ in range(len(LATENCY_BOUNDS) + 1)]
LATENCY_SUM: Final = next(_cell)
SHED: Final = next(_cell)
TOKENLESS: Final = next(_cell)
UNLOGGED: Final = next(_cell)
WIDTH: Final = next(_cell)


class Counters:
    """A row has one writer, so it needs no lock; a replaced worker goes on with the same row."""

    def __init__(self, row: "memoryview[float]") -> None:
        self._row = row

    def verdict(self, door: Door, action: Action, deserved: Action, probability: float) -> None:
        row = self._row
        row[VERDICTS[door, action, deserved]] += 1
        row[SCORES[bisect_left(SCORE_BOUNDS, probability)]] += 1
        row[SCORE_SUM] += probability

    def latency(self, seconds: float) -> None:
        self._row[LATENCIES[bisect_left(LATENCY_BOUNDS, seconds)]] += 1
        self._row[LATENCY_SUM] += seconds

    def unscored(self, door: Door, reason: str) -> None:
        self._row[UNSCORED[door]] += 1
        if reason == "unauthorized":
            self._row[UNAUTHORIZED[door]] += 1

    def tokenless(self) -> None:
        self._row[TOKENLESS] += 1

    def unlogged(self) -> None:
        self._row[UNLOGGED] += 1

    def shed(self) -> None:
        self._row[SHED] += 1
