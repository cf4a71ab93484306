"""Disk space held back, so that a service can start and an operator can undo on a full disk.

It is given up only for the moment in which it is needed, and what is left is taken again at once.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

# An entry of the ledger takes some 30 KB of SQLite's log, so this is a hundred changes.
FOR_THE_LEDGER: Final = 4 << 20
# SQLite's side files, and the few small ones of a service.
_TO_START: Final = 128 << 10
# A rollback writes the state that it leaves, and may write the one that it lands on.
_TABLES: Final = 2
_SHARE_OF_FREE_SPACE: Final = 0.25
_BLOCK: Final = 4096


class Reserve:
    """Nothing here fails: without a reserve, a full disk merely gives its usual error."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "reserved-space"

    def fill(self, table_bytes: int) -> None:
        with suppress(OSError):
            held = self._held()
            share = int((held + self._free()) * _SHARE_OF_FREE_SPACE)
            self._resize(min(FOR_THE_LEDGER + _TABLES * table_bytes, max(held, share)))

    def make_room_to_start(self) -> None:
        with suppress(OSError):
            if (held := self._held()) and (lacking := _TO_START - self._free()) > 0:
                self._resize(max(0, held - lacking))

    @contextmanager
    def lent(self, *, keeping: int = 0) -> Iterator[None]:
        held = self._held()
        if held <= keeping:
            yield
            return
        with suppress(OSError):
            self._resize(keeping)
        try:
            yield
        finally:
            with suppress(OSError):
                self._resize(min(held, self._held() + self._free()))

    def _held(self) -> int:
        try:
            return self._path.stat().st_size
        except OSError:
            return 0

    def _free(self) -> int:
        return shutil.disk_usage(self._path.parent).free

    def _resize(self, size: int) -> None:
        size -= size % _BLOCK
        with open(os.open(self._path, os.O_CREAT | os.O_WRONLY | os.O_APPEND, 0o600), "ab", 0) as file:
            held = os.fstat(file.fileno()).st_size
            if size < held:
                file.truncate(size)
            elif size > held and hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), held, size - held)
            elif size > held:
                file.write(bytes(size - held))
