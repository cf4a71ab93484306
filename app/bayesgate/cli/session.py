"""Run a command's operations: in the service if one runs on the store, and else in this process.

Either way, an operation that returns has taken effect in the service beside it.
"""

import getpass
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayesgate.errors import NotFoundError
from bayesgate.operations import Answer, Operation, ShowPolicy
from bayesgate.paths import default_store
from bayesgate.runtime.control_client import running_service

if TYPE_CHECKING:
    from bayesgate.ledger.keeper import Keeper
    from bayesgate.settings import Settings
    from bayesgate.training.thresholds import ThresholdRule

StoreOption = Annotated[
    Path | None, typer.Option("--store", metavar="DIR", help="The store's folder.", show_default=False)
]
DatabaseOption = Annotated[
    str | None,
    typer.Option(
        "--database-url",
        metavar="URL",
        help="postgresql://... in place of the embedded database.",
        show_default=False,
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def settings_from(**given: Any) -> "Settings":
    """Imported late: a command that the running service answers needs no settings of its own."""
    from bayesgate import settings

    return settings.settings_from(**given)


class Session:
    def __init__(self, store: Path | None, database_url: str | None, create: bool, opened: ExitStack) -> None:
        self._store, self._database_url = store, database_url
        self._create, self._opened = create, opened
        self.actor = _actor()
        # Found without Settings, which takes longer to import than the service takes to answer.
        folder = store or Path(os.environ.get("BAYESGATE_STORE") or default_store())
        # A command that names no database takes the service's.
        url = database_url or os.environ.get("BAYESGATE_DATABASE_URL")
        self.service = opened.enter_context(running_service(folder, url))

    @cached_property
    def settings(self) -> "Settings":
        return settings_from(store=self._store, database_url=self._database_url)

    @cached_property
    def keeper(self) -> "Keeper":
        """The store, opened by this process: for work on files that the service may not see."""
        from bayesgate.runtime.shell import keeping

        return self._opened.enter_context(keeping(self.settings, create=self._create))

    def call(self, asked: Operation) -> Answer:
        if self.service:
            return self.service.call(asked.by(self.actor))
        from bayesgate.runtime.performing import perform_for_shell

        return perform_for_shell(self.keeper, asked.by(self.actor))


@contextmanager
def open_session(store: Path | None, database_url: str | None, *, create: bool = False) -> Iterator[Session]:
    with ExitStack() as opened:
        yield Session(store, database_url, create, opened)


def threshold_rule(
    store: Path | None, database_url: str | None, given: float | None = None
) -> "ThresholdRule":
    """By the store's policy, or by the settings where there is no store yet."""
    from bayesgate.scoring.threshold import Threshold, set_by_operator
    from bayesgate.training.thresholds import ThresholdRule

    if given is not None:
        return ThresholdRule(Threshold(given, "your --threshold"))
    with open_session(store, database_url) as session:
        try:
            policy = session.call(ShowPolicy())
        except NotFoundError:
            policy = session.settings.model_dump()
    return ThresholdRule(set_by_operator(policy["threshold"]), policy["false_positive_budget"])


def _actor() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return f"shell:{getpass.getuser()}"
    return "shell"
