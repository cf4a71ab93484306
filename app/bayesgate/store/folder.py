"""What is read from a store's folder before any database is opened: its state, and its access tokens."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Final

from bayesgate.errors import ConflictError, DamagedStoreError
from bayesgate.store import files
from bayesgate.store.reserve import Reserve

LEDGER: Final = "ledger.sqlite"
VERSIONS: Final = "versions"
CACHE: Final = "cache"
LOCAL_COPY: Final = "local-copy.json"
# There while a store is begun, so that the table of a killed first start is not taken for a lost store's.
BEGINNING: Final = ".beginning"
_TOKEN_NAMES: Final = ("admin", "feedback")

HOW_TO_RECOVER: Final = "Put the file back, or run `bayesgate restore BACKUP --force`"


def prepare_to_serve(folder: Path, database_url: str | None) -> None:
    """Call this before anything is written into the folder. It loads no library, so that it costs no time."""
    if not database_url:
        refuse_a_clusters(folder)
        if (loss := loss_of_store(folder, is_embedded=True)) and not files.size_of(folder / LEDGER):
            raise loss
    Reserve(files.private_folder(folder)).make_room_to_start()


def refuse_a_clusters(folder: Path) -> None:
    """A command that lacks the cluster's URL would succeed against a stray or outdated store."""
    with files.disk_errors():
        has_only_a_cache = (folder / CACHE).is_dir() and not (folder / VERSIONS).exists()
        if has_only_a_cache or (folder / LOCAL_COPY).exists():
            raise ConflictError(
                f"{folder} belongs to a PostgreSQL cluster, and no database URL is given: set "
                f"BAYESGATE_DATABASE_URL or --database-url. To keep an embedded store in this folder "
                f"instead, remove {LOCAL_COPY} and {CACHE}/ from it"
            )


def loss_of_store(folder: Path, *, is_embedded: bool) -> DamagedStoreError | None:
    """The error for a missing store, if the folder shows that there has been one.

    Ask this before looking for the store: another process may be beginning it just now.
    """
    if is_embedded and numbered_tables(folder / VERSIONS) and not (folder / BEGINNING).exists():
        loss = f"{folder / LEDGER} is missing or empty, though {VERSIONS}/ holds tables"
        remedy, table = HOW_TO_RECOVER, "the newest table"
    elif not is_embedded and (folder / LOCAL_COPY).exists():
        loss = "the database holds no store, though this node has served from one"
        remedy, table = "Check the database URL, or run `bayesgate restore BACKUP`", f"its {LOCAL_COPY}"
    else:
        return None
    return DamagedStoreError(
        f"{loss}. Nothing was changed. {remedy}. Without a backup, move {folder} aside, start a new store, "
        f"and bring {table} over with `bayesgate models import` and `models activate`"
    )


def numbered_tables(tables: Path) -> dict[Path, int]:
    """Whether or not the ledger lists them."""
    with files.disk_errors():
        named = [(path, re.match(r"v([0-9]+)[.-]", path.name)) for path in tables.glob("v*.json")]
    return {path: int(found[1]) for path, found in named if found}


def token_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.token"


def stored_tokens(folder: Path) -> dict[str, str]:
    with files.disk_errors():
        paths = {name: token_path(folder, name) for name in _TOKEN_NAMES}
        return {name: path.read_text().strip() for name, path in paths.items() if path.exists()}


def keep_token(folder: Path, name: str, token: str) -> None:
    """A token that is already there stays: somebody may be using it."""
    if name in _TOKEN_NAMES:  # the name may come from a backup
        with files.draft(folder, [token.encode()]) as drafted, files.disk_errors(), suppress(FileExistsError):
            os.link(drafted, token_path(folder, name))
