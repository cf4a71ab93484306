"""Bound what can be taught, and how far the model can be decayed, in 24 hours without the admin token.

The ledger is the record, so the bounds hold across restarts and nodes. This is a running sum of it.
"""

import math
from collections import Counter, deque
from typing import Final

from sqlalchemy import Connection

from bayesgate.clock import DAY, now
from bayesgate.feedback.votes import BY_USERS, Source
from bayesgate.settings import Settings
from bayesgate.store.queries import reports
from bayesgate.store.queries.ledger import Head
from bayesgate.store.queries.reports import Use

# A relay that has gone wrong needs two days to halve the counts, which changes few verdicts.
LEAST_DAILY_DECAY: Final = 0.7


class Quotas:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._uses: deque[Use] = deque()
        self._taught: Counter[tuple[str, str | None]] = Counter()  # by source and reporter; None sums them
        self._log_decay = 0.0
        self._counted_to: int | None = None  # a revision

    def catch_up(self, db: Connection, head: Head) -> None:
        """Until `settle`, all that is counted is taken for uncommitted."""
        counted_to, self._counted_to = self._counted_to, None
        if counted_to is None:
            counted_to = 0
            self._uses.clear()
            self._taught.clear()
            self._log_decay = 0.0
        day_began = now() - DAY
        if counted_to < head.revision:
            for use in reports.uses_since(db, after=counted_to, moment=day_began):
                self.count(use)
        while self._uses and self._uses[0].at <= day_began:
            self._add(self._uses.popleft(), -1)

    def count(self, use: Use) -> None:
        self._uses.append(use)
        self._add(use, 1)

    def settle(self, head: Head) -> None:
        self._counted_to = head.revision

    def is_spent(self, source: Source, reporter: str) -> bool:
        settings, taught = self._settings, self._taught
        if source == Source.ADMIN:
            return False
        cap = {
            Source.USER: settings.reporter_daily_cap,
            Source.ANONYMOUS: settings.anonymous_daily_cap,
            Source.TRAP: settings.spam_trap_daily_cap,
        }[source]
        if source in BY_USERS and sum(taught[each, None] for each in BY_USERS) >= settings.feedback_daily_cap:
            return True
        return taught[source, reporter] >= cap

    def allows_decay(self, factor: float) -> bool:
        return self._log_decay + math.log(factor) >= math.log(LEAST_DAILY_DECAY)

    def _add(self, use: Use, step: int) -> None:
        for key in ((use.source, use.reporter), (use.source, None)):
            self._taught[key] += step
            if not self._taught[key]:
                del self._taught[key]
        self._log_decay += step * math.log(use.decay or 1.0)
