"""Open a store for one command. Only a caller that says `create` may begin a new one."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from bayesgate.admin.controls import stored_position
from bayesgate.errors import UnavailableError
from bayesgate.ledger.change import LedgerPosition, Site
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.state import State
from bayesgate.scoring.classifier import Classifier
from bayesgate.settings import Settings
from bayesgate.store.schema import Head
from bayesgate.versions import catalog


@contextmanager
def keeping(settings: Settings, *, create: bool = False) -> Iterator[Keeper]:
    keeper = Keeper(settings)
    with closing(keeper.store.database), closing(keeper.deliveries):
        keeper.begin(create=create)
        yield keeper
        with suppress(UnavailableError):  # on a full disk, the command's own change was still made
            keeper.statistics.flush()


def open_model(settings: Settings, version: str | None = None) -> tuple[Classifier, State]:
    """The live model, or a stored version under the site's prior and policy."""
    with keeping(settings) as keeper:
        if version is None:
            state, position = keeper.follow()
        else:
            state, (head, site) = catalog.state_of(keeper, version), stored_position(keeper.store)
            position = LedgerPosition(head, site.changed(version=version))
        return keeper.classifier(state, position), state


def starter_classifier(settings: Settings) -> Classifier:
    """What a new store would score with. Nothing is created."""
    state = State.starter("starter")
    site = Site(version="starter", activated="starter", base="starter")
    return Keeper(settings).classifier(state, LedgerPosition(Head(0, "", 0, 0, 0, ""), site))
