"""A store: a folder, with its database inside it or in PostgreSQL."""

from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, inspect, select

from bayesgate.store import files, schema
from bayesgate.store.database import Database, open_postgres, open_sqlite
from bayesgate.store.versions import TableStorage


class Store(NamedTuple):
    folder: Path
    database: Database
    tables: TableStorage


def ledger_path(folder: Path) -> Path:
    return folder / "ledger.sqlite"


def open_store(folder: Path, database_url: str | None) -> Store:
    """Connects only when first used, so that a node can start while its database is away."""
    files.private_folder(folder)
    if database_url:
        return Store(folder, open_postgres(database_url), TableStorage(folder / "cache", in_database=True))
    with files.disk_errors():
        database = open_sqlite(ledger_path(folder))
    return Store(folder, database, TableStorage(folder / "versions", in_database=False))


def is_begun(db: Connection) -> bool:
    return inspect(db).has_table(schema.head.name) and db.scalar(select(schema.head.c.format)) is not None
