"""The spamd door: SpamAssassin's protocol on TCP or a Unix socket, one request a connection.

A request that will not be scored is still read to its end, without being kept: a client that
cannot finish writing never reads the answer. A slow or idle connection ends at the time limit.
"""

import asyncio

from bayesgate.errors import BayesgateError, InvalidInputError, UnavailableError
from bayesgate.gateways import spamd_replies as replies
from bayesgate.gateways import spamd_verbs as verbs
from bayesgate.gateways.holding import Holding
from bayesgate.gateways.socket_door import Connection, SocketDoor
from bayesgate.gateways.spamd_request import SpamdRequest, parse_head


class _Connection(Connection):
    """Receives a head, then a body, then waits for the answer, then for the client to close."""

    _timer: asyncio.TimerHandle
    _head = b""
    _request: SpamdRequest | None = None
    _size = 0
    _refusal: BayesgateError | None = None  # once set, the body is counted but not kept
    _answering = False
    _receiving = True
    _input_ended = False

    def _begin(self, *, crowded: bool) -> None:
        self._holding = Holding(self._service)
        self._body: list[bytes] = []
        self._start_timer()
        if crowded:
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
            return self._answering  # keeps the other direction open for the answer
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
        if not self._answering:
            self._leave()

    def _is_under_way(self) -> bool:
        return bool(self._answering or (self._receiving and (self._head or self._request)))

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
            self._answering = True
            self._service.stages.start(self._answer(request))

    async def _answer(self, request: SpamdRequest) -> None:
        body = b"".join(self._body)
        self._body.clear()
        try:
            self._send(await verbs.answer(self._service, request, body, self._holding))
        finally:
            self._answering = False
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
        elif not self._answering:
            self._transport.abort()
        self._start_timer()

    def _leave(self) -> None:
        self._holding.release()
        self._connections.discard(self)


class SpamdDoor(SocketDoor):
    connection = _Connection
