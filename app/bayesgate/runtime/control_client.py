"""A shell command's way to the service that runs on its store. This module imports nothing heavy.

The service holds a lock on a file that only the store's owner can read. In it are the name of its socket, a
password for each end, and how far it has read the ledger. The socket is in Linux's abstract namespace, since
a socket file would trouble those who copy the store. A reply is JSON, so that a service can never run code
in the shell of an operator who is root.
"""

import fcntl
import hashlib
import json
import os
import pickle
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import Final, NamedTuple

from bayesgate import errors
from bayesgate.operations import Answer, Operation

LOCK_NAME: Final = "service.lock"
# The file has two lines of this length. Written in place, they need no new room on a full disk.
LINE_BYTES: Final = 512

_GREETING_SECONDS: Final = 2
_ANSWER_SECONDS: Final = 600
_FOLLOW_SECONDS: Final = 20
_POLL_SECONDS: Final = 0.02


class Keys(NamedTuple):
    """New at each start."""

    name: bytes
    command: bytes
    service: bytes

    @classmethod
    def of(cls, folder: Path) -> "Keys":
        name, command, service = (folder / LOCK_NAME).read_bytes()[:LINE_BYTES].split()
        return cls(name, command, service)

    def address(self, folder: Path) -> bytes:
        """A copy of the store has the same keys, and must not reach the original's service."""
        found = folder.stat()
        return b"\0bayesgate-%d-%d-%s" % (found.st_dev, found.st_ino, self.name)

    def greeting(self, database_url: str | None) -> bytes:
        return self.service + hashlib.sha256(os.fsencode(database_url or "")).digest()


class RunningService(NamedTuple):
    connection: socket.socket
    replies: BufferedReader

    def call(self, asked: Operation) -> Answer:
        self.connection.settimeout(_ANSWER_SECONDS)
        try:
            self.connection.sendall(pickle.dumps(asked))
            reply = json.loads(self.replies.readline())
        except (OSError, ValueError):
            raise errors.UnavailableError(
                "the service did not answer; the change may still be made"
            ) from None
        if "refusal" in reply:
            name, message, facts = reply["refusal"]
            raise _refusal_named(name)(message, facts)
        return dict(reply["result"])


@contextmanager
def running_service(folder: Path, database_url: str | None = None) -> Iterator[RunningService | None]:
    """None if no service answers there, or if it uses another database than one that is given."""
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
        is_ours = False
        with suppress(OSError, ValueError):
            keys = Keys.of(folder)
            connection.settimeout(_GREETING_SECONDS)
            connection.connect(keys.address(folder))
            connection.sendall(keys.command)
            expected = keys.greeting(database_url)
            is_ours = replies.read(len(expected)).startswith(expected if database_url else keys.service)
        yield RunningService(connection, replies) if is_ours else None


def wait_for_service(folder: Path, history: str, revision: int) -> None:
    """Until the service on this folder, if there is one, has read the ledger so far."""
    with suppress(FileNotFoundError), (folder / LOCK_NAME).open("rb") as file:
        deadline = time.monotonic() + _FOLLOW_SECONDS
        while _is_locked(file.fileno()):
            line = os.pread(file.fileno(), LINE_BYTES, LINE_BYTES).decode(errors="replace").strip()
            its_history, its_revision, cause = [*line.split(" ", 2), "", ""][:3]
            if its_history == history and int(its_revision) >= revision:
                return
            if time.monotonic() > deadline:
                raise errors.UnavailableError(
                    f"the change is stored, as revision {revision}, but the running service has NOT "
                    f"taken it: {cause or 'it does not respond'}. Look at its log, or restart it"
                )
            time.sleep(_POLL_SECONDS)


def _is_locked(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _refusal_named(name: str) -> type[errors.BayesgateError]:
    kind = getattr(errors, name, None)
    return (
        kind if isinstance(kind, type) and issubclass(kind, errors.BayesgateError) else errors.BayesgateError
    )
