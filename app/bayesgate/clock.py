"""Times as the ledger keeps them (Unix seconds) and as callers write them (ISO 8601, UTC by default)."""

import time
from datetime import UTC, datetime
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
