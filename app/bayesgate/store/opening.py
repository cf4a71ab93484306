"""Make sure that a store is there, is the right one, and has this release's format.

A new store is begun only where there is no trace of an earlier one. A refusal touches nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection

from bayesgate.errors import DamagedStoreError, DiskFullError, NotFoundError, UnavailableError
from bayesgate.log import log
from bayesgate.store import files, folder, migrations, schema, upkeep
from bayesgate.store.backups import backup_file
from bayesgate.store.backups.copying import Side
from bayesgate.store.folder import BEGINNING, LEDGER, LOCAL_COPY
from bayesgate.store.store import Store, format_of


def open_existing(store: Store) -> None:
    """Check the store, and upgrade it if it is older. NotFoundError if none was ever there."""
    refuse_a_clusters_folder(store)
    if require_format(store) < schema.STORE_FORMAT:
        _upgrade(store)
    if (store.folder / BEGINNING).exists():
        (store.folder / BEGINNING).unlink(missing_ok=True)
    upkeep.set_aside_unlisted_tables(store)


@contextmanager
def beginning(store: Store) -> Iterator[Connection | None]:
    """A transaction with empty tables, for the caller to fill and commit. None if another came first."""
    with files.disk_errors():
        (files.private_folder(store.folder) / BEGINNING).touch(0o600)
    with store.database.exclusive() as db:
        if format_of(db) is None:
            migrations.complete_schema(db)
            yield db
        else:
            yield None
    (store.folder / BEGINNING).unlink(missing_ok=True)


def require_format(store: Store) -> int:
    """The format of a store that exists, and that this release reads or can upgrade."""
    was_there = (
        folder.has_held_a_ledger(store.folder) if store.is_embedded else (store.folder / LOCAL_COPY).exists()
    )
    if (found := stored_format(store)) is not None:
        return found
    if was_there:
        raise folder.lost_ledger(store.folder) if store.is_embedded else _emptied_database(store)
    place = store.folder if store.is_embedded else "the database"
    raise NotFoundError(f"there is no store in {place}: `bayesgate serve` or `train` begins one")


def stored_format(store: Store) -> int | None:
    if store.is_embedded and not files.size_of(store.folder / LEDGER):
        return None
    store.reserve.make_room_to_start()
    with store.database.connect() as db:
        return format_of(db)


def refuse_a_clusters_folder(store: Store) -> None:
    if store.is_embedded:
        folder.refuse_a_clusters(store.folder)


def way_back(folder: Path) -> Path:
    return folder / f"before-format-{schema.STORE_FORMAT}.backup"


def _upgrade(store: Store) -> None:
    """In one transaction, after backing the store up as it was."""
    backup = way_back(files.private_folder(store.folder))
    try:
        with store.database.exclusive() as db:
            found = format_of(db)
            if found is None or found >= schema.STORE_FORMAT:
                return  # another process came first
            log("upgrading", format=found, to=schema.STORE_FORMAT, way_back=backup.absolute())
            migrations.complete_schema(db)
            migrations.convert_excerpts(db, store.tables)  # first, so that the backup holds none
            backup_file.write(Side(db, store.tables), store.folder, backup, unsound={})
            migrations.migrate_rows(db, store.tables, found)
            db.commit()
        store.database.forget_deleted()
    except DiskFullError as full:
        raise UnavailableError(
            f"the store was not upgraded, and is unchanged: {store.folder} needs room for a backup; {full}"
        ) from full


def _emptied_database(store: Store) -> DamagedStoreError:
    return DamagedStoreError(
        f"the database holds no store, though this node has served from one. Nothing was changed. Check the "
        f"database URL, or run `bayesgate restore BACKUP`. Without a backup, move {store.folder} aside, "
        f"start a new store, and bring its {LOCAL_COPY} over with `bayesgate models import` and "
        "`models activate`"
    )
