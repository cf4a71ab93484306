"""Have the service that runs on a store do a command's work. This module imports nothing heavy.

The socket is in the store's folder, and only who may write the store can reach it. A call is pickled.
The reply is JSON, so that a service can never run code in the shell of an operator who is root.
"""

import json
import os
import pickle
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Final

from bayesgate import errors

SOCKET_NAME: Final = "service.sock"

_WAIT_SECONDS: Final = 600
_GREETING_SECONDS: Final = 5
_LONGEST_ADDRESS: Final = 100


@contextmanager
def address_in(folder: Path) -> Iterator[str]:
    """A socket's address is short, so a deep folder is reached through a descriptor (Linux only)."""
    if len(bytes(folder / SOCKET_NAME)) <= _LONGEST_ADDRESS:
        yield str(folder / SOCKET_NAME)
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}/{SOCKET_NAME}"
    finally:
        os.close(descriptor)


class RunningService:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._replies = connection.makefile("rb")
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
        connection.settimeout(_GREETING_SECONDS)
        try:
            with address_in(folder) as address:
                connection.connect(address)
            service = RunningService(connection)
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
