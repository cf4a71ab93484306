"""The embedded database: one SQLite file, which is never created by merely opening it."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

from sqlalchemy import Connection, NullPool, StaticPool, create_engine

from bayesgate.errors import DamagedStoreError, DiskFullError, UnavailableError
from bayesgate.store import files
from bayesgate.store.databases.database import LOCK_WAIT_SECONDS, Database
from bayesgate.store.folder import HOW_TO_RECOVER, has_content

_HURRIED_WAIT_SECONDS: Final = 1
_LOG_BYTES: Final = 16 << 20
_PRIMARY_CODE: Final = 0xFF
_MOST_IDLE: Final = 5
_CLEARING_TRIES: Final = 15
_CLEARING_PAUSE_SECONDS: Final = 0.03


class SqliteDatabase(Database):
    _DRIVER_ERROR = sqlite3.Error
    _BEGIN_SNAPSHOT = "BEGIN"

    def __init__(
        self, path: Path, *, journal: str = "WAL", page_bytes: int = 4096, read_only: bool = False
    ) -> None:
        self.path = path.absolute()
        self._layout = f"PRAGMA page_size={page_bytes}; PRAGMA journal_mode={journal}"
        self._uri = f"{self.path.as_uri()}?mode={'ro' if read_only else 'rw'}"
        self._inode: int | None = None
        self._idle: list[Connection] = []
        self._wait_seconds = LOCK_WAIT_SECONDS
        super().__init__(
            create_engine(
                "sqlite://", creator=self._open, poolclass=NullPool, paramstyle="named", hide_parameters=True
            )
        )

    def forget_deleted(self) -> None:
        """SQLite's log still holds the text of deleted rows.

        Waiting for it would hold writers up, so this tries a few times, and then leaves it to the next call.
        """
        with self.connect() as connection:
            self._set_wait(connection, 0)
            try:
                for _ in range(_CLEARING_TRIES):
                    is_busy, _, _ = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()
                    if not is_busy:
                        break
                    time.sleep(_CLEARING_PAUSE_SECONDS)
            finally:
                self._set_wait(connection, self._wait_seconds)

    def hurry(self) -> None:
        self._wait_seconds = _HURRIED_WAIT_SECONDS

    def close(self) -> None:
        """Connections that are in use close when they are given back."""
        idle, self._idle = self._idle, []
        with suppress(IndexError):
            while True:
                idle.pop().close()

    def create(self) -> None:
        # Two processes that set the journal mode at once do not wait for each other: one fails.
        with files.locked(self.path.parent):
            if has_content(self.path):
                return
            # SQLite gives its side files the mode of this one.
            os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))
            connection = sqlite3.connect(self._uri, uri=True)
            try:
                connection.executescript(f"{self._layout}; PRAGMA user_version=0")
            except sqlite3.Error as error:
                raise self._failure(error) from error
            finally:
                connection.close()

    def _lock_all(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._uri, uri=True, timeout=self._wait_seconds, check_same_thread=False)
        try:
            connection.executescript(
                f"PRAGMA synchronous=FULL; PRAGMA secure_delete=ON; PRAGMA journal_size_limit={_LOG_BYTES}"
            )
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    @contextmanager
    def _borrowed(self) -> Iterator[Connection]:
        """The one that was used last, whose page cache is still valid.

        SQLAlchemy's pool would cost more than a report's statements do.
        """
        self._check_file()
        idle = self._idle
        try:
            connection = idle.pop()
        except IndexError:
            connection = self._engine.connect()
        try:
            if self._wait_seconds != LOCK_WAIT_SECONDS:
                self._set_wait(connection, self._wait_seconds)
            yield connection
        finally:
            self._give_back(connection, idle)

    def _give_back(self, connection: Connection, idle: list[Connection]) -> None:
        is_kept = False
        try:
            connection.rollback()
            # After a commit that failed, SQLAlchemy takes the transaction for ended, and SQLite may not.
            if not connection.invalidated:
                connection.connection.rollback()
                is_kept = idle is self._idle and len(idle) < _MOST_IDLE
        finally:
            if is_kept:
                idle.append(connection)
            else:
                connection.close()

    def _check_file(self) -> None:
        """An open connection would go on writing to a file that was removed or replaced."""
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            status = None
        except OSError as error:
            raise files.disk_failure(error) from error
        if not (status and status.st_size):
            raise DamagedStoreError(f"{self.path} is missing or empty. {HOW_TO_RECOVER}")
        if status.st_ino != self._inode:
            self._inode = status.st_ino
            self.close()

    @staticmethod
    def _set_wait(connection: Connection, seconds: int) -> None:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={seconds * 1000}").all()

    def _failure(self, error: Exception) -> UnavailableError:
        code = getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return DamagedStoreError(f"{self.path} is damaged ({error}). {HOW_TO_RECOVER}")
        if code == sqlite3.SQLITE_FULL:
            return DiskFullError(f"the store's database failed: {error}")
        # SQLite says no more than this when it has no room for its side files.
        if code == sqlite3.SQLITE_IOERR:
            return DiskFullError(f"the store's database failed: {error} (is the disk full?)")
        return super()._failure(error)


class MemoryDatabase(Database):
    """For one thread at a time."""

    _DRIVER_ERROR = sqlite3.Error

    def __init__(self) -> None:
        options = {"poolclass": StaticPool, "paramstyle": "named", "hide_parameters": True}
        super().__init__(create_engine("sqlite://", connect_args={"check_same_thread": False}, **options))

    def create(self) -> None:
        """It has no file."""

    def forget_deleted(self) -> None:
        """It has no file."""

    def hurry(self) -> None:
        """It never waits."""

    def _lock_all(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")
