"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from bayesgate.settings import settings_from

__all__ = ["DatabaseOption", "JsonOption", "StoreOption", "settings_from"]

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
