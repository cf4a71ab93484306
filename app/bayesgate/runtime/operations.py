"""Run what the shell asks for. The same function runs in the service, or without one.

An operation takes the keeper and gives a JSON object. It is also given `actor` if it has such a
parameter, and its `which` is turned into a selection of reports.
"""

import inspect
from pkgutil import resolve_name
from typing import Any

from bayesgate.learning.controls import prior_of
from bayesgate.learning.keeper import Keeper
from bayesgate.learning.site import Site
from bayesgate.store import ledger
from bayesgate.store.reports import Selection


def run(keeper: Keeper, operation: str, actor: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """`operation` is `module:function`, below the package."""
    function = resolve_name(f"bayesgate.{operation}")
    if "actor" in inspect.signature(function).parameters:
        arguments = arguments | {"actor": actor}
    if "which" in arguments:
        arguments = arguments | {"which": Selection(**arguments["which"])}
    return dict(function(keeper, **arguments))


def uses_database(keeper: Keeper, database_url: str) -> bool:
    return keeper.settings.database_url == database_url


def policy(keeper: Keeper) -> dict[str, Any]:
    """Loads no model, and waits for no change."""
    with keeper.store.database.connect() as db:
        return keeper.policy(Site.model_validate_json(ledger.read_head(db).site)).model_dump()


def prior(keeper: Keeper) -> dict[str, Any]:
    with keeper.turn():
        return prior_of(keeper.classifier(*keeper.current()))


def stats(keeper: Keeper, hours: int) -> dict[str, Any]:
    return keeper.statistics.summary(keeper.store.database, hours)
