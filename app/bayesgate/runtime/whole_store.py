"""Back up, restore, move or downgrade a whole store, whether or not a service is running.

A store is replaced in one transaction, and what it held is always kept. Writers are shut out from before
the safety backup until the commit, so each report is in one or the other.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from bayesgate.admin.controls import stored_position
from bayesgate.clock import now
from bayesgate.errors import ConflictError, DamagedStoreError, NotFoundError
from bayesgate.runtime.control import wait_for_service
from bayesgate.settings import Settings
from bayesgate.store import files, migrations, schema
from bayesgate.store.copying import TOKENS, Source, opened_backup
from bayesgate.store.databases.sqlite import is_intact
from bayesgate.store.folder import LEDGER, keep_token, refuse_a_clusters
from bayesgate.store.store import Store
from bayesgate.telemetry.delivery_log import DeliveryLog


def back_up(settings: Settings, path: Path) -> dict[str, Any]:
    """The store is only read: one of an earlier format is not upgraded by this."""
    if path.exists():
        raise ConflictError(f"{path} exists already; a backup never overwrites a file")
    with _opened(settings) as store, _one_moment(store) as source:
        return source.back_up(path, store.folder) | {"file": str(path)}


def restore(settings: Settings, path: Path, *, force: bool) -> dict[str, Any]:
    refusal = f"{settings.store} holds a store already; --force keeps a copy of it and replaces it"
    with _opened(settings) as store, opened_backup(path) as backup:
        restored = _replace(store, backup.checked(), refusal=None if force else refusal)
        for name, token in backup.db.execute(TOKENS.select()):
            keep_token(store.folder, name, token)
        head = stored_position(store).head
        wait_for_service(store.folder, head.history, head.revision)
    return restored


def downgrade(settings: Settings, path: Path | None) -> dict[str, Any]:
    """Restore the backup from before the upgrade, and leave it in its own format."""
    with _opened(settings) as store:
        if not (path := path or store.way_back).exists():
            raise NotFoundError(
                f"{path} is not there. The node that upgraded the store wrote it into its own folder; "
                "any backup from before the upgrade will do as well"
            )
        with opened_backup(path) as backup:
            if (earlier := migrations.format_of(backup.db)) == schema.STORE_FORMAT:
                raise ConflictError(f"{path} is from after the upgrade: an earlier release cannot read it")
            store.required_format()
            restored = _replace(store, backup.checked(), keep_format=True)
        # The service may have had its log on, whatever this command's settings say.
        logging = settings.model_copy(update={"delivery_log": True})
        with closing(DeliveryLog(logging, store, lambda _: None)) as log:
            log.downgrade()
    return {"format": earlier} | restored


def migrate(settings: Settings, database_url: str) -> dict[str, Any]:
    embedded, target = Store(settings.store, None), Store(settings.store, database_url)
    with closing(embedded.database), closing(target.database), _one_moment(embedded) as source:
        copied = _replace(target, source, refusal="the target already holds a store; nothing was changed")
    return {name: value for name, value in copied.items() if value is not None}


@contextmanager
def _opened(settings: Settings) -> Iterator[Store]:
    if not settings.database_url:
        refuse_a_clusters(settings.store)
    with closing((store := Store(settings.store, settings.database_url)).database):
        yield store


@contextmanager
def _one_moment(store: Store) -> Iterator[Source]:
    store.required_format()
    with store.database.snapshot() as db:
        yield Source(db, store.tables).checked()


def _replace(
    store: Store, source: Source, *, refusal: str | None = None, keep_format: bool = False
) -> dict[str, Any]:
    """With a `refusal`, only where there is no store yet."""
    saved_as = moved_to = None
    if (is_damaged := _is_damaged(store)) and refusal:
        raise ConflictError(refusal)
    files.private_folder(store.folder)
    if is_damaged and store.is_embedded:
        store.database.close()
        # The log goes first: left beside a new database, it would be replayed into that.
        side_files = [store.folder / (LEDGER + ending) for ending in ("-wal", "-shm", "")]
        moved_to = str(files.set_aside(store.folder, "damaged", [*side_files, store.tables.folder]))
    with store.database.exclusive() as db:
        if is_damaged and not store.is_embedded:
            moved_to = _set_aside_tables(db)
        elif migrations.format_of(db):
            if refusal:
                raise ConflictError(refusal)
            saved_as = str(store.folder / f"before-restore-{now():.3f}.backup")
            Source(db, store.tables).back_up(Path(saved_as), store.folder)
        copied = source.copy_to(db, store.tables)
        if not keep_format:
            migrations.migrate_rows(db, store.tables)
        db.commit()
    with store.database.exclusive() as db:  # no writer may be adding a table meanwhile
        store.tables.settle(db)
    store.database.forget_deleted()  # such as the excerpts in a backup of format 2
    return copied | {"replaced_store_saved_as": saved_as, "damaged_store_moved_to": moved_to}


def _is_damaged(store: Store) -> bool:
    try:
        if store.format() is None:
            return bool(store.tables.numbered_files())
        with store.database.connect() as db:
            is_complete = all(migrations.columns_in(db, table.name) for table in schema.IN_EVERY_FORMAT)
            return not is_complete or (store.is_embedded and not is_intact(db))
    except DamagedStoreError:
        return True


def _set_aside_tables(db: Connection) -> str:
    aside = f"damaged_{now():.0f}"
    db.exec_driver_sql(f"CREATE SCHEMA {aside}")
    for name in schema.metadata.tables:
        db.exec_driver_sql(f"ALTER TABLE IF EXISTS {name} SET SCHEMA {aside}")
    return f"the schema {aside}"
