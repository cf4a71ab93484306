"""Let a command that changed the store by itself see that the service beside it took the change."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Final

from bayesgate.errors import UnavailableError
from bayesgate.store.queries.ledger import Head

FOLLOW_SECONDS: Final = 0.1

_NAME: Final = "service.lock"
_WAIT_SECONDS: Final = 20
# Always written whole, so that it needs no new room on a full disk.
_LINE_BYTES: Final = 512


class Presence:
    """A running service holds a lock on this file, and writes into it how far it has read."""

    def __init__(self, folder: Path) -> None:
        self._file = os.open(folder / _NAME, os.O_CREAT | os.O_RDWR, 0o600)
        fcntl.flock(self._file, fcntl.LOCK_SH)
        self._position, self._written = "- 0", ""
        self.note_trouble("it is still starting")

    def note(self, head: Head) -> None:
        self._position = f"{head.history} {head.revision}"
        self._write(self._position)

    def note_trouble(self, cause: str) -> None:
        """Why the service cannot read further."""
        self._write(f"{self._position} {cause}")

    def close(self) -> None:
        os.close(self._file)

    def _write(self, line: str) -> None:
        if line != self._written:
            with suppress(OSError):
                os.pwrite(self._file, line.encode(errors="replace")[:_LINE_BYTES].ljust(_LINE_BYTES), 0)
                self._written = line


def wait_for_service(folder: Path, head: Head) -> None:
    """Returns at once if no service runs on this folder."""
    with suppress(FileNotFoundError), (folder / _NAME).open("rb") as file:
        deadline = time.monotonic() + _WAIT_SECONDS
        while _is_locked(file.fileno()):
            line = os.pread(file.fileno(), _LINE_BYTES, 0).decode(errors="replace").strip()
            history, revision, cause = [*line.split(" ", 2), "", ""][:3]
            if history == head.history and int(revision) >= head.revision:
                return
            if time.monotonic() > deadline:
                raise UnavailableError(
                    f"the change is stored, as revision {head.revision}, but the running service has NOT "
                    f"taken it: {cause or 'it does not respond'}. Look at its log, or restart it"
                )
            time.sleep(FOLLOW_SECONDS / 5)


def _is_locked(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False
