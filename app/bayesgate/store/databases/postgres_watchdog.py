"""Give every wait on PostgreSQL an end, even where TCP stays alive and nothing comes.

One fixed deadline would be too long for a silent connection or too short for a large revoke. So when an
answer is late, a second connection asks the server whether it is still working. If not, the first is cut.
"""

import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Final, Self

import psycopg

from bayesgate.store.databases.database import LOCK_WAIT_SECONDS

LATE_SECONDS: Final = 2.0
_WATCH_SECONDS: Final = 0.5
# One is not enough: the answer may be on its way while the server is asked.
_STRIKES: Final = 2
# For a session that the server does not list: it may be queued in a pooler.
_UNLISTED_SECONDS: Final = 8
_LONGEST_STATEMENT_SECONDS: Final = 1800
_NAME_BYTES: Final = 50  # of the 63 that the server keeps

# By name and not by process id, because a pooler hides the id and passes the name on.
_ITS_SESSION: Final = "FROM pg_stat_activity WHERE starts_with(application_name, %s)"
_ACTIVITY: Final = (
    "SELECT wait_event_type = 'Lock', state_change > clock_timestamp() - interval '1 second' "
    f"OR wait_event_type IS DISTINCT FROM 'Client' {_ITS_SESSION}"
)
_END_TRANSACTION: Final = f"SELECT pg_terminate_backend(pid) {_ITS_SESSION} AND xact_start IS NOT NULL"


@dataclass(eq=False)
class _Wait:
    name: str
    socket: int
    since: float
    strikes: int = 0
    cut_because: str | None = None


class _WatchedCursor(psycopg.Cursor[Any]):
    def execute(self, *arguments: Any, **options: Any) -> Self:
        assert isinstance(self.connection, WatchedConnection)
        with self.connection.watchdog.watching(self.connection):
            return super().execute(*arguments, **options)

    def executemany(self, *arguments: Any, **options: Any) -> None:
        assert isinstance(self.connection, WatchedConnection)
        with self.connection.watchdog.watching(self.connection):
            super().executemany(*arguments, **options)


class WatchedConnection(psycopg.Connection[Any]):
    watchdog: "Watchdog"
    name: str

    def commit(self) -> None:
        with self.watchdog.watching(self):
            super().commit()

    def rollback(self) -> None:
        # One that was cut has nothing left to undo, and a second error would hide the first.
        if not self.closed:
            with self.watchdog.watching(self):
                super().rollback()


class Watchdog:
    def __init__(self, parameters: dict[str, Any]) -> None:
        self._parameters = parameters
        self._lock = threading.Lock()
        self._waits: set[_Wait] = set()
        # The server may not notice a cut and keep that transaction's locks, so it is told when it can be.
        self._cut_at: dict[str, float] = {}
        self._is_running = False
        self._is_hurried = False

    def connect(self, **options: Any) -> WatchedConnection:
        given = self._parameters.get("application_name", "bayesgate")
        name = f"{given.encode('ascii', 'replace')[:_NAME_BYTES].decode()} {secrets.token_hex(6)}"
        options.update(self._parameters, application_name=name)
        # No prepared statements: a pooler would look for them in another session.
        connection = WatchedConnection.connect(
            prepare_threshold=None, cursor_factory=_WatchedCursor, **options
        )
        connection.watchdog, connection.name = self, name
        return connection

    def hurry(self) -> None:
        self._is_hurried = True

    @contextmanager
    def watching(self, connection: WatchedConnection) -> Iterator[None]:
        # A descriptor of its own, since libpq may close the other and its number be used again.
        wait = _Wait(connection.name, os.dup(connection.fileno()), time.monotonic())
        with self._lock:
            self._waits.add(wait)
            if not self._is_running:
                threading.Thread(target=self._run, name="database watchdog", daemon=True).start()
                self._is_running = True
        try:
            yield
        except psycopg.Error as error:
            if wait.cut_because:
                raise psycopg.OperationalError(wait.cut_because) from error
            raise
        finally:
            with self._lock:
                self._waits.remove(wait)
                os.close(wait.socket)

    def _run(self) -> None:
        while True:
            time.sleep(_WATCH_SECONDS)
            with self._lock:
                if not (self._waits or self._cut_at):
                    self._is_running = False
                    return
                late = [wait for wait in self._waits if time.monotonic() - wait.since > LATE_SECONDS]
            if self._is_hurried:
                self._cut(late, "it was slow to answer, and this process is stopping")
                self._cut_at.clear()
            elif late or self._cut_at:
                self._ask_about(late)

    def _ask_about(self, late: list[_Wait]) -> None:
        try:
            with self._second_connection() as server:
                for wait in late:
                    if cause := _cause_to_cut(wait, server.execute(_ACTIVITY, [wait.name]).fetchall()):
                        self._cut([wait], cause)
                for name in self._cut_at:
                    server.execute(_END_TRANSACTION, [name])
                self._cut_at.clear()
        except (psycopg.Error, OSError):
            self._cut(late, "it stopped answering")
            given_up = time.monotonic() - LOCK_WAIT_SECONDS  # the server has ended those by itself
            self._cut_at = {name: at for name, at in self._cut_at.items() if at > given_up}

    @contextmanager
    def _second_connection(self) -> Iterator[psycopg.Connection[Any]]:
        with (
            closing(psycopg.connect(autocommit=True, prepare_threshold=None, **self._parameters)) as server,
            socket.socket(fileno=os.dup(server.fileno())) as its_socket,
        ):
            deadline = threading.Timer(LATE_SECONDS, _shut, [its_socket.fileno()])
            deadline.start()
            try:
                yield server
            finally:
                deadline.cancel()
                deadline.join()

    def _cut(self, waits: list[_Wait], cause: str) -> None:
        with self._lock:
            for wait in self._waits.intersection(waits):
                wait.cut_because = cause
                _shut(wait.socket)
                self._cut_at[wait.name] = time.monotonic()


def _cause_to_cut(wait: _Wait, sessions: list[tuple[bool, bool]]) -> str | None:
    waited = time.monotonic() - wait.since
    if waited > LOCK_WAIT_SECONDS and any(is_locked_out for is_locked_out, _ in sessions):
        return f"another change has held its lock for {LOCK_WAIT_SECONDS} seconds"
    if waited > _LONGEST_STATEMENT_SECONDS:
        return f"a statement took more than {_LONGEST_STATEMENT_SECONDS} seconds"
    if not sessions and waited < _UNLISTED_SECONDS:
        return None
    wait.strikes = 0 if any(is_working for _, is_working in sessions) else wait.strikes + 1
    return "it stopped answering" if wait.strikes >= _STRIKES else None


def _shut(descriptor: int) -> None:
    """Wakes the thread that waits on this socket, which closing it would not."""
    with suppress(OSError):
        borrowed = socket.socket(fileno=descriptor)
        try:
            borrowed.shutdown(socket.SHUT_RDWR)
        finally:
            borrowed.detach()
