"""One HTTP connection. Its requests are answered in turn, and it reads no faster than they are."""

import asyncio
from functools import partial
from http import HTTPStatus
from typing import TYPE_CHECKING, Final, cast

from bayesgate.errors import BayesgateError, InvalidInputError
from bayesgate.http import mail_routes
from bayesgate.http.asgi_bridge import run_asgi
from bayesgate.http.parsing import IncomingRequest, RequestParser
from bayesgate.http.wire import HEADERS_BY_STATUS, Headers, Reply, error_reply

if TYPE_CHECKING:
    from bayesgate.http.server import HttpDoor

# The parser cannot be paused, so it gets this much at a time. That bounds the requests that can queue.
_SLICE_BYTES: Final = 32 * 1024
_REQUEST_BYTES: Final = 1024  # the memory of a queued request, beside its body
_OK: Final = b"HTTP/1.1 200 OK\r\ndate: %s\r\ncontent-type: %s\r\ncontent-length: %d\r\n%s\r\n%s"
_CLOSE: Final = b"connection: close\r\n"


class Connection(asyncio.Protocol):
    def __init__(self, door: "HttpDoor", loop: asyncio.AbstractEventLoop) -> None:
        self.waited = 0.0  # seconds for which the client has been the one to move
        self.was_used = False
        self._door = door
        self._service = door.service
        self._loop = loop
        self._unparsed: bytes | memoryview = b""
        self._answering: IncomingRequest | None = None
        self._change: asyncio.Future[None] | None = (
            None  # a request waits on it for bytes to come or to leave
        )
        self._refusal: BayesgateError | None = None  # follows the replies to the requests before it
        self._held = 0
        self._is_paused = self._is_congested = self._input_ended = self._was_invited = False
        self._is_last = False  # no request after this one will be answered
        self._is_over = False

    @property
    def is_idle(self) -> bool:
        return self._is_over or not (self._answering or self._parser.requests or self._parser.head_bytes)

    @property
    def waits_for_client(self) -> bool:
        return self._is_congested or not (self._answering and self._answering.is_complete)

    def finish(self) -> None:
        self._is_last = True
        if self.is_idle:
            self._transport.close()

    def abort(self) -> None:
        self._door.connections.pop(self, None)
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        peer = transport.get_extra_info("peername")
        self._parser = RequestParser(peer[0] if peer else None, self._service.capacity)
        if not self._door.admit(self):
            self._input_ended = True
            self._refuse(self._service.capacity.refusal())

    def data_received(self, data: bytes) -> None:
        if not (self._is_over or self._refusal):
            self._unparsed = b"".join((self._unparsed, data)) if self._unparsed else data
            self._advance()

    def eof_received(self) -> bool:
        self._input_ended = True
        if self._is_over:
            return False
        self._advance()
        return True  # the other direction stays open for the answer

    def connection_lost(self, exc: Exception | None) -> None:
        self._input_ended = self._is_over = True
        self._door.connections.pop(self, None)
        self._service.capacity.release(self._held)
        self._parser.close()
        self._wake()

    def pause_writing(self) -> None:
        self._is_congested = True

    def resume_writing(self) -> None:
        self._is_congested = False
        self._loop.call_soon(self._advance)

    def head(self, status: int, headers: Headers) -> bytes:
        lines = [b"HTTP/1.1 %d %s\r\n" % (status, HTTPStatus(status).phrase.encode())]
        lines += [b"%s: %s\r\n" % (name, value) for name, value in [(b"date", self._door.date), *headers]]
        return b"".join([*lines, _CLOSE if self._is_last else b"", b"\r\n"])

    async def write(self, data: bytes) -> None:
        while self._is_congested and not self._is_over:
            await self._next_change()
        if not self._transport.is_closing():
            self.waited = 0
            self._transport.write(data)

    def _advance(self) -> None:
        """Parse what has come, and answer one request at most, so that other connections get their turn."""
        if self._is_over:
            return
        parser, requests = self._parser, self._parser.requests
        while (data := self._unparsed) and (not requests or requests[0] is parser.receiving):
            self._unparsed = b""
            if len(data) > _SLICE_BYTES:
                data, self._unparsed = memoryview(data)[:_SLICE_BYTES], memoryview(data)[_SLICE_BYTES:]
            try:
                parser.feed(data)
            except BayesgateError as refusal:
                self._refusal, self._unparsed = refusal, b""
        if self._answering:
            self._wake()
        elif self._is_congested:
            pass
        elif requests:
            self._answering, self.waited, self.was_used = requests[0], 0, True
            self._task = self._loop.create_task(self._answer(requests[0]))
        elif self._refusal:
            self._refuse(self._refusal)
        elif self._input_ended:
            self._end()
        if self._is_paused or self._is_congested or self._unparsed or parser.receiving or len(requests) > 1:
            self._hold_back()

    async def _answer(self, request: IncomingRequest) -> None:
        self._is_last |= not request.keeps_alive
        if not request.is_complete:
            request.wait_for_bytes, self._was_invited = partial(self._wait_for_bytes, request), False
        try:
            if request.path in mail_routes.ROUTES:
                reply = await mail_routes.answer(self._service, request.path, request)
                self._reply(reply, request.method)
            elif not await run_asgi(self._door.api, request, self):
                self._is_last = True
        finally:
            request.is_answered, self._answering, self.waited = True, None, 0
            self._parser.requests.popleft()
            # A client that was not invited to send its body may never do so.
            if self._is_last or (not request.is_complete and (b"expect" in request.headers or self._refusal)):
                self._input_ended |= request.is_complete and not (request.keeps_alive or self._unparsed)
                self._end()
            elif (
                self._is_paused
                or self._unparsed
                or self._parser.requests
                or self._refusal
                or self._input_ended
            ):
                self._loop.call_soon(self._advance)

    def _reply(self, reply: Reply, method: str) -> None:
        status, content_type, body = reply
        sent = b"" if method == "HEAD" else body
        if status == 200:
            sent = _OK % (self._door.date, content_type, len(body), _CLOSE if self._is_last else b"", sent)
        else:
            headers = [(b"content-type", content_type), (b"content-length", b"%d" % len(body))]
            sent = self.head(status, headers + HEADERS_BY_STATUS.get(status, [])) + sent
        if not self._transport.is_closing():
            self._transport.write(sent)

    def _refuse(self, refusal: BayesgateError) -> None:
        self._is_last = True
        self._reply(error_reply(refusal), "GET")
        self._end()

    def _end(self) -> None:
        self._is_over, self._unparsed = True, b""
        if self._input_ended:
            self._transport.close()
        elif not self._transport.is_closing():
            # Closing with input still to come would reset the connection, and could lose the reply.
            self._transport.write_eof()
            self._transport.resume_reading()

    def _hold_back(self) -> None:
        """Stop reading while requests or replies pile up, and count them against the worker's capacity."""
        if self._is_over:
            return
        requests, capacity = self._parser.requests, self._service.capacity
        is_behind = self._is_congested or bool(self._unparsed) or len(requests) > 1
        is_behind |= bool(self._answering and self._answering.pieces and not self._answering.is_complete)
        if is_behind != self._is_paused and not self._input_ended:
            self._is_paused = is_behind
            (self._transport.pause_reading if is_behind else self._transport.resume_reading)()
        capacity.release(self._held)
        self._held = 0
        if not (self._is_congested or self._unparsed or len(requests) > 1):
            return
        held = len(self._unparsed) + self._transport.get_write_buffer_size() + len(requests) * _REQUEST_BYTES
        try:
            capacity.claim(held)
            self._held = held
        except BayesgateError:
            self.abort()

    async def _wait_for_bytes(self, request: IncomingRequest) -> None:
        if self._refusal:
            raise self._refusal
        if self._is_over or (self._input_ended and not self._unparsed):
            raise InvalidInputError("the client left before the body was complete")
        if not self._was_invited and request.headers.get(b"expect", b"").lower() == b"100-continue":
            self._was_invited = True
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if self._is_paused:
            self._hold_back()
        await self._next_change()

    def _next_change(self) -> asyncio.Future[None]:
        self._change = self._loop.create_future()
        return self._change

    def _wake(self) -> None:
        if self._change and not self._change.done():
            self._change.set_result(None)
