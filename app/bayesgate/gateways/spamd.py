"""The spamd door: SpamAssassin's protocol on TCP or a Unix socket, one request a connection.

A request that will not be scored is still read to its end, without being kept: a client that
cannot finish writing never reads the answer. A slow or idle connection ends at the time limit.
"""

import asyncio
import socket
from functools import partial
from typing import Final, cast

from bayesgate.errors import BayesgateError, InvalidInputError, UnavailableError
from bayesgate.gateways import spamd_replies as replies
from bayesgate.gateways import spamd_verbs as verbs
from bayesgate.gateways.holding import Holding
from bayesgate.gateways.spamd_request import SpamdRequest, parse_head
from bayesgate.runtime.service import Service

# A mail server opens one connection for each message, and they come in bursts.
_BACKLOG: Final = 2048
# At shutdown, a client that has only just connected gets this long to begin its request.
_GRACE_SECONDS: Final = 0.25


class SpamdDoor:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._servers: list[asyncio.Server] = []
        self._connections: set[_Connection] = set()

    async def start(self, sockets: list[socket.socket]) -> None:
        """Serve on sockets that are already bound."""
        loop = asyncio.get_running_loop()
        for bound in sockets:
            over_tcp = bound.family != socket.AF_UNIX
            connect = partial(_Connection, self._service, loop, self._connections, over_tcp)
            self._servers.append(await loop.create_server(connect, sock=bound, backlog=_BACKLOG))

    async def stop(self) -> None:
        """Stop accepting, and wait for the requests under way."""
        for server in self._servers:
            server.close()
        await asyncio.sleep(0)  # for connections that were accepted in this turn of the loop
        while self._connections:
            await asyncio.sleep(_GRACE_SECONDS)
            for connection in list(self._connections):
                connection.close_if_idle()


class _Connection(asyncio.Protocol):
    """Receives a head, then a body, then waits for the answer, then for the client to close."""

    _transport: asyncio.Transport
    _timer: asyncio.TimerHandle
    _head = b""
    _request: SpamdRequest | None = None
    _size = 0
    _refusal: BayesgateError | None = None  # once set, the body is counted but not kept
    _task: asyncio.Task[None] | None = None
    _receiving = True
    _input_ended = False

    def __init__(
        self,
        service: Service,
        loop: asyncio.AbstractEventLoop,
        connections: set["_Connection"],
        over_tcp: bool,
    ) -> None:
        self._service = service
        self._loop = loop
        self._connections = connections
        self._over_tcp = over_tcp
        self._holding = Holding(service)
        self._body: list[bytes] = []

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._connections.add(self)
        self._start_timer()
        if len(self._connections) > self._service.settings.max_connections:
            self._input_ended = True
            self._send(replies.keep_your_copy(self._service.capacity.refusal()))

    def data_received(self, data: bytes) -> None:
        if not self._receiving:
            return
        if self._request:
            self._receive_body(self._request, data)
        else:
            self._receive_head(data)

    def eof_received(self) -> bool:
        self._input_ended = True
        if not self._receiving:
            return self._task is not None  # keeps the other direction open for the answer
        if self._request and self._request.length is None:
            self._begin_answer(self._request)
        elif self._head or self._request:
            self._send(replies.refusal(InvalidInputError("the request ended early")))
        else:
            return False  # a check that the port is open
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self._receiving = False
        if not self._task:
            self._leave()

    def close_if_idle(self) -> None:
        under_way = self._task or (self._receiving and (self._head or self._request))
        if not under_way:
            self._transport.close()

    def _receive_head(self, data: bytes) -> None:
        received = self._head + data
        try:
            request = parse_head(received)
        except InvalidInputError as error:
            self._send(replies.refusal(error))
            return
        if request is None:
            self._head = received
        elif request.verb in (b"PING", b"SKIP"):
            self._send(replies.PONG if request.verb == b"PING" else b"")
        else:
            self._request, self._head = request, b""
            try:
                verbs.admit(self._service, request, over_tcp=self._over_tcp)
            except BayesgateError as error:
                self._refusal = error
            self._receive_body(request, received[request.head_size :])

    def _receive_body(self, request: SpamdRequest, data: bytes) -> None:
        if request.length is not None:
            data = data[: request.length - self._size]
        self._size += len(data)
        if not self._refusal:
            try:
                self._holding.check_size(request.length or self._size)
                self._holding.claim(len(data))
                self._body.append(data)
            except BayesgateError as error:
                self._refusal = error.with_traceback(None)
                self._body.clear()
                self._holding.release()
        if self._size == request.length:
            self._begin_answer(request)

    def _begin_answer(self, request: SpamdRequest) -> None:
        if self._refusal:
            self._send(verbs.give_up(self._service, request, self._refusal))
        else:
            self._receiving = False
            self._task = self._loop.create_task(self._answer(request))

    async def _answer(self, request: SpamdRequest) -> None:
        body = b"".join(self._body)
        self._body.clear()
        try:
            self._send(await verbs.answer(self._service, request, body, self._holding))
        finally:
            self._task = None
            if self._timer.cancelled():  # the client went away meanwhile
                self._leave()

    def _send(self, reply: bytes) -> None:
        self._receiving = False
        if self._transport.is_closing():
            return
        self._transport.write(reply)
        if self._input_ended:
            self._transport.close()
        else:
            # Closing with input still to come would reset the connection, and could lose the reply.
            self._transport.write_eof()

    def _start_timer(self) -> None:
        self._timer = self._loop.call_later(self._service.settings.timeout_seconds, self._time_out)

    def _time_out(self) -> None:
        if self._receiving and self._request:
            late = self._refusal or UnavailableError("the message did not arrive in time")
            self._send(verbs.give_up(self._service, self._request, late))
            self._transport.close()
        elif not self._task:
            self._transport.abort()
        self._start_timer()

    def _leave(self) -> None:
        self._holding.release()
        self._connections.discard(self)
