"""The access tokens that a store generated for itself, one private file each."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Final

from bayesgate.store import files

_NAMES: Final = ("admin", "feedback")


def path_of(folder: Path, name: str) -> Path:
    return folder / f"{name}.token"


def stored(folder: Path) -> dict[str, str]:
    with files.disk_errors():
        paths = {name: path_of(folder, name) for name in _NAMES}
        return {name: path.read_text().strip() for name, path in paths.items() if path.exists()}


def keep(folder: Path, name: str, token: str) -> None:
    """A token that is already there stays: somebody may be using it."""
    if name not in _NAMES:
        return
    with files.draft(folder, [token.encode()]) as drafted, files.disk_errors(), suppress(FileExistsError):
        os.link(drafted, path_of(folder, name))
