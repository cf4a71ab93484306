"""Open a store for use, or give a new one its first version."""

import secrets

from bayesgate.errors import NotFoundError
from bayesgate.ledger.change import Site
from bayesgate.paths import STARTER_TABLE
from bayesgate.settings import Settings
from bayesgate.store import opening, schema, upkeep
from bayesgate.store.queries import ledger
from bayesgate.store.queries.ledger import Head, Kind
from bayesgate.store.store import Store


def begin(store: Store, settings: Settings, *, create: bool = True) -> None:
    """Check the store and upgrade it. Where there never was one, begin it, or raise NotFoundError."""
    try:
        opening.open_existing(store)
    except NotFoundError:
        if not create:
            raise
        _create(store, no_starter=settings.no_starter)
    if create:
        upkeep.fill_reserve(store)


def _create(store: Store, *, no_starter: bool) -> None:
    # Imported only now: opening a store that exists needs no compiled code.
    from bayesgate.ledger.change import Change, LedgerPosition
    from bayesgate.ledger.drafts import drafted
    from bayesgate.ledger.lineage import Lineage
    from bayesgate.ledger.state import State
    from bayesgate.model import Model, ModelSettings, load_table

    if no_starter:
        first = State(Model(ModelSettings.for_scheme("adaptive")), {}, Lineage("v1"))
    else:
        with STARTER_TABLE.open("rb") as file:
            first = State.from_table(load_table(file, "the starter table"), Lineage("v1"))
    site = Site(version="v1", activated="v1", base="v1")
    head = Head(schema.STORE_FORMAT, secrets.token_hex(8), 0, 0, 0, site.model_dump_json())
    with drafted(store.tables.folder, first, None) as draft, opening.beginning(store) as db:
        if db is not None:
            ledger.insert_head(db, head)
            change = Change(store, db, LedgerPosition(head, site), "system", lambda: first)
            change.add_version("empty" if no_starter else "starter", draft, None)
            change.record(Kind.ADD, detail={"version": "v1"})
            change.commit()
