"""Bound what can be taught, and how far the model can be decayed, in 24 hours without the admin token.

The ledger is the record, so the bounds hold across restarts and nodes. This is a running sum of it.
"""

import math
from collections import Counter, deque
from typing import Final

from sqlalchemy import Connection

from bayesgate.clock import DAY, now
from bayesgate.feedback.standing import BY_USERS, Source
from bayesgate.names import names_of
from bayesgate.settings import Settings
from bayesgate.store.queries import reports
from bayesgate.store.schema import Entry

# A relay that has gone wrong needs two days to halve the counts, which changes few verdicts.
LEAST_DAILY_DECAY: Final = 0.7


class Quotas:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._uses: deque[tuple[float, str, str, float]] = deque()  # when, source, reporter, log of the decay
        self._taught: Counter[tuple[str, str | None]] = Counter()  # by source and reporter; None sums them
        self._log_decay = 0.0
        self.counted_to = 0  # a revision

    def catch_up(self, db: Connection, revision: int) -> None:
        """Revoked reports count too, or a revoke would hand their sender a new allowance."""
        day_began = now() - DAY
        if self.counted_to < revision:
            for entry in reports.learned_since(db, after=self.counted_to, moment=day_began):
                self.count(entry)
        while self._uses and self._uses[0][0] <= day_began:
            self._add(*self._uses.popleft()[1:], -1)

    def count(self, report: Entry) -> None:
        if source := (report.detail or {}).get("by"):  # the admin's have none
            self._uses.append((report.at, source, report.actor, log_decay := math.log(report.decay or 1.0)))
            self._add(source, report.actor, log_decay, 1)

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
        return taught[source, names_of(reporter)[0]] >= cap

    def allows_decay(self, factor: float) -> bool:
        return self._log_decay + math.log(factor) >= math.log(LEAST_DAILY_DECAY)

    def _add(self, source: str, reporter: str, log_decay: float, step: int) -> None:
        self._log_decay += step * log_decay
        for key in ((source, names_of(reporter)[0]), (source, None)):
            self._taught[key] += step
            if not self._taught[key]:
                del self._taught[key]
