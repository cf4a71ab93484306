"""Copy a whole store: to a backup file, back from one, or into PostgreSQL.

The source is read at one moment while its service goes on, and the target changes in one transaction.
"""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, Final

from sqlalchemy import Column, Connection, MetaData, Table, Text, delete, insert, select

from bayesgate.errors import BadTableError, ConflictError, InvalidInputError, UnavailableError
from bayesgate.store import files, ledger, schema, secrets_file, versions
from bayesgate.store.database import open_sqlite
from bayesgate.store.store import Store, is_begun
from bayesgate.store.versions import TableStorage

_ROWS_AT_ONCE: Final = 500

# Only in backups: without its tokens a restored store would lock out the relays that feed it.
_tokens: Final = Table("tokens", MetaData(), Column("name", Text), Column("token", Text))


def copy_store(source: Store, target: Store, *, replace: bool = False) -> dict[str, Any]:
    with source.database.snapshot() as origin, target.database.creating() as db, ExitStack() as drafts:
        if not is_begun(origin):
            raise InvalidInputError("the source holds no bayesgate store")
        if is_begun(db):
            if not replace:
                raise ConflictError("the target already holds a store; nothing was changed")
            ledger.lock_head(db)
        head = ledger.read_head(origin)
        tables = {}
        for version in (stored := versions.listed(origin)):
            with files.disk_errors(), source.tables.fetch(origin, version).open("rb") as file:
                drafted = files.draft(target.tables.folder, versions.chunks_of(file))
                tables[version.number] = drafts.enter_context(drafted)
        for table in schema.metadata.sorted_tables:
            if table is not schema.head:
                db.execute(delete(table))
        for table in (schema.ledger, schema.readings, schema.tallies):
            _copy_rows(origin, db, table)
        # Updated in place where it exists, so that a writer who waits for the row still finds it.
        new_head = head._replace(history=secrets.token_hex(8))._asdict()
        db.execute((schema.head.update() if is_begun(db) else insert(schema.head)).values(new_head))
        for version in stored:
            target.tables.add(db, version, tables[version.number])
        db.commit()
    return {"revision": head.revision, "versions": len(stored)}


def back_up(store: Store, path: Path) -> dict[str, Any]:
    if path.exists():
        raise ConflictError(f"{path} exists already; a backup never overwrites a file")
    with files.draft(path.parent) as drafted:
        with _backup_at(drafted, store.folder) as backup:
            copied = copy_store(store, backup)
            with backup.database.connect() as db:
                _tokens.create(db)
                for name, token in secrets_file.stored(store.folder).items():
                    db.execute(insert(_tokens).values(name=name, token=token))
                db.commit()
        files.publish(drafted, path)
    return copied


def restore(path: Path, store: Store) -> dict[str, Any]:
    with _backup_at(path, store.folder) as backup:
        copied = copy_store(backup, store, replace=True)
        with backup.database.connect() as db:
            for name, token in db.execute(select(_tokens)):
                secrets_file.keep(store.folder, name, token)
    return copied


def check_backup(path: Path, scratch: Path) -> None:
    if not path.is_file():
        raise InvalidInputError(f"{path}: there is no such file")
    try:
        with _backup_at(path, scratch) as backup, backup.database.connect() as db:
            if db.exec_driver_sql("PRAGMA quick_check").scalar() != "ok":
                raise InvalidInputError(f"{path} is damaged")
            db.execute(select(_tokens))
            ledger.read_head(db)
            for version in versions.listed(db):
                backup.tables.load(db, version)
    except (UnavailableError, BadTableError) as error:
        raise InvalidInputError(f"{path} is not a whole bayesgate backup: {error}") from error


@contextmanager
def _backup_at(path: Path, scratch: Path) -> Iterator[Store]:
    """A backup is a store in a single SQLite file."""
    with (
        files.disk_errors(),
        tempfile.TemporaryDirectory(dir=scratch) as cache,
        closing(open_sqlite(path, journal="DELETE")) as database,
    ):
        yield Store(Path(cache), database, TableStorage(Path(cache), in_database=True))


def _copy_rows(origin: Connection, db: Connection, table: Table) -> None:
    rows = origin.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE))
    for page in rows.mappings().partitions():
        db.execute(insert(table), [dict(row) for row in page])
