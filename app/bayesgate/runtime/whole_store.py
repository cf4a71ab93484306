"""Back up, restore, move or downgrade a whole store, whether or not a service is running."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from bayesgate.admin.controls import stored_position
from bayesgate.errors import ConflictError, NotFoundError
from bayesgate.runtime.control import wait_for_service
from bayesgate.settings import Settings
from bayesgate.store import migrations, opening, schema
from bayesgate.store.backups import backup_file, restoring
from bayesgate.store.backups.copying import Side, copy_store
from bayesgate.store.store import Store, format_of, open_store
from bayesgate.telemetry.delivery_log import DeliveryLog


def back_up(settings: Settings, path: Path) -> dict[str, Any]:
    """The store is only read: one of an earlier format is not upgraded by this."""
    if path.exists():
        raise ConflictError(f"{path} exists already; a backup never overwrites a file")
    with _opened(settings.store, settings.database_url) as store:
        opening.refuse_a_clusters_folder(store)
        with _one_moment(store) as source:
            copied = backup_file.write(source, store.folder, path, unsound=backup_file.unsound_tables(source))
    return copied.summary() | {"file": str(path)}


def restore(settings: Settings, path: Path, *, force: bool) -> dict[str, Any]:
    with _opened(settings.store, settings.database_url) as store:
        restored = restoring.restore(path, store, force=force)
        head = stored_position(store).head
        wait_for_service(store.folder, head.history, head.revision)
    return restored


def downgrade(settings: Settings, path: Path | None) -> dict[str, Any]:
    """Restore the backup from before the upgrade, and leave it in its own format."""
    path = path or opening.way_back(settings.store)
    if not path.exists():
        raise NotFoundError(
            f"{path} is not there. The node that upgraded the store wrote it into its own folder; "
            "any backup from before the upgrade will do as well"
        )
    with backup_file.opened(path) as backup:
        earlier = format_of(backup.db)
    if earlier == schema.STORE_FORMAT:
        raise ConflictError(f"{path} is from after the upgrade: an earlier release cannot read it")
    with _opened(settings.store, settings.database_url) as store:
        opening.refuse_a_clusters_folder(store)
        opening.require_format(store)
        restored = restoring.restore(path, store, force=True, keep_format=True)
        # The service may have had its log on, whatever this command's settings say.
        logging = settings.model_copy(update={"delivery_log": True})
        with closing(DeliveryLog(logging, store, lambda _: None)) as log:
            log.downgrade()
    return {"format": earlier} | restored


def migrate(settings: Settings, database_url: str) -> dict[str, Any]:
    with (
        _opened(settings.store, None) as embedded,
        _opened(settings.store, database_url) as target,
        _one_moment(embedded) as source,
    ):
        unsound = backup_file.unsound_tables(source)
        with target.database.exclusive() as db:
            if format_of(db) is not None:
                raise ConflictError("the target already holds a store; nothing was changed")
            copied = copy_store(source, Side(db, target.tables), unsound=unsound)
            migrations.migrate_rows(db, target.tables, copied.format)
            db.commit()
    return copied.summary()


@contextmanager
def _opened(folder: Path, database_url: str | None) -> Iterator[Store]:
    store = open_store(folder, database_url)
    with closing(store.database):
        yield store


@contextmanager
def _one_moment(store: Store) -> Iterator[Side]:
    opening.require_format(store)
    with store.database.snapshot() as db:
        yield Side(db, store.tables)
