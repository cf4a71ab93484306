"""`bayesgate backup`, `restore` and `migrate`."""

from pathlib import Path
from typing import Annotated

import typer

from bayesgate.cli.options import DatabaseOption, JsonOption, StoreOption, settings_from
from bayesgate.cli.printing import show
from bayesgate.errors import InvalidInputError


def backup(
    file: Path, store: StoreOption = None, database_url: DatabaseOption = None, as_json: JsonOption = False
) -> None:
    """Copy the whole store into one new file, also while it serves."""
    from bayesgate.runtime import whole_store

    show(whole_store.back_up(settings_from(store=store, database_url=database_url), file), as_json)


def restore(
    file: Path,
    store: StoreOption = None,
    database_url: DatabaseOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace a store in use; it is backed up first.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Make a store what a backup holds."""
    from bayesgate.runtime import whole_store

    show(
        whole_store.restore(settings_from(store=store, database_url=database_url), file, force=force),
        as_json,
    )


def migrate(
    store: StoreOption = None, database_url: DatabaseOption = None, as_json: JsonOption = False
) -> None:
    """Copy an embedded store into an empty PostgreSQL database, whole."""
    from bayesgate.runtime import whole_store

    settings = settings_from(store=store, database_url=database_url)
    if not settings.database_url:
        raise InvalidInputError("say where to: --database-url postgresql://...")
    show(whole_store.migrate(settings, settings.database_url), as_json)
