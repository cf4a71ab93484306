"""Back up, restore or move a whole store, whether or not a service is running."""

from contextlib import closing
from pathlib import Path
from typing import Any

from bayesgate.clock import now
from bayesgate.errors import ConflictError
from bayesgate.runtime.shell import keeping, wait_until_served
from bayesgate.settings import Settings
from bayesgate.store import transfer
from bayesgate.store.store import is_begun, open_store


def back_up(settings: Settings, path: Path) -> dict[str, Any]:
    with keeping(settings) as keeper:
        return transfer.back_up(keeper.store, path) | {"file": str(path)}


def restore(settings: Settings, path: Path, *, force: bool) -> dict[str, Any]:
    """What is replaced is backed up first, so that a restore too can be undone."""
    store = open_store(settings.store, settings.database_url)
    with closing(store.database):
        with store.database.connect() as db:
            in_use = is_begun(db)
        if in_use and not force:
            raise ConflictError(
                f"{settings.store} holds a store already; --force backs it up and replaces it"
            )
        transfer.check_backup(path, store.folder)
        replaced = store.folder / f"before-restore-{now():.3f}.backup" if in_use else None
        if replaced:
            transfer.back_up(store, replaced)
        restored = transfer.restore(path, store)
        wait_until_served(store)
    return restored | {"replaced_store_saved_as": replaced and str(replaced)}


def migrate(settings: Settings, database_url: str) -> dict[str, Any]:
    with keeping(settings.model_copy(update={"database_url": None})) as keeper:
        target = open_store(settings.store, database_url)
        with closing(target.database):
            return transfer.copy_store(keeper.store, target)
