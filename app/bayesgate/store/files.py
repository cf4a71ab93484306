"""Private files that appear whole or not at all."""

import errno
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Final

from bayesgate.errors import DiskFullError, UnavailableError

_DRAFT_PREFIX: Final = ".draft-"
_ABANDONED_AFTER_SECONDS: Final = 3600


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind = DiskFullError if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else UnavailableError
        place = f" ({error.filename})" if error.filename else ""
        raise kind(f"the store's disk failed: {error.strerror}{place}") from error


def size_of(path: Path) -> int:
    """0 if it is missing."""
    with disk_errors(), suppress(FileNotFoundError):
        return path.stat().st_size
    return 0


def private_folder(path: Path) -> Path:
    with disk_errors():
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


@contextmanager
def opened_folder(folder: Path) -> Iterator[int]:
    with disk_errors(), ExitStack() as stack:
        stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        yield descriptor


def set_aside(folder: Path, why: str, paths: Iterable[Path]) -> Path:
    """Move those of `paths` that exist into a new folder inside `folder`, and give that."""
    with disk_errors():
        aside = Path(tempfile.mkdtemp(prefix=time.strftime(f"{why}-%Y%m%d-%H%M%S-"), dir=folder))
        for path in paths:
            with suppress(FileNotFoundError):
                path.rename(aside / path.name)
    return aside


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
    with opened_folder(target.parent) as folder:
        drafted.replace(target)
        os.fsync(folder)


def write_whole(target: Path, chunks: Iterable[bytes]) -> None:
    with draft(target.parent, chunks) as drafted:
        publish(drafted, target)


def remove_abandoned_drafts(*folders: Path) -> None:
    """Those that killed writers left behind. A young one may still be on its way."""
    for path in [path for folder in folders for path in folder.glob(f"{_DRAFT_PREFIX}*")]:
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                path.unlink()
