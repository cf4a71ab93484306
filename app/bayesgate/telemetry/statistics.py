"""Rates of flagging and correction for each version, by the hour, kept across restarts."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, Final

from bayesgate.clock import HOUR, now, spelled
from bayesgate.store.databases.database import Database
from bayesgate.store.queries import tallies
from bayesgate.store.queries.tallies import TallyKey

Counts = dict[tuple[Any, ...], float]  # by a name and its labels

SCORE_BOUNDS: Final = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
# Log odds above the threshold that the message was judged by.
MARGIN_BOUNDS: Final = (-16, -8, -4, -2, 0, 2, 4, 8, 16)
LATENCY_BOUNDS: Final = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1.0, 5.0)
_OF_VERDICTS: Final = ("scored", "flagged", "blocked", "not_acted_on")
_OF_REPORTS: Final = ("reports", "held", "unmatched", "false_positives", "false_negatives")


def series(counts: Counts, name: str) -> Counts:
    """The counts of one name, by their labels."""
    return {key[1:]: total for key, total in counts.items() if key[0] == name}


class Statistics:
    """Counts wait in memory until `flush`, so that counting never waits for the database."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.collect: Callable[[], object] = lambda: None  # in a service: takes in the workers' counts
        self._lock = threading.Lock()
        self._committing = threading.Lock()  # so that a summary finds each count in exactly one place
        self._unflushed: Counter[TallyKey] = Counter()
        self._since_start: Counter[tuple[Any, ...]] = Counter()
        self.standing: dict[str, int] = {}  # mistakes reported to any node in the last hour, by kind
        self._last_tokenless: str | None = None

    def count(self, counts: Counts) -> None:
        """What a worker has handed over, or what intake has committed."""
        hour, figures = int(now() // HOUR * HOUR), Counter[TallyKey]()
        for (version, _door, action, would_be), total in series(counts, "verdicts").items():
            applying = True, would_be != "accept", action == "block", action != would_be
            for name, applies in zip(_OF_VERDICTS, applying, strict=True):
                figures[hour, version, name] += int(total) * applies
        for (version, bucket, margin), total in series(counts, "scores").items():
            figures[hour, version, f"bucket_{bucket}"] += int(total)
            figures[hour, version, "overruled" if margin is None else f"margin_{margin}"] += int(total)
        with self._lock:
            self._unflushed.update(+figures)
            self._since_start.update(counts)
            if ("tokenless",) in counts:
                self._last_tokenless = spelled(now())

    def tokenless(self) -> dict[str, Any]:
        """Deliveries since the start whose caller showed no token."""
        return {"count": int(self.since_start().get(("tokenless",), 0)), "last_at": self._last_tokenless}

    def since_start(self) -> Counts:
        self.collect()
        with self._lock:
            return dict(self._since_start)

    def flush(self) -> None:
        with self._lock:
            taken = self._unflushed.copy()
        if taken:
            with self._database.connect() as db:
                tallies.add_counts(db, taken)
                with self._committing:
                    db.commit()
                    with self._lock:
                        self._unflushed -= taken

    def count_standing(self) -> None:
        """A counter cannot go down, so this is how the metrics show that reports were revoked."""
        with self._database.connect() as db:
            self.standing = tallies.mistakes_reported_since(db, now() - HOUR)

    def summary(self, hours: int) -> dict[str, Any]:
        self.collect()
        first_hour = (now() // HOUR - hours + 1) * HOUR
        with self._database.connect() as db, self._committing:
            counted = tallies.since(db, first_hour)
            with self._lock:
                counted.update(self._unflushed)
        by_hour: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
        by_version: dict[str, Counter[str]] = defaultdict(Counter)
        for (hour, version, name), total in sorted(counted.items()):
            by_hour[hour, version][name] += total
            by_version[version][name] += total
        return {
            "since": spelled(first_hour),
            "margin_bounds": MARGIN_BOUNDS,
            "versions": [{"version": version, **_rates(counts)} for version, counts in by_version.items()],
            "hours": [
                {"hour": spelled(hour), "version": version, **_rates(counts)}
                for (hour, version), counts in by_hour.items()
            ],
        }


def _rates(counts: Counter[str]) -> dict[str, Any]:
    def share(*names: str) -> float | None:
        return sum(counts[name] for name in names) / counts["scored"] if counts["scored"] else None

    return {
        **{name: counts[name] for name in (*_OF_VERDICTS, "overruled", *_OF_REPORTS)},
        "flag_rate": share("flagged"),
        "correction_rate": share("false_positives", "false_negatives"),
        "false_positive_rate": share("false_positives"),
        "false_negative_rate": share("false_negatives"),
        "score_histogram": [counts[f"bucket_{i}"] for i in range(len(SCORE_BOUNDS) + 1)],
        "margin_histogram": [counts[f"margin_{i}"] for i in range(len(MARGIN_BOUNDS) + 1)],
    }
