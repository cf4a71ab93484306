"""Run what the shell asks for. The same function runs in the service, or without one.

An operation takes the keeper and gives a JSON object. It is also given `actor` if it has such a
parameter, and its `which` is turned into a selection of reports.
"""

import inspect
from pkgutil import resolve_name
from typing import Any

from bayesgate.admin.controls import prior_of
from bayesgate.ledger.change import Site
from bayesgate.ledger.keeper import Keeper
from bayesgate.runtime.presence import wait_for_service
from bayesgate.store.queries import ledger
from bayesgate.store.queries.reports import Selection
from bayesgate.store.store import Store


def run(keeper: Keeper, operation: str, actor: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """`operation` is `module:function`, below the package.

    One that has an actor may change the store. It then fails unless the running service takes the change.
    """
    function = resolve_name(f"bayesgate.{operation}")
    if "which" in arguments:
        arguments = arguments | {"which": Selection(**arguments["which"])}
    if "actor" not in inspect.signature(function).parameters:
        return dict(function(keeper, **arguments))
    before = head_of(keeper.store)
    answer = dict(function(keeper, actor=actor, **arguments))
    if (after := head_of(keeper.store)).revision != before.revision:
        wait_for_service(keeper.store.folder, after)
    return answer


def head_of(store: Store) -> ledger.Head:
    with store.database.connect() as db:
        return ledger.read_head(db)


def uses_database(keeper: Keeper, database_url: str) -> bool:
    return keeper.settings.database_url == database_url


def policy(keeper: Keeper) -> dict[str, Any]:
    """Loads no model, and waits for no change."""
    return keeper.policy(Site.model_validate_json(head_of(keeper.store).site)).model_dump()


def prior(keeper: Keeper) -> dict[str, Any]:
    with keeper.turn():
        return prior_of(keeper.classifier(*keeper.current()))


def stats(keeper: Keeper, hours: int) -> dict[str, Any]:
    return keeper.statistics.summary(keeper.store.database, hours)
