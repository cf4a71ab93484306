"""Let a command that changed the store wait until the service beside it scores with that change."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Final

from bayesgate.store.ledger import Head

FOLLOW_SECONDS: Final = 0.1

_NAME: Final = "service.lock"
_WAIT_SECONDS: Final = 10
_LINE_BYTES: Final = 64


class Presence:
    """A running service holds a lock on this file, and writes into it how far it has read."""

    def __init__(self, folder: Path) -> None:
        self._file = os.open(folder / _NAME, os.O_CREAT | os.O_RDWR, 0o600)
        fcntl.flock(self._file, fcntl.LOCK_SH)
        self._noted: Head | None = None

    def note(self, head: Head) -> None:
        if head != self._noted:
            with suppress(OSError):  # on a full disk the command merely waits out its limit
                os.pwrite(self._file, f"{head.history} {head.revision}".encode().ljust(_LINE_BYTES), 0)
                self._noted = head


def wait_for_service(folder: Path, head: Head) -> None:
    with suppress(FileNotFoundError), (folder / _NAME).open("rb") as file:
        deadline = time.monotonic() + _WAIT_SECONDS
        while _is_locked(file.fileno()) and time.monotonic() < deadline:
            history, _, revision = os.pread(file.fileno(), _LINE_BYTES, 0).decode().strip().partition(" ")
            if history == head.history and int(revision) >= head.revision:
                return
            time.sleep(FOLLOW_SECONDS / 5)


def _is_locked(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False
