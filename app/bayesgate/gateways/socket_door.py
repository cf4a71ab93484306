"""Accept connections for a door that has sockets of its own, and finish with them at shutdown."""

import asyncio
import socket
from functools import partial
from typing import ClassVar, Final, cast

from bayesgate.runtime.listening import accept_on
from bayesgate.runtime.service import Service

# At shutdown, a client that has only just connected gets this long to begin its request.
_GRACE_SECONDS: Final = 0.25


class Connection(asyncio.Protocol):
    """It is among the door's `connections` until it takes itself out."""

    _transport: asyncio.Transport

    def __init__(
        self,
        service: Service,
        loop: asyncio.AbstractEventLoop,
        connections: set["Connection"],
        over_tcp: bool,
    ) -> None:
        self._service = service
        self._loop = loop
        self._connections = connections
        self._over_tcp = over_tcp

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._connections.add(self)
        self._begin(crowded=len(self._connections) > self._service.settings.max_connections)

    def close_if_idle(self) -> None:
        if not self._is_under_way():
            self._transport.close()

    def _begin(self, *, crowded: bool) -> None:
        raise NotImplementedError

    def _is_under_way(self) -> bool:
        raise NotImplementedError


class SocketDoor:
    connection: ClassVar[type[Connection]]

    def __init__(self, service: Service) -> None:
        self._service = service
        self._servers: list[asyncio.Server] = []
        self._connections: set[Connection] = set()

    async def start(self, sockets: list[socket.socket]) -> None:
        """Serve on sockets that are already bound."""
        loop = asyncio.get_running_loop()
        for bound in sockets:
            over_tcp = bound.family != socket.AF_UNIX
            connect = partial(self.connection, self._service, loop, self._connections, over_tcp)
            self._servers += await accept_on(bound, connect)

    async def stop(self) -> None:
        """Stop accepting, and wait for the requests under way."""
        for server in self._servers:
            server.close()
        await asyncio.sleep(0)  # for connections that were accepted in this turn of the loop
        while self._connections:
            await asyncio.sleep(_GRACE_SECONDS)
            for connection in list(self._connections):
                connection.close_if_idle()
