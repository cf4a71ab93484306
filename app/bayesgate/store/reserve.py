"""Disk space held back, so that a service can start and an operator can undo on a full disk.

It is given up only for the moment in which it is needed, and what is left is taken again at once.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

from bayesgate.store.files import size_of

# An entry of the ledger takes some 30 KB of SQLite's log, so this is a hundred changes.
FOR_THE_LEDGER: Final = 4 << 20
# SQLite's side files, and the few small ones of a service.
_TO_START: Final = 128 << 10
# A rollback writes the state that it leaves, and may write the one that it lands on.
_TABLES: Final = 2
_SHARE_OF_FREE_SPACE: Final = 0.25
_BLOCK: Final = 4096


class Reserve:
    """A lack of room fails nothing here: without a reserve, a full disk merely gives its usual error."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "reserved-space"

    def fill(self, tables: Path) -> None:
        with suppress(OSError):
            table_bytes = max((path.stat().st_size for path in tables.glob("*.json")), default=0)
            self._path.touch(0o600)
            held = size_of(self._path)
            share = int((held + shutil.disk_usage(self._path.parent).free) * _SHARE_OF_FREE_SPACE)
            self._resize(min(FOR_THE_LEDGER + _TABLES * table_bytes, max(held, share)))

    def make_room_to_start(self) -> None:
        """Room is found by taking it, since the free space that a disk reports ignores quotas."""
        self._resize((held := size_of(self._path)) + _TO_START)
        self._resize(min(held, max(0, size_of(self._path) - _TO_START)))

    @contextmanager
    def lent(self, *, keeping: int = 0) -> Iterator[None]:
        self._resize(min(keeping, held := size_of(self._path)))
        try:
            yield
        finally:
            self._resize(held)

    def _resize(self, size: int) -> None:
        """It grows as far as there is room. Only `fill` creates the file."""
        with suppress(OSError), open(os.open(self._path, os.O_WRONLY), "ab", 0) as file:
            if size < size_of(self._path):
                file.truncate(size)
            step = size
            while (step := min(step, size - size_of(self._path))) >= _BLOCK:
                try:
                    if sys.platform == "darwin":
                        file.write(bytes(step))
                    else:
                        os.posix_fallocate(file.fileno(), size_of(self._path), step)
                except OSError:
                    step //= 2
