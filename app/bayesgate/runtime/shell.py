"""The service for one command: it works on the store directly, whether or not a server is running."""

import getpass
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from bayesgate.errors import ConflictError, NotFoundError
from bayesgate.learning import catalog, switching
from bayesgate.learning.change import LedgerPosition
from bayesgate.learning.keeper import Keeper
from bayesgate.learning.rebuilding import lineage_of
from bayesgate.learning.site import Site
from bayesgate.learning.state import State
from bayesgate.model import Model
from bayesgate.runtime.presence import wait_for_service
from bayesgate.scoring.classifier import Classifier
from bayesgate.settings import Settings
from bayesgate.store import ledger
from bayesgate.store.store import Store, ledger_path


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
        keeper.statistics.flush(keeper.store.database)
        wait_until_served(keeper.store)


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


def open_classifier(settings: Settings, version: str | None = None) -> Classifier:
    """The live model, or a stored version under the site's prior and policy."""
    with keeping(settings, create=version is None) as keeper:
        if version is None:
            return keeper.classifier(*keeper.follow())
        stored, table = catalog.load(keeper, version)
        with keeper.store.database.connect() as db:
            head = ledger.read_head(db)
        site = Site.model_validate_json(head.site).changed(version=stored.id)
        return keeper.classifier(State.from_table(table, lineage_of(stored)), LedgerPosition(head, site))


def wait_until_served(store: Store) -> None:
    with store.database.connect() as db:
        head = ledger.read_head(db)
    wait_for_service(store.folder, head)
