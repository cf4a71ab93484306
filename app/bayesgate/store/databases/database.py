"""What the store asks of a database. `sqlite.py` and `postgres.py` hold all that differs between the two.

A database that is full, damaged, silent or away raises UnavailableError, and the transaction is undone.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, Final

from sqlalchemy import Connection, Engine, StaticPool, create_engine, exc

from bayesgate.errors import UnavailableError

# Longer than the slowest change, a large revoke, during which other writers wait.
LOCK_WAIT_SECONDS: Final = 60


class Database:
    """With no engine, SQLite in memory, for one thread at a time. A file and a server each need more."""

    _DRIVER_ERROR: ClassVar[type[Exception]] = sqlite3.Error
    _BEGIN_SNAPSHOT: ClassVar[str] = "BEGIN"

    def __init__(self, engine: Engine | None = None) -> None:
        in_memory = "sqlite://?check_same_thread=false"
        self._engine = engine or create_engine(in_memory, poolclass=StaticPool, hide_parameters=True)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """What is not committed on this connection is rolled back."""
        pool = self._engine.pool
        try:
            with self._engine.connect() as connection:
                try:
                    yield connection
                finally:
                    connection.rollback()  # closing alone would skip this after a commit that failed
        except (exc.DBAPIError, exc.TimeoutError, self._DRIVER_ERROR) as error:
            raise self._failure(getattr(error, "orig", error)) from error
        finally:
            if pool is not self._engine.pool:  # `close` could not reach this connection while it was in use
                pool.dispose()

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Every read sees one moment, while writers go on."""
        with self.connect() as connection:
            connection.exec_driver_sql(self._BEGIN_SNAPSHOT)
            yield connection

    @contextmanager
    def exclusive(self) -> Iterator[Connection]:
        """One transaction that may create the database or change its schema, with all writers shut out."""
        self.create()
        with self.connect() as connection:
            self._lock_all(connection)
            yield connection

    def forget_deleted(self, *, thoroughly: bool = False) -> None:
        """Wipe what the database still holds of deleted rows, as far as a client can."""

    def hurry(self) -> None:
        """The process is stopping: from now on, wait for nothing longer than a few seconds."""

    def close(self) -> None:
        pool = self._engine.pool
        self._engine.dispose(close=False)  # first, so that `connect` notices
        pool.dispose()

    def create(self) -> None:
        """Make the database itself, where that is not the operator's to do."""

    def _lock_all(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def _failure(self, error: Exception) -> UnavailableError:
        cause = str(error).strip().partition("\n")[0]
        return UnavailableError(f"the store's database failed: {cause}")
