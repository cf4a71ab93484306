"""Have the service that runs on a store do a command's work. This module imports nothing heavy.

The socket is in Linux's abstract namespace, since a socket file would trouble those who copy the store.
Its name and a password for each end are in a file that only the store's owner can read. A call is pickled.
The reply is JSON, so that a service can never run code in the shell of an operator who is root.
"""

import json
import pickle
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Final, NamedTuple

from bayesgate import errors

KEYS_NAME: Final = "service.keys"

_WAIT_SECONDS: Final = 600
_GREETING_SECONDS: Final = 2


class Keys(NamedTuple):
    """New at each start."""

    name: bytes
    command: bytes
    service: bytes

    def address(self, folder: Path) -> bytes:
        """A copy of the store has the same keys, and must not reach the original's service."""
        found = folder.stat()
        return b"\0bayesgate-%d-%d-%s" % (found.st_dev, found.st_ino, self.name)


class RunningService:
    def __init__(self, connection: socket.socket, folder: Path) -> None:
        """Raises OSError or ValueError unless the store's own service answers."""
        name, command, service = (folder / KEYS_NAME).read_bytes().split()
        connection.settimeout(_GREETING_SECONDS)
        connection.connect(Keys(name, command, service).address(folder))
        connection.sendall(command)
        self._connection = connection
        self._replies = connection.makefile("rb")
        if self._replies.read(len(service)) != service:
            raise ValueError("something else listens where the service did")
        self.facts: dict[str, Any] = json.loads(self._replies.readline())

    def call(self, operation: str, *arguments: Any, **options: Any) -> Any:
        """Runs `"bayesgate.module:function"` with the service's keeper first, and raises its refusal."""
        self._connection.settimeout(_WAIT_SECONDS)
        try:
            self._connection.sendall(pickle.dumps((operation, arguments, options)))
            reply = json.loads(self._replies.readline())
        except (OSError, ValueError):
            raise errors.UnavailableError(
                "the service did not answer; the change may still be made"
            ) from None
        if "refusal" in reply:
            name, message, facts = reply["refusal"]
            raise _refusal_named(name)(message, facts)
        return reply["result"]

    def close(self) -> None:
        self._replies.close()


@contextmanager
def running_service(folder: Path) -> Iterator[RunningService | None]:
    """None if no service answers there."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            service = RunningService(connection, folder)
        except (OSError, ValueError):
            service = None
        if service is None:
            yield None
        else:
            with closing(service):
                yield service


def _refusal_named(name: str) -> type[errors.BayesgateError]:
    kind = getattr(errors, name, None)
    return (
        kind if isinstance(kind, type) and issubclass(kind, errors.BayesgateError) else errors.BayesgateError
    )
