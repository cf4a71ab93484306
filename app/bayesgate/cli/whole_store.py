"""`bayesgate backup`, `restore`, `migrate` and `downgrade`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from bayesgate.cli.printing import as_text, show
from bayesgate.cli.session import DatabaseOption, JsonOption, StoreOption, settings_from
from bayesgate.errors import InvalidInputError


def backup(
    file: Path, store: StoreOption = None, database_url: DatabaseOption = None, as_json: JsonOption = False
) -> None:
    """Copy the whole store into one new file, also while it serves."""
    from bayesgate.runtime import whole_store

    _show(whole_store.back_up(settings_from(store=store, database_url=database_url), file), as_json)


def restore(
    file: Path,
    store: StoreOption = None,
    database_url: DatabaseOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace a store that is in use or damaged. A copy of it is kept.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Make a store what a backup holds."""
    from bayesgate.runtime import whole_store

    _show(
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
    _show(whole_store.migrate(settings, settings.database_url), as_json)


def downgrade(
    file: Annotated[
        Path | None, typer.Argument(help="A backup from before the upgrade, if not the automatic one.")
    ] = None,
    store: StoreOption = None,
    database_url: DatabaseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Put the store back as it was before its upgrade, for the earlier release. A copy of it is kept."""
    from bayesgate.runtime import whole_store

    _show(whole_store.downgrade(settings_from(store=store, database_url=database_url), file), as_json)


def _show(answer: dict[str, Any], as_json: bool) -> None:
    """Damage goes to standard error, which is what a nightly job mails to its owner."""
    for damage in answer["left_out"]:
        print(f"bayesgate: left out: {as_text(damage)}", file=sys.stderr)
    show(answer if as_json else answer | {"left_out": len(answer["left_out"]) or None}, as_json)
