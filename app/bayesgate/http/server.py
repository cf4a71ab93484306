"""The HTTP door of `bayesgate serve`: it listens, limits the connections, and ends those that are overdue.

A general ASGI server takes a third of the time of a whole score, so this one is built on the parser.
"""

import asyncio
import socket
from email.utils import formatdate
from functools import partial
from itertools import chain, islice
from typing import Final

from bayesgate.http.api import create_api
from bayesgate.http.connection import Connection
from bayesgate.runtime.listening import accept_on
from bayesgate.runtime.service import Service

_SWEEP_SECONDS: Final = 0.25
_SPARE_AFTER_SECONDS: Final = 1  # a client that has been quiet for this long gives way to a new one
_NEWEST: Final = 100  # these may have had no time to send a request


class HttpDoor:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.api = create_api(service)
        self.connections: dict[Connection, None] = {}  # the oldest first
        self.date = b""
        self._servers: list[asyncio.Server] = []
        self._next_sweep: asyncio.TimerHandle

    async def start(self, sockets: list[socket.socket]) -> None:
        """Serve on sockets that are already bound."""
        self._sweep()
        for bound in sockets:
            self._servers += await accept_on(bound, partial(Connection, self, asyncio.get_running_loop()))

    async def stop(self) -> None:
        """Stop accepting, and wait for the requests under way."""
        for server in self._servers:
            server.close()
        await asyncio.sleep(0)  # for connections that were accepted in this turn of the loop
        try:
            while self.connections:
                for connection in list(self.connections):
                    connection.finish()
                await asyncio.sleep(0.01)
        finally:
            self._next_sweep.cancel()
            for connection in list(self.connections):
                connection.abort()

    def admit(self, connection: Connection) -> bool:
        if len(self.connections) >= self.service.settings.max_connections:
            if (spare := self._spare()) is None:
                return False
            spare.abort()
        self.connections[connection] = None
        return True

    def _spare(self) -> Connection | None:
        """The oldest idle connection, and by preference one that never sent anything."""
        idle = (each for each in self.connections if each.is_idle and each.waited >= _SPARE_AFTER_SECONDS)
        unused = (
            each
            for each in islice(self.connections, max(0, len(self.connections) - _NEWEST))
            if each.is_idle and not each.was_used
        )
        return next(chain(unused, idle), None)

    def _sweep(self) -> None:
        self._next_sweep = asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._sweep)
        self.date = formatdate(usegmt=True).encode()
        limit = self.service.settings.timeout_seconds
        for connection in [each for each in self.connections if each.waits_for_client]:
            connection.waited += _SWEEP_SECONDS
            if connection.waited > limit:
                connection.abort()
