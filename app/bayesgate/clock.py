"""Times as the ledger keeps them (Unix seconds) and as callers write them (ISO 8601, UTC); and rates."""

import time
from datetime import UTC, datetime
from time import monotonic
from typing import Final

HOUR: Final = 3600
DAY: Final = 24 * HOUR

# A float rounds the last microsecond of 9999 into a year that has no date.
_FIRST: Final = datetime(1, 1, 1, tzinfo=UTC).timestamp()
_LAST: Final = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp()


def now() -> float:
    """Whole microseconds, so that a listed time selects its own report when it is sent back."""
    return time.time_ns() // 1000 / 1e6


def spelled(seconds: float) -> str:
    return datetime.fromtimestamp(min(max(seconds, _FIRST), _LAST), UTC).isoformat().replace("+00:00", "Z")


def seconds_of(moment: datetime | None) -> float | None:
    if moment is None:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


class RateLimit:
    """A token bucket: `at_once` may be spent in a burst, and it comes back at `a_second`."""

    def __init__(self, a_second: float, at_once: float) -> None:
        self._a_second, self._at_once = a_second, at_once
        self._full_at = 0.0

    def is_spent(self) -> bool:
        return (self._full_at - monotonic()) * self._a_second > self._at_once

    def spend(self, amount: float = 1) -> None:
        self._full_at = max(self._full_at, monotonic()) + amount / self._a_second

    def admits(self) -> bool:
        """Spend one, if any is left."""
        if is_left := not self.is_spent():
            self.spend()
        return is_left
