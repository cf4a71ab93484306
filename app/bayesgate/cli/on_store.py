"""Make a command of a function that takes the keeper: it gains --store, --database-url and --json."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Final

import typer

from bayesgate.cli.options import DatabaseOption, JsonOption, StoreOption, settings_from
from bayesgate.cli.printing import show

DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")]
Limit = Annotated[int, typer.Option(min=1, help="At most this many.")]

_SHARED: Final = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
    for name, default, annotation in (
        ("store", None, StoreOption),
        ("database_url", None, DatabaseOption),
        ("as_json", False, JsonOption),
    )
]


def on_store(operation: Callable[..., dict[str, Any]]) -> Callable[..., None]:
    @functools.wraps(operation)
    def command(store: Path | None, database_url: str | None, as_json: bool, **options: Any) -> None:
        from bayesgate.runtime import shell

        with shell.keeping(settings_from(store=store, database_url=database_url)) as keeper:
            answer = operation(keeper, shell.actor(), **options)
        show(answer, as_json)

    _keeper, _actor, *own = inspect.signature(operation).parameters.values()
    parameters = [*own, *_SHARED]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
