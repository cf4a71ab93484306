"""Private files that appear whole or not at all."""

import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

from bayesgate.errors import UnavailableError

_DRAFT_PREFIX: Final = ".draft-"
_ABANDONED_AFTER_SECONDS: Final = 3600


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        raise UnavailableError(f"the store's disk failed: {error.strerror}{place}") from error


def private_folder(path: Path) -> Path:
    with disk_errors():
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


@contextmanager
def draft(folder: Path, chunks: Iterable[bytes] = ()) -> Iterator[Path]:
    """A synced file of mode 0600 under a temporary name, removed unless `publish` renames it."""
    with disk_errors():
        descriptor, name = tempfile.mkstemp(prefix=_DRAFT_PREFIX, dir=folder)
    path = Path(name)
    try:
        with disk_errors(), open(descriptor, "wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(descriptor)
        yield path
    finally:
        path.unlink(missing_ok=True)


def publish(drafted: Path, target: Path) -> None:
    with disk_errors():
        drafted.replace(target)
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_whole(target: Path, chunks: Iterable[bytes]) -> None:
    with draft(target.parent, chunks) as drafted:
        publish(drafted, target)


def remove_abandoned(folder: Path, wanted: Iterable[Path]) -> None:
    """Remove what killed writers left behind. A young file may still be on its way."""
    for path in set(folder.iterdir()) - set(wanted):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                path.unlink()
