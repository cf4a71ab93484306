"""The service for one command: it works on the store directly, whether or not a server is running."""

import getpass
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from app.errors import ConflictError, NotFoundError
from app.model import Model
from app.service import catalog, switching
from app.service.change import Position
from app.service.judge import Judge
from app.service.keeper import Keeper
from app.service.moments import now
from app.service.presence import wait_for_service
from app.service.rebuilding import lineage_of
from app.service.site import Site
from app.service.state import State
from app.settings import Settings
from app.store import ledger, transfer
from app.store.store import Store, is_begun, ledger_path, open_store


def actor() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return f"shell:{getpass.getuser()}"
    return "shell"


@contextmanager
def keeping(settings: Settings, *, create: bool = False) -> Iterator[Keeper]:
    """On leaving, a service on the same store has taken in what was changed."""
    # A mistyped --store must not answer as if it were the real one.
    is_default = "store" not in settings.model_fields_set
    if not (create or is_default or settings.database_url or ledger_path(settings.store).exists()):
        raise NotFoundError(f"there is no store in {settings.store}: `bayesgate serve` or `train` begins one")
    keeper = Keeper(settings)
    with closing(keeper.store.database):
        keeper.begin()
        yield keeper
        keeper.tally.flush(keeper.store.database)
        _wait(keeper.store)


def add_trained(
    settings: Settings, model: Model, provenance: dict[str, Any], *, activate: bool, force: bool
) -> dict[str, Any]:
    with keeping(settings, create=True) as keeper:
        added = catalog.add_trained(keeper, actor(), model, provenance)
        if not activate:
            return added
        try:
            return added | switching.activate(keeper, actor(), added["version"], force=force)
        except ConflictError as refusal:
            raise ConflictError(
                f"{added['version']} was written, but not activated: {refusal}", refusal.facts
            ) from None


def open_judge(settings: Settings, version: str | None = None) -> Judge:
    """The live model, or a stored version under the site's prior and policy."""
    with keeping(settings, create=version is None) as keeper:
        if version is None:
            return keeper.judge(*keeper.follow())
        stored, table = catalog.load(keeper, version)
        with keeper.store.database.connect() as db:
            head = ledger.read_head(db)
        site = Site.model_validate_json(head.site).changed(version=stored.id)
        return keeper.judge(State.from_table(table, lineage_of(stored)), Position(head, site))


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
        _wait(store)
    return restored | {"replaced_store_saved_as": replaced and str(replaced)}


def migrate(settings: Settings, database_url: str) -> dict[str, Any]:
    with keeping(settings.model_copy(update={"database_url": None})) as keeper:
        target = open_store(settings.store, database_url)
        with closing(target.database):
            return transfer.copy_store(keeper.store, target)


def _wait(store: Store) -> None:
    with store.database.connect() as db:
        head = ledger.read_head(db)
    wait_for_service(store.folder, head)
