"""Times as the ledger keeps them (Unix seconds) and as callers write them (ISO 8601, UTC by default)."""

import time
from datetime import UTC, datetime
from typing import Final

HOUR: Final = 3600
DAY: Final = 24 * HOUR


def now() -> float:
    """Whole microseconds, so that a listed time selects its own report when it is sent back."""
    return time.time_ns() // 1000 / 1e6


def spelled(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def seconds_of(moment: datetime | None) -> float | None:
    if moment is None:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
