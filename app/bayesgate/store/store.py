"""A store: a folder, with its database inside it or in PostgreSQL."""

from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, inspect, select

from bayesgate.errors import DamagedStoreError, InvalidInputError
from bayesgate.store import schema
from bayesgate.store.databases.database import Database
from bayesgate.store.databases.sqlite import SqliteDatabase
from bayesgate.store.folder import CACHE, LEDGER, VERSIONS
from bayesgate.store.queries.ledger import LOST_HEAD, check_format
from bayesgate.store.queries.versions import TableStorage
from bayesgate.store.reserve import Reserve


class Store(NamedTuple):
    folder: Path
    database: Database
    tables: TableStorage

    @property
    def is_embedded(self) -> bool:
        return not self.tables.in_database

    @property
    def reserve(self) -> Reserve:
        return Reserve(self.folder)


def open_store(folder: Path, database_url: str | None) -> Store:
    """Creates no file and connects to nothing, so that a node can start while its database is away."""
    if database_url:
        return Store(folder, _postgres(database_url), TableStorage(folder / CACHE, in_database=True))
    return Store(folder, SqliteDatabase(folder / LEDGER), TableStorage(folder / VERSIONS, in_database=False))


def format_of(db: Connection) -> int | None:
    """None if the database holds no store. One from a later release is refused."""
    catalog = inspect(db)
    # Asked for first: a store that another process begins meanwhile then has its head too.
    has_ledger = catalog.has_table(schema.ledger.name)
    found = db.scalar(select(schema.head.c.format)) if catalog.has_table(schema.head.name) else None
    if found is None and has_ledger:
        raise DamagedStoreError(LOST_HEAD)
    if found and found > schema.STORE_FORMAT:
        check_format(found)
    return found


def _postgres(url: str) -> Database:
    try:
        from bayesgate.store.databases.postgres import PostgresDatabase
    except ImportError:
        raise InvalidInputError("PostgreSQL needs the `postgres` extra: pip install '.[postgres]'") from None
    return PostgresDatabase(url)
