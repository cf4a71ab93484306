"""Notice a login that sends spam, which most often means a stolen password."""

import threading
from typing import Any, Final, NamedTuple

from bayesgate.clock import DAY, now, spelled

# People forward a spam or two, to ask about it.
_LEAST_MESSAGES: Final = 5
_LEAST_RECIPIENTS: Final = 20
_MOST_LOGINS: Final = 1_000
_MOST_NAMED: Final = 20


class SentSpam(NamedTuple):
    login: str
    recipients: int


class _Run(NamedTuple):
    messages: int = 0
    recipients: int = 0
    last_at: float = 0.0


class OutgoingSpam:
    """One node's count for each login, which ends once a day has passed without spam from it."""

    def __init__(self) -> None:
        self._runs: dict[str, _Run] = {}  # the longest quiet first
        self._lock = threading.Lock()

    def count(self, sent: SentSpam) -> None:
        with self._lock:
            run = self._runs.pop(sent.login, _Run())
            run = run if run.last_at > now() - DAY else _Run()
            self._runs[sent.login] = _Run(run.messages + 1, run.recipients + sent.recipients, now())
            if len(self._runs) > _MOST_LOGINS:
                del self._runs[next(iter(self._runs))]

    def logins(self) -> list[dict[str, Any]]:
        """Those that stand out, the busiest first."""
        with self._lock:
            runs = sorted(self._runs.items(), key=lambda each: each[1], reverse=True)
        return [
            {"user": login, **run._asdict(), "last_at": spelled(run.last_at)}
            for login, run in runs
            if run.last_at > now() - DAY
            if run.messages >= _LEAST_MESSAGES or run.recipients >= _LEAST_RECIPIENTS
        ][:_MOST_NAMED]
