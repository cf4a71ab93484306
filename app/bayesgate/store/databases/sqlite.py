"""The embedded database: one SQLite file, which is never created by merely opening it."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

from sqlalchemy import Connection, QueuePool, create_engine

from bayesgate.errors import DamagedStoreError, DiskFullError, UnavailableError
from bayesgate.store import files
from bayesgate.store.databases.database import LOCK_WAIT_SECONDS, Database
from bayesgate.store.folder import HOW_TO_RECOVER

_HURRIED_WAIT_SECONDS: Final = 1
_LOG_BYTES: Final = 16 << 20
_SETTINGS: Final = f"PRAGMA synchronous=FULL; PRAGMA secure_delete=ON; PRAGMA journal_size_limit={_LOG_BYTES}"
_CLEARING_TRIES: Final = 15
_CLEARING_PAUSE_SECONDS: Final = 0.03


class SqliteDatabase(Database):
    def __init__(
        self, path: Path, *, journal: str = "WAL", page_bytes: int = 4096, read_only: bool = False
    ) -> None:
        self.path = path.absolute()
        self._layout = f"PRAGMA page_size={page_bytes}", f"PRAGMA journal_mode={journal}"
        self._uri = f"{self.path.as_uri()}?mode={'ro' if read_only else 'rw'}"
        self._log = self.path.with_name(f"{self.path.name}-wal")
        self._cleared_log_bytes = 2 * page_bytes  # one page, with its headers
        self._inode: int | None = None
        self._wait_seconds = LOCK_WAIT_SECONDS
        # The connection that was used last comes first, since its page cache is still valid.
        pool = {"poolclass": QueuePool, "pool_use_lifo": True, "max_overflow": -1}
        super().__init__(create_engine("sqlite://", creator=self._open, hide_parameters=True, **pool))

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        self._check_file()
        with super().connect() as connection:
            yield connection

    def forget_deleted(self, *, thoroughly: bool = False) -> None:
        """SQLite's log still holds the text of deleted rows. A long read leaves it to the next call."""
        if thoroughly:  # where a row was moved to another page, a copy may remain that deleting does not wipe
            with self.connect() as connection:
                connection.exec_driver_sql("VACUUM")
        for _ in range(_CLEARING_TRIES):
            with self.connect() as writer, self.connect() as checkpointer:
                self._clear_log(writer, checkpointer)
            if files.size_of(self._log) < self._cleared_log_bytes:
                return
            time.sleep(_CLEARING_PAUSE_SECONDS)

    def _clear_log(self, writer: Connection, checkpointer: Connection) -> None:
        """Before SQLite 3.51.3, a commit during a checkpoint can corrupt the file (the WAL-reset bug).

        So writers are shut out here. A TRUNCATE checkpoint would go ahead when it cannot get their lock.
        """
        self._lock_all(writer)
        is_busy, logged, copied = checkpointer.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").one()
        writer.rollback()
        if not is_busy and copied == logged > 0:
            # The next write begins the log again, and cuts it to this limit.
            writer.exec_driver_sql("PRAGMA journal_size_limit=0").all()
            try:
                writer.exec_driver_sql("PRAGMA user_version=0")
            finally:
                writer.exec_driver_sql(f"PRAGMA journal_size_limit={_LOG_BYTES}").all()

    def hurry(self) -> None:
        self._wait_seconds = _HURRIED_WAIT_SECONDS
        self.close()  # new connections get the shorter wait

    def create(self) -> None:
        # Two processes that set the journal mode at once do not wait for each other: one fails.
        with files.opened_folder(self.path.parent) as folder:
            fcntl.flock(folder, fcntl.LOCK_EX)
            if files.size_of(self.path):
                return
            # SQLite gives its side files the mode of this one.
            os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))
            with super().connect() as connection:
                for statement in (*self._layout, "PRAGMA user_version=0"):
                    connection.exec_driver_sql(statement).close()

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._uri, uri=True, timeout=self._wait_seconds, check_same_thread=False)
        try:
            return connection.executescript(_SETTINGS).connection
        except sqlite3.Error:
            connection.close()
            raise

    def _check_file(self) -> None:
        """An open connection would go on writing to a file that was removed or replaced."""
        status = None
        with files.disk_errors(), suppress(FileNotFoundError):
            status = os.stat(self.path)
        if not (status and status.st_size):
            raise DamagedStoreError(f"{self.path} is missing or empty. {HOW_TO_RECOVER}")
        if status.st_ino != self._inode:
            self._inode = status.st_ino
            self.close()

    def _failure(self, error: Exception) -> UnavailableError:
        if is_damage(error):
            cause = str(error).partition(" with text")[0]  # which may be private
            return DamagedStoreError(f"{self.path} is damaged ({cause}). {HOW_TO_RECOVER}")
        # SQLite says no more than IOERR when it has no room for its side files.
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return DiskFullError(f"the store's database failed: {error} (is the disk full?)")
        return super()._failure(error)


def is_damage(error: object) -> bool:
    """SQLite notices a broken page, and the driver a text that is no longer UTF-8."""
    name = getattr(error, "sqlite_errorname", str(error))
    return name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "Could not decode"))


def is_intact(db: Connection) -> bool:
    return bool(db.exec_driver_sql("PRAGMA integrity_check(1)").scalar() == "ok")
