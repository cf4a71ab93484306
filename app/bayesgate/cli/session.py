"""Run a command's operations: in the service if one runs on the store, and else in this process.

Either way, an operation that returns has taken effect in the service beside it.
"""

import getpass
import os
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bayesgate.errors import NotFoundError
from bayesgate.operations import Answer, Operation, ShowPolicy
from bayesgate.paths import default_store
from bayesgate.runtime.control import running_service

if TYPE_CHECKING:
    from bayesgate.ledger.keeper import Keeper
    from bayesgate.settings import Settings
    from bayesgate.training.fitting import ThresholdRule

StoreOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The store's folder.", show_default=False)
]
DatabaseOption = Annotated[
    str | None,
    typer.Option(
        metavar="URL", help="postgresql://... in place of the embedded database.", show_default=False
    ),
]


@dataclass(frozen=True)
class StoreOptions:
    store: StoreOption = None
    database_url: DatabaseOption = None
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False

    @cached_property
    def settings(self) -> "Settings":
        """Imported late: a command that the running service answers needs no settings of its own."""
        from bayesgate.settings import settings_from

        return settings_from(store=self.store, database_url=self.database_url)


class Session(ExitStack):
    def __init__(self, on: StoreOptions, *, create: bool = False) -> None:
        super().__init__()
        self.on, self.actor, self._create = on, _actor(), create
        # Found without Settings, which takes longer to import than the service takes to answer.
        folder = on.store or Path(os.environ.get("BAYESGATE_STORE") or default_store())
        # A command that names no database takes the service's.
        url = on.database_url or os.environ.get("BAYESGATE_DATABASE_URL")
        self.service = self.enter_context(running_service(folder, url))

    @cached_property
    def keeper(self) -> "Keeper":
        """The store, opened by this process: for work on files that the service may not see."""
        from bayesgate.runtime.shell import keeping

        return self.enter_context(keeping(self.on.settings, create=self._create))

    def call(self, asked: Operation) -> Answer:
        if self.service:
            return self.service(asked.by(self.actor))
        from bayesgate.runtime.performing import perform_for_shell

        return perform_for_shell(self.keeper, asked.by(self.actor))


def threshold_rule(on: StoreOptions, given: float | None = None) -> "ThresholdRule":
    """By the store's policy, or by the settings where there is no store yet."""
    from bayesgate.scoring.threshold import Threshold, set_by_operator
    from bayesgate.training.fitting import ThresholdRule

    if given is not None:
        return ThresholdRule(Threshold(given, "your --threshold"))
    with Session(on) as session:
        try:
            policy = session.call(ShowPolicy())
        except NotFoundError:
            policy = on.settings.model_dump()
    return ThresholdRule(set_by_operator(policy["threshold"]), policy["false_positive_budget"])


def _actor() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return f"shell:{getpass.getuser()}"
    return "shell"
