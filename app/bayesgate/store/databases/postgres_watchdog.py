"""A connection that tells a slow PostgreSQL from a silent one, so that no wait lasts for ever.

A fixed timeout would be too long for a silent connection or too short for a large revoke. So when an
answer is late, a second connection asks the server whether it is still working. If not, the first is cut.
"""

import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, Final, Self

import psycopg
from psycopg.pq import TransactionStatus

from bayesgate.store.databases.database import LOCK_WAIT_SECONDS

LATE_SECONDS: Final = 2.0
_ANSWER_IN_TRANSIT_SECONDS: Final = 0.5
_LONGEST_STATEMENT_SECONDS: Final = 1800
_NAME_BYTES: Final = 50  # of the 63 that the server keeps
_SILENT: Final = "it stopped answering"

# By name and not by process id, because a pooler hides the id and passes the name on.
_ITS_SESSION: Final = "FROM pg_stat_activity WHERE starts_with(application_name, %s)"
# No row unless the server is working for that session, or has only just answered it.
_ITS_WORK: Final = (
    f"SELECT wait_event_type {_ITS_SESSION} AND (wait_event_type IS DISTINCT FROM 'Client' "
    "OR state_change > clock_timestamp() - interval '1 second')"
)
_END_TRANSACTION: Final = f"SELECT pg_terminate_backend(pid) {_ITS_SESSION} AND xact_start IS NOT NULL"


class _WatchedCursor(psycopg.Cursor[Any]):
    connection: "WatchedConnection"

    def execute(self, *arguments: Any, **options: Any) -> Self:
        with self.connection.watched():
            return super().execute(*arguments, **options)

    def executemany(self, *arguments: Any, **options: Any) -> None:
        with self.connection.watched():
            super().executemany(*arguments, **options)


class WatchedConnection(psycopg.Connection[Any]):
    name: str
    watcher: ThreadPoolExecutor
    cause_to_cut: Callable[[str, float], str | None]  # given the name, and the seconds waited
    cut_sessions: set[str]
    cut_because: str | None = None

    def commit(self) -> None:
        with self.watched():
            super().commit()

    def close(self) -> None:
        super().close()
        self.watcher.shutdown(wait=False)

    def rollback(self) -> None:
        # One that was cut has nothing left to undo, and a second error would hide the first.
        if not self.closed and self.info.transaction_status != TransactionStatus.IDLE:
            with self.watched():
                super().rollback()

    @contextmanager
    def watched(self) -> Iterator[None]:
        answered = threading.Event()
        self.watcher.submit(self._watch, answered, time.monotonic())
        try:
            yield
        except psycopg.Error as error:
            if self.cut_because:
                raise psycopg.OperationalError(self.cut_because) from error
            raise
        finally:
            answered.set()

    def _watch(self, answered: threading.Event, since: float) -> None:
        while not answered.wait(LATE_SECONDS):
            cause = self.cause_to_cut(self.name, time.monotonic() - since)
            if cause and not answered.wait(_ANSWER_IN_TRANSIT_SECONDS):
                self.cut_because = cause
                self.cut_sessions.add(self.name)
                # Wakes the thread that waits on the socket, which closing it would not.
                with socket.socket(fileno=os.dup(self.fileno())) as its_socket:
                    its_socket.shutdown(socket.SHUT_RDWR)
                return


class Watchdog:
    def __init__(self, parameters: dict[str, Any]) -> None:
        self.is_hurried = False
        self._parameters = parameters
        # The server may not notice a cut and keep that session's locks, so the next connection ends it.
        self.cut_sessions: set[str] = set()

    def connect(self, **options: Any) -> WatchedConnection:
        connection = self._open(self._cause_to_cut, **options)
        for name in self.cut_sessions.copy():
            connection.execute(_END_TRANSACTION, [name])
            self.cut_sessions.discard(name)
        connection.rollback()
        return connection

    def _open(self, cause_to_cut: Callable[[str, float], str | None], **options: Any) -> WatchedConnection:
        given = self._parameters.get("application_name", "bayesgate")
        name = f"{given.encode('ascii', 'replace')[:_NAME_BYTES].decode()} {secrets.token_hex(6)}"
        options.update(self._parameters, application_name=name)
        # No prepared statements: a pooler would look for them in another session.
        connection = WatchedConnection.connect(
            prepare_threshold=None, cursor_factory=_WatchedCursor, **options
        )
        connection.name, connection.cause_to_cut, connection.cut_sessions = (
            name,
            cause_to_cut,
            self.cut_sessions,
        )
        connection.watcher = ThreadPoolExecutor(1, "database watchdog")
        return connection

    def _cause_to_cut(self, name: str, waited: float) -> str | None:
        if self.is_hurried:
            return "it was slow to answer, and this process is stopping"
        if waited > _LONGEST_STATEMENT_SECONDS:
            return f"a statement took more than {_LONGEST_STATEMENT_SECONDS} seconds"
        try:
            with closing(self._open(lambda *_: _SILENT, autocommit=True)) as second:
                work = second.execute(_ITS_WORK, [name]).fetchall()
        except psycopg.Error:
            return _SILENT
        if waited > LOCK_WAIT_SECONDS and ("Lock",) in work:
            return f"another change has held its lock for {LOCK_WAIT_SECONDS} seconds"
        return None if work else _SILENT
