"""A connection that tells a slow PostgreSQL from a silent one, so that no wait lasts for ever.

A fixed timeout would be too long for a silent connection or too short for a large revoke. So when an
answer is late, a second connection asks the server whether it is still working. If not, the first is cut.
"""

import os
import socket
import time
from collections.abc import Callable
from contextlib import closing, suppress
from threading import Event, Timer
from typing import Any, Final

import psycopg
from psycopg.pq import TransactionStatus

from bayesgate.store.databases.database import LOCK_WAIT_SECONDS

LATE_SECONDS: Final = 2.0
_LOOK_SECONDS: Final = 0.5  # also the time that an answer may be on its way
_LONGEST_STATEMENT_SECONDS: Final = 1800

# By name and not by process id, because a pooler hides the id and passes the name on.
_ITS_SESSION: Final = "FROM pg_stat_activity WHERE application_name = %s"
# No row unless the server is working for that session, or has only just answered it.
_ITS_WORK: Final = f"""SELECT wait_event_type {_ITS_SESSION}
    AND (wait_event_type IS DISTINCT FROM 'Client' OR state_change > clock_timestamp() - interval '1s')"""
_END_TRANSACTION: Final = f"SELECT pg_terminate_backend(pid) {_ITS_SESSION} AND xact_start IS NOT NULL"

Connect = Callable[[], "WatchedConnection"]


class WatchedConnection(psycopg.Connection[Any]):
    cut_because: str | None = None
    _statements = 0

    def cursor(self, *arguments: Any, **options: Any) -> Any:
        self._statements += 1
        return super().cursor(*arguments, **options)

    def watch(self, name: str, connect: Connect, hurry: Event, cut_sessions: set[str]) -> None:
        """Run it in a thread, which ends with the connection. `name` is the session's application_name."""
        awaited, since, cause = 0, 0.0, None
        while not (self.closed or self.cut_because):
            time.sleep(_LOOK_SECONDS)
            is_waiting = self.info.transaction_status == TransactionStatus.ACTIVE
            if not is_waiting or awaited != self._statements:
                awaited, since, cause = self._statements, time.monotonic(), None
            elif cause:
                cut_sessions.add(name)
                self.cut(cause)
            elif (waited := time.monotonic() - since) >= LATE_SECONDS:
                stopping = "it was slow to answer, and this process is stopping" * hurry.is_set()
                cause = stopping or _cause_to_cut(waited, _work_for(name, connect))

    def end_transactions(self, cut_sessions: set[str]) -> None:
        """The server may not notice a cut, and would keep that session's locks."""
        for name in cut_sessions.copy():
            with self.transaction():
                self.execute(_END_TRANSACTION, [name])
            cut_sessions.discard(name)

    def cut(self, cause: str) -> None:
        """Wakes the thread that waits on the socket, which closing it would not."""
        self.cut_because = cause
        with suppress(psycopg.Error, OSError), socket.socket(fileno=os.dup(self.fileno())) as its_socket:
            its_socket.shutdown(socket.SHUT_RDWR)


def _cause_to_cut(waited: float, work: list[Any]) -> str | None:
    if not work:
        return "it stopped answering"
    if waited > LOCK_WAIT_SECONDS and ("Lock",) in work:
        return f"another change has held its lock for {LOCK_WAIT_SECONDS} seconds"
    return f"a statement took {waited:.0f} seconds" if waited > _LONGEST_STATEMENT_SECONDS else None


def _work_for(name: str, connect: Connect) -> list[Any]:
    """Asked on a second connection. Empty if that gets no answer either."""
    with suppress(psycopg.Error), closing(connect()) as second:
        limit = Timer(LATE_SECONDS, second.cut, [""])
        limit.start()
        try:
            return second.execute(_ITS_WORK, [name]).fetchall()
        finally:
            limit.cancel()
    return []
