"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from bayesgate.settings import Settings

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
