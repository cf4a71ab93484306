"""Connections to SQLite or PostgreSQL: all that differs between the two is in this file.

A database that is full, damaged or away raises UnavailableError, and the transaction is undone.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite

from bayesgate.errors import InvalidInputError, UnavailableError
from bayesgate.store import schema

# Longer than the slowest change, a large revoke, during which other writers wait.
_LOCK_WAIT_SECONDS: Final = 60
_SCHEMA_LOCK_KEY: Final = 0x62617965


class Database:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._is_sqlite = engine.dialect.name == "sqlite"

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """What is not committed on this connection is rolled back."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            # SQLite says no more than this when it has no room for its side files.
            hint = " (is the disk full?)" if cause == "disk I/O error" else ""
            raise UnavailableError(f"the store's database failed: {cause}{hint}") from error

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Every read sees one moment, while writers go on."""
        with self.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self._is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def creating(self) -> Iterator[Connection]:
        """Create missing tables, shutting out other processes that start at the same moment."""
        with self.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN IMMEDIATE" if self._is_sqlite else f"SELECT pg_advisory_xact_lock({_SCHEMA_LOCK_KEY})"
            )
            schema.metadata.create_all(connection)
            yield connection

    def forget_deleted(self) -> None:
        """SQLite's log still holds the text of deleted rows. This gives up at once if it is in use."""
        if self._is_sqlite:
            with self.connect() as connection:
                for pragma in (
                    "busy_timeout=0",
                    "wal_checkpoint(TRUNCATE)",
                    f"busy_timeout={_LOCK_WAIT_SECONDS}000",
                ):
                    connection.exec_driver_sql(f"PRAGMA {pragma}").all()

    def close(self) -> None:
        self._engine.dispose()


def upsert_into(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def open_sqlite(path: Path, *, journal: str = "WAL") -> Database:
    # SQLite gives its side files the mode of this one.
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": _LOCK_WAIT_SECONDS},
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        connection.executescript(
            f"PRAGMA journal_mode={journal}; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON;"
            f"PRAGMA journal_size_limit={16 << 20};"
        )

    return Database(engine)


def open_postgres(url: str) -> Database:
    if not url.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise InvalidInputError("the database URL must begin with postgresql://")
    try:
        engine = create_engine(
            make_url(url).set(drivername="postgresql+psycopg"),
            connect_args={"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 10},
            hide_parameters=True,
        )
    except ImportError:
        raise InvalidInputError("PostgreSQL needs the `postgres` extra: pip install '.[postgres]'") from None
    except (exc.ArgumentError, ValueError):
        raise InvalidInputError("the database URL is not postgresql://user:password@host:port/name") from None

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        # A node that freezes while it holds the head row must not stop the others for ever.
        connection.execute(
            f"SET lock_timeout = '{_LOCK_WAIT_SECONDS}s';"
            f"SET idle_in_transaction_session_timeout = '{5 * _LOCK_WAIT_SECONDS}s'"
        )
        connection.commit()

    return Database(engine)
