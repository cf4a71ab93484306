"""Accept connections for a door that has sockets of its own, and finish with them at shutdown."""

import asyncio
import socket
from typing import Final

from bayesgate.errors import BayesgateError
from bayesgate.runtime.access import Role
from bayesgate.runtime.capacity import Holding
from bayesgate.runtime.service import Service

# At shutdown, a client that has only just connected gets this long to begin its request.
_GRACE_SECONDS: Final = 0.25
# A mail server opens one connection for each message, and they come in bursts.
_BACKLOG: Final = 2048
_MOST_READ_BYTES: Final = 256 * 1024


class Connection:
    """One client. It is cut off if it is still being waited for at `deadline`."""

    is_under_way = False  # if so, a stopping service waits for it

    def __init__(self, service: Service, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.service = service
        self.reader = reader
        self.writer = writer
        self.holding = Holding(service.capacity)
        self.over_tcp = writer.get_extra_info("socket").family != socket.AF_UNIX
        self.allow(service.settings.timeout_seconds)

    def allow(self, seconds: float) -> None:
        self.deadline = asyncio.get_running_loop().time() + seconds

    async def read(self) -> bytes:
        """Empty at the end of input. A client that does not take its replies is not read from."""
        async with asyncio.timeout_at(self.deadline):
            await self.writer.drain()
            return await self.reader.read(_MOST_READ_BYTES)

    def write(self, reply: bytes) -> None:
        if self.writer.is_closing():
            raise ConnectionResetError
        self.writer.write(reply)

    def refusal_of(self, token: bytes | None) -> BayesgateError | None:
        """Why this client may not score. A Unix socket is guarded by its file mode."""
        try:
            if self.over_tcp:
                self.service.access.require(Role.SCORE, token)
        except BayesgateError as refusal:
            return refusal.with_traceback(None)
        return None

    async def serve(self, *, crowded: bool) -> None:
        raise NotImplementedError


class SocketDoor:
    def __init__(self, service: Service, protocol: type[Connection]) -> None:
        self._service, self._protocol = service, protocol
        self._servers: list[asyncio.Server] = []
        self._connections: set[Connection] = set()

    async def start(self, sockets: list[socket.socket]) -> None:
        """Serve on sockets that are already bound."""
        for bound in sockets:
            self._servers.append(await asyncio.start_server(self._serve, sock=bound, backlog=_BACKLOG))

    async def stop(self) -> None:
        """Stop accepting, and wait for the requests under way."""
        for server in self._servers:
            server.close()
        while self._connections:
            await asyncio.sleep(_GRACE_SECONDS)
            for connection in self._connections:
                if not connection.is_under_way:
                    connection.writer.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        settings = self._service.settings
        self._connections.add(connection := self._protocol(self._service, reader, writer))
        try:
            await connection.serve(crowded=len(self._connections) > settings.max_connections)
            writer.close()
            if writer.transport.get_write_buffer_size():
                await asyncio.wait_for(writer.wait_closed(), settings.timeout_seconds)
        except OSError:  # the client went away, or took too long
            pass
        finally:
            writer.transport.abort()
            connection.holding.release()
            self._connections.discard(connection)
