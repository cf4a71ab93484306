"""The HTTP door of `bayesgate serve`: uvicorn, with bounds on connections and on slow clients."""

import asyncio
import math
import socket
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from time import monotonic
from typing import Any, Final, cast

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from bayesgate.http.connection import Connection
from bayesgate.runtime.service import Service

# A request whose body is still to come after this long gives way to a new connection.
_SPARE_AFTER_SECONDS: Final = 2
# libuv accepts one connection a descriptor in each turn of the loop. With one descriptor, requests that
# each have a connection of their own would never arrive together, and would cost a third more.
_ACCEPTS_A_TURN: Final = 8


class HttpDoor(uvicorn.Server):
    def __init__(self, service: Service, app: ASGIApp) -> None:
        async def answer(scope: Scope, receive: Receive, send: Send) -> None:
            connection = scope["state"]["connection"]
            connection.is_answering = True
            try:
                await app(scope, receive, send)
            finally:
                connection.answered()

        config = uvicorn.Config(
            answer,
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="critical",  # its account of a fault may quote mail
            access_log=False,
            server_header=False,
            timeout_keep_alive=math.ceil(service.settings.timeout_seconds),
        )
        config.load()
        super().__init__(config)
        self._settings = service.settings
        self._connections: dict[Connection, None] = {}
        bounded = partial(
            Connection, config.http_protocol_class, service.capacity, self._connections, self._make_room
        )
        config.http_protocol_class = cast(type[asyncio.Protocol], bounded)

    async def start(self, sockets: list[socket.socket]) -> None:
        """Serve on sockets that are already bound."""
        copies = [bound.dup() for bound in sockets for _ in range(_ACCEPTS_A_TURN - 1)]
        self._serving = asyncio.create_task(self.serve(sockets + copies))
        while not (self.started or self._serving.done()):
            await asyncio.sleep(0)
        if not self.started:
            await self._serving

    async def stop(self) -> None:
        """Stop accepting, and wait for the requests under way."""
        self.should_exit = True
        try:
            await self._serving
        finally:
            for connection in list(self._connections):
                connection.abort()

    def capture_signals(self) -> AbstractContextManager[Any]:  # type: ignore[override]
        return nullcontext()  # the worker stops all its doors together

    async def on_tick(self, counter: int) -> bool:
        overdue = monotonic() - self._settings.timeout_seconds
        for connection in [each for each in self._connections if each.since < overdue]:
            if connection.waits_for_client:
                connection.abort()
        return await super().on_tick(counter)

    def _make_room(self) -> bool:
        """At the limit, close the connection that has waited longest for its client."""
        if len(self._connections) < self._settings.max_connections:
            return True
        stalled = monotonic() - _SPARE_AFTER_SECONDS
        for each in self._connections:
            if each.waits_for_client and (each.since < stalled or not each.is_answering):
                each.abort()
                return True
        return False
