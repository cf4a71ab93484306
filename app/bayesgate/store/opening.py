"""Make sure that a store is there, is the right one, and has this release's format.

A new store is begun only where there is no trace of an earlier one. A refusal touches nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from sqlalchemy import Connection

from bayesgate.errors import ConflictError, NotFoundError
from bayesgate.store import files, ledger, migrations, schema, upkeep
from bayesgate.store.errors import DamagedStoreError
from bayesgate.store.sqlite import HOW_TO_RECOVER, SqliteDatabase
from bayesgate.store.store import CACHE, LOCAL_COPY, Store, format_of, ledger_path

# There while a store is begun, so that the table of a killed first start is not taken for a lost store's.
_BEGINNING: Final = ".beginning"


def open_existing(store: Store) -> None:
    """Check the store, and upgrade it if it is older. NotFoundError if none was ever there."""
    refuse_a_clusters_folder(store)
    if require_format(store) < schema.STORE_FORMAT:
        from bayesgate.store.upgrading import upgrade

        upgrade(store)
    with store.database.connect() as db:
        head = ledger.read_head(db)
    if (store.folder / _BEGINNING).exists():
        (store.folder / _BEGINNING).unlink(missing_ok=True)
    upkeep.set_aside_unlisted_tables(store, head)


@contextmanager
def beginning(store: Store) -> Iterator[Connection | None]:
    """A transaction with empty tables, for the caller to fill and commit. None if another came first."""
    with files.disk_errors():
        (files.private_folder(store.folder) / _BEGINNING).touch(0o600)
    with store.database.exclusive() as db:
        if format_of(db) is None:
            migrations.complete_schema(db)
            yield db
        else:
            yield None
    (store.folder / _BEGINNING).unlink(missing_ok=True)


def require_format(store: Store) -> int:
    """The format of a store that exists, and that this release reads or can upgrade."""
    # Looked for first: another process may be beginning the store at this moment.
    has_traces = _has_traces(store)
    found = stored_format(store)
    if found is None:
        raise _lost(store) if has_traces else _absent(store)
    if found > schema.STORE_FORMAT:
        ledger.check_format(found)
    return found


def stored_format(store: Store) -> int | None:
    if isinstance(store.database, SqliteDatabase) and not store.database.exists():
        return None
    store.reserve.make_room_to_start()
    with store.database.connect() as db:
        return format_of(db)


def refuse_a_clusters_folder(store: Store) -> None:
    """A command that lacks the cluster's URL would succeed against a stray or outdated store."""
    if isinstance(store.database, SqliteDatabase) and _belongs_to_a_cluster(store.folder):
        raise ConflictError(
            f"{store.folder} belongs to a PostgreSQL cluster, and no database URL is given: set "
            f"BAYESGATE_DATABASE_URL or --database-url. To keep an embedded store in this folder instead, "
            f"remove {LOCAL_COPY} and {CACHE}/ from it"
        )


def _belongs_to_a_cluster(folder: Path) -> bool:
    with files.disk_errors():
        return (folder / LOCAL_COPY).exists() or (
            (folder / CACHE).is_dir() and not ledger_path(folder).exists()
        )


def _has_traces(store: Store) -> bool:
    if not isinstance(store.database, SqliteDatabase):
        return (store.folder / LOCAL_COPY).exists()
    return bool(store.tables.numbered_files()) and not (store.folder / _BEGINNING).exists()


def _absent(store: Store) -> NotFoundError:
    place = store.folder if isinstance(store.database, SqliteDatabase) else "the database"
    return NotFoundError(f"there is no store in {place}: `bayesgate serve` or `train` begins one")


def _lost(store: Store) -> DamagedStoreError:
    if isinstance(store.database, SqliteDatabase):
        return DamagedStoreError(
            f"{store.database.path} is missing or empty, though {store.tables.folder} holds tables. "
            f"Nothing was changed. {HOW_TO_RECOVER}. Without a backup, move the folder aside, start a new "
            "store, and bring the newest table over with `bayesgate models import` and `models activate`"
        )
    return DamagedStoreError(
        f"the database holds no store, though this node has served from one. Nothing was changed. Check the "
        f"database URL, or run `bayesgate restore BACKUP`. Without a backup, move {store.folder} aside, "
        f"start a new store, and bring its {LOCAL_COPY} over with `bayesgate models import` and "
        "`models activate`"
    )
