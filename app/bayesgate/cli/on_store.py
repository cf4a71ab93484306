"""Make a command of a function that says what to ask the service. It gains the options for a store."""

import functools
import inspect
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Final

import typer

from bayesgate.cli.options import DatabaseOption, JsonOption, StoreOption
from bayesgate.cli.printing import show
from bayesgate.cli.session import Session, open_session
from bayesgate.clock import seconds_of

Answer = dict[str, Any]

LARGEST_REVISION: Final = 2**63 - 1  # what a database column holds


def _moment(spelled: str) -> float | None:
    from pydantic import TypeAdapter, ValidationError

    try:
        return seconds_of(TypeAdapter(datetime).validate_python(spelled))
    except ValidationError:
        raise typer.BadParameter("write it as 2026-03-06, or 2026-03-06T17:00+01:00") from None


DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")]
Limit = Annotated[int, typer.Option(min=1, max=1_000_000, help="At most this many.")]
Before = Annotated[
    int | None,
    typer.Option(min=0, max=LARGEST_REVISION, metavar="N", help="The next_before of the page above."),
]
Moment = Annotated[
    float | None, typer.Option(parser=_moment, metavar="TIME", help="ISO 8601; UTC unless it says.")
]

_SHARED: Final = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
    for name, default, annotation in (
        ("store", None, StoreOption),
        ("database_url", None, DatabaseOption),
        ("as_json", False, JsonOption),
    )
]


class Call:
    """A function of the service, as `module:function` below the package, with its arguments."""

    def __init__(self, operation: str, /, **arguments: Any) -> None:
        self.operation, self.arguments = operation, arguments


def on_store(function: Callable[..., Call | Answer]) -> Callable[..., None]:
    """The function gives a Call. If one is not enough, it takes `session: Session` and gives the answer."""
    parameters = inspect.signature(function).parameters.values()
    own = [each for each in parameters if each.annotation is not Session]

    @functools.wraps(function)
    def command(store: Path | None, database_url: str | None, as_json: bool, **options: Any) -> None:
        with open_session(store, database_url) as session:
            given = function(**options) if len(own) == len(parameters) else function(session, **options)
            answer = session.call(given.operation, **given.arguments) if isinstance(given, Call) else given
        show(answer, as_json)

    command.__signature__ = inspect.Signature([*own, *_SHARED])  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in (*own, *_SHARED)}
    return command
