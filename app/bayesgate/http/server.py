"""uvicorn, with the limits that it lacks: on slow clients, on headers and on connections."""

import asyncio
import socket
from time import monotonic
from typing import Any, Final, cast

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from bayesgate.errors import BayesgateError, TooLargeError
from bayesgate.http.api import create_api
from bayesgate.http.wire import error_body, json_reply
from bayesgate.runtime.service import Service

MAX_HEAD_BYTES: Final = 1024 * 1024

_TICKS_A_SWEEP: Final = 5  # uvicorn ticks ten times a second


class _OneWrite:
    """Holds a reply's head back for its body. uvicorn's second write costs a tenth of a whole score."""

    __slots__ = ("_head", "_transport")

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._head is None and data.startswith(b"HTTP/1.1 2"):
            self._head = data
        elif self._head:
            self._transport.write(self._head + data)
            self._head = b""
        else:
            self._transport.write(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class _Connection(HttpToolsProtocol):
    service: Service
    _head_bytes = 0
    _waiting: tuple[object, float] | None = None  # the request that it was last seen at, and since when

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > self.service.settings.max_connections:
            self._refuse(self.service.capacity.refusal())

    def data_received(self, data: bytes) -> None:
        cycle = self.cycle
        super().data_received(data)
        if self.cycle is not cycle:
            self._head_bytes = 0
            if self.cycle.scope["method"] == "POST":
                self.cycle.transport = cast(asyncio.Transport, _OneWrite(self.transport))
        elif cycle is None or not cycle.more_body or cycle.response_complete:
            self._head_bytes = (
                self._head_bytes + len(data) if self.scope is not getattr(cycle, "scope", None) else 0
            )
            if self._head_bytes > MAX_HEAD_BYTES:
                self._refuse(TooLargeError(f"the request's headers are larger than {MAX_HEAD_BYTES:,} bytes"))

    def close_if_overdue(self, now: float) -> None:
        cycle = self.cycle
        is_ours = cycle and not (cycle.more_body or cycle.response_started)
        if is_ours or self._waiting is None or self._waiting[0] is not cycle:
            self._waiting = cycle, now
        elif now - self._waiting[1] > self.service.settings.timeout_seconds:
            self.transport.abort()

    def _refuse(self, refusal: BayesgateError) -> None:
        status, content_type, body = json_reply(error_body(refusal), refusal.status)
        head = b"HTTP/1.1 %d Refused\r\ncontent-type: %s\r\ncontent-length: %d\r\nconnection: close\r\n\r\n"
        self.transport.write(head % (status, content_type, len(body)) + body)
        self.transport.close()


class HttpDoor(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        config = uvicorn.Config(
            create_api(service),
            http=type("Connection", (_Connection,), {"service": service}),
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=int(service.settings.timeout_seconds) + 1,
        )
        super().__init__(config)

    async def start(self, sockets: list[socket.socket]) -> None:
        self.config.load()
        self.lifespan = self.config.lifespan_class(self.config)
        await self.startup(sockets)
        self._ticking = asyncio.create_task(self.main_loop())

    async def on_tick(self, counter: int) -> bool:
        if counter % _TICKS_A_SWEEP == 0:
            now = monotonic()
            for connection in list(self.server_state.connections):
                if isinstance(connection, _Connection):
                    connection.close_if_overdue(now)
        return await super().on_tick(counter)

    async def stop(self) -> None:
        self._ticking.cancel()
        await self.shutdown()
