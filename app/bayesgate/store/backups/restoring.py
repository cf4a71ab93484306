"""Make a store what a backup holds, in one transaction. What it held before is always kept.

Writers are shut out from before the safety backup until the commit, so each report is in one or the other.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, inspect

from bayesgate.clock import now
from bayesgate.errors import ConflictError, DamagedStoreError
from bayesgate.store import files, migrations, opening, schema
from bayesgate.store.backups import backup_file
from bayesgate.store.backups.copying import Side, copy_store
from bayesgate.store.folder import LEDGER
from bayesgate.store.store import Store, format_of


def restore(path: Path, store: Store, *, force: bool, keep_format: bool = False) -> dict[str, Any]:
    """With `keep_format` the store is left in the backup's format, for the release that wrote it."""
    opening.refuse_a_clusters_folder(store)
    with backup_file.opened(path) as backup:
        is_damaged = _is_damaged(store)
        if not force and (is_damaged or opening.stored_format(store) is not None):
            raise _in_use(store)
        unsound = backup_file.unsound_tables(backup)
        files.private_folder(store.folder)
        with _replacing(store, is_damaged, force) as (db, kept):
            copied = copy_store(backup, Side(db, store.tables), unsound=unsound)
            if not keep_format:
                migrations.migrate_rows(db, store.tables, copied.format)
            db.commit()
        with store.database.exclusive() as db:  # no writer may be adding a table meanwhile
            store.tables.settle(db)
        store.database.forget_deleted()  # such as the excerpts in a backup of format 2
        backup_file.restore_tokens(backup, store.folder)
    return copied.summary() | kept


@contextmanager
def _replacing(store: Store, is_damaged: bool, force: bool) -> Iterator[tuple[Connection, dict[str, Any]]]:
    """The locked transaction, and where the former store was put."""
    kept: dict[str, Any] = {"replaced_store_saved_as": None, "damaged_store_moved_to": None}
    if is_damaged and store.is_embedded:
        kept["damaged_store_moved_to"] = str(_set_aside_files(store))
    with store.database.exclusive() as db:
        if is_damaged and not store.is_embedded:
            kept["damaged_store_moved_to"] = f"the schema {_set_aside_tables(db)}"
        elif format_of(db) is not None:
            if not force:
                raise _in_use(store)
            safety = store.folder / f"before-restore-{now():.3f}.backup"
            # Unchecked, so that a damaged table is kept as it is.
            backup_file.write(Side(db, store.tables), store.folder, safety, unsound={})
            kept["replaced_store_saved_as"] = str(safety)
        yield db, kept


def _in_use(store: Store) -> ConflictError:
    return ConflictError(f"{store.folder} holds a store already; --force keeps a copy of it and replaces it")


def _is_damaged(store: Store) -> bool:
    try:
        if opening.stored_format(store) is None:
            return bool(store.tables.numbered_files())
        with store.database.connect() as db:
            if not all(inspect(db).has_table(table.name) for table in schema.IN_EVERY_FORMAT):
                return True
            return store.is_embedded and not backup_file.is_intact(db)
    except DamagedStoreError:
        return True


def _set_aside_files(store: Store) -> Path:
    store.database.close()
    # The log goes first: left beside a new database, it would be replayed into that.
    side_files = [store.folder / (LEDGER + ending) for ending in ("-wal", "-shm", "")]
    return files.set_aside(store.folder, "damaged", [*side_files, store.tables.folder])


def _set_aside_tables(db: Connection) -> str:
    aside = f"damaged_{now():.0f}"
    db.exec_driver_sql(f"CREATE SCHEMA {aside}")
    for name in schema.metadata.tables:
        db.exec_driver_sql(f"ALTER TABLE IF EXISTS {name} SET SCHEMA {aside}")
    return aside
