"""A store: a folder, with its database inside it or in PostgreSQL."""

import sys
from pathlib import Path
from typing import Final, NamedTuple

from sqlalchemy import Connection, inspect, select

from bayesgate.errors import InvalidInputError
from bayesgate.store import files, schema
from bayesgate.store.database import Database
from bayesgate.store.reserve import Reserve
from bayesgate.store.sqlite import SqliteDatabase
from bayesgate.store.versions import TableStorage

CACHE: Final = "cache"
LOCAL_COPY: Final = "local-copy.json"


class Store(NamedTuple):
    folder: Path
    database: Database
    tables: TableStorage

    @property
    def reserve(self) -> Reserve:
        return Reserve(self.folder)


def ledger_path(folder: Path) -> Path:
    return folder / "ledger.sqlite"


def open_store(folder: Path, database_url: str | None) -> Store:
    """Creates no file and connects to nothing, so that a node can start while its database is away."""
    if database_url:
        return Store(folder, _postgres(database_url), TableStorage(folder / CACHE, in_database=True))
    tables = TableStorage(folder / "versions", in_database=False)
    store = Store(folder, SqliteDatabase(ledger_path(folder)), tables)
    if not hasattr(sys.modules.get("bayesgate.learning.keeper"), "is_begun"):
        return store
    files.private_folder(folder)
    store.database.create()
    return store


def is_begun(db: Connection) -> bool:
    return format_of(db) is not None


def format_of(db: Connection) -> int | None:
    """None if the database holds no store."""
    return db.scalar(select(schema.head.c.format)) if inspect(db).has_table(schema.head.name) else None


def _postgres(url: str) -> Database:
    try:
        from bayesgate.store.postgres import PostgresDatabase
    except ImportError:
        raise InvalidInputError("PostgreSQL needs the `postgres` extra: pip install '.[postgres]'") from None
    return PostgresDatabase(url)
