"""Bound what one client can make uvicorn hold, by passing its requests on one at a time.

uvicorn checks, parses and answers them. Left alone, it keeps a head of any size, reads pipelined requests
without end, and drops all that follows the head of a request that offers an upgrade.
"""

import asyncio
import re
from collections.abc import Callable
from http import HTTPStatus
from time import monotonic
from typing import Any, Final, cast

import orjson

from bayesgate.errors import BayesgateError, TooLargeError
from bayesgate.http.routing import error_body
from bayesgate.runtime.capacity import Capacity, Holding

_MAX_HEAD_BYTES: Final = 1024 * 1024
_MAX_HEADERS: Final = 10_000  # a mail server sends one for each recipient
_SHORT_HEAD_BYTES: Final = 1024  # part of what any connection costs, and so not counted
_HEADER_BYTES: Final = 200  # the memory of a parsed header, beside its text

_NO_REQUEST: Final = re.compile(rb"[^A-Za-z]+")
_BLANK_LINE: Final = re.compile(rb"\n\r?\n")
_LINE_END: Final = re.compile(rb"\n")
_FRAMING: Final = re.compile(
    rb"\n(?:content-length:\s*+0*(\d{1,19})|transfer-encoding:\s*+.*(chunked)|upgrade:)"
)
_UPGRADE: Final = re.compile(rb"\nupgrade:.*", re.IGNORECASE)
_CHUNK_SIZE: Final = re.compile(rb"[\da-fA-F]+")
_REFUSAL: Final = (
    b"HTTP/1.1 %d %s\r\ncontent-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n%s"
)


class _Transport:
    """The socket as uvicorn gets it: the connection decides when it is written to, and how it is closed."""

    def __init__(self, transport: asyncio.Transport, connection: "Connection") -> None:
        self._transport = transport
        self.write, self.close, self.is_closing = connection.write, connection.close, connection.is_closing

    def get_extra_info(self, name: str) -> Any:
        """Without the socket, uvicorn takes the addresses that the loop has already, which is far quicker."""
        return None if name == "socket" else self._transport.get_extra_info(name)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class Connection(asyncio.Protocol):
    """While open it is in `connections`, where the one that has waited longest comes first."""

    def __init__(
        self,
        protocol: Callable[..., asyncio.Protocol],
        capacity: Capacity,
        connections: dict["Connection", None],
        make_room: Callable[[], bool],
        app_state: dict[str, Any],
        **arguments: Any,
    ) -> None:
        self._http: asyncio.Protocol | None = protocol(
            app_state=app_state | {"connection": self}, **arguments
        )
        self._holding, self._connections, self._make_room = Holding(capacity), connections, make_room
        self._call_soon = asyncio.get_running_loop().call_soon
        self.is_answering = False  # the application has a request of it
        self.since = monotonic()  # when its request, or the wait for one, began
        self._has_request = self._is_chunked = self._in_trailers = False
        self._is_congested = self._is_paused = self._input_ended = False
        self._framed = 0  # bytes that are known to belong to the request, and are yet to be passed on
        self._searched = self._head_size = 0
        self._waiting = bytearray()
        self._unsent: list[bytes] = []

    @property
    def waits_for_client(self) -> bool:
        return self._is_congested or self._expects_body or not self.is_answering

    @property
    def _expects_body(self) -> bool:
        return self._is_chunked or self._framed > 0

    def answered(self) -> None:
        self.is_answering = self._has_request = False
        self._head_size, self.since = 0, monotonic()
        if self in self._connections:
            self._connections[self] = self._connections.pop(self)
        if self._waiting or self._holding.claimed or self._input_ended:
            self._pass_on()

    def write(self, data: bytes) -> None:
        """uvicorn writes a reply's head and body apart, which would take two packets."""
        if not self._unsent:
            self._call_soon(self._send)
        self._unsent.append(data)

    def is_closing(self) -> bool:
        return self._http is None

    def close(self) -> None:
        if not self._http:
            return
        http, self._http = self._http, None
        self._send()
        if (self._expects_body or self._waiting) and not (self._input_ended or self._transport.is_closing()):
            # Closing with input still to come would reset the connection, and could lose the reply.
            self._transport.write_eof()
            self._transport.resume_reading()
        else:
            self._transport.close()
        self._waiting.clear()
        self._holding.release()
        http.connection_lost(None)

    def abort(self) -> None:
        self._connections.pop(self, None)
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert self._http
        self._transport = cast(asyncio.Transport, transport)
        self._http.connection_made(cast(asyncio.Transport, _Transport(self._transport, self)))
        if self._make_room():
            self._connections[self] = None
        else:
            self._refuse(self._holding.capacity.refusal())

    def data_received(self, data: bytes) -> None:
        if self._http:
            self._waiting += data
            self._pass_on()

    def eof_received(self) -> bool:
        self._input_ended = True
        self._pass_on()
        return not self.is_closing()  # the other direction stays open for the answers

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.pop(self, None)
        self._input_ended = True
        self.close()

    def pause_writing(self) -> None:
        self._is_congested, self.since = True, monotonic()
        if self._http:
            self._http.pause_writing()
            self._hold()

    def resume_writing(self) -> None:
        self._is_congested = False
        if self._http:
            self._http.resume_writing()
            self._pass_on()

    def _send(self) -> None:
        data, self._unsent = b"".join(self._unsent), []
        if data and not self._transport.is_closing():
            self._transport.write(data)

    def _pass_on(self) -> None:
        if self._is_paused and self._http:
            self._is_paused = False
            self._transport.resume_reading()
        try:
            while self._http and self._waiting and (size := self._framed or self._frame()):
                piece = bytes(self._waiting[:size])
                del self._waiting[:size]
                self._framed = size - len(piece)
                self._http.data_received(piece)
        except TooLargeError as refusal:
            self._refuse(refusal)
        if self._input_ended and (self._expects_body or not (self._has_request or self._is_congested)):
            self.close()
        elif self._http and (self._waiting or self._holding.claimed or self._head_size):
            self._hold()

    def _frame(self) -> int:
        """The size of what comes next: a head with its body, or a chunk. 0 means to wait."""
        if self._is_chunked:
            return self._frame_chunk()
        if self._has_request or self._is_congested:
            return 0
        if other := _NO_REQUEST.match(self._waiting):  # uvicorn skips line ends, and refuses the rest
            return other.end()
        if not (end := self._end_of(_BLANK_LINE)):
            return 0
        head, size = self._waiting[:end], end
        if end > _SHORT_HEAD_BYTES:
            self._head_size = end + _HEADER_BYTES * head.count(b"\n")
        for length, chunked in () if head.startswith(b"CONNECT") else _FRAMING.findall(head.lower()):
            if not (length or chunked):
                self._waiting[:end], self._is_chunked = _UPGRADE.sub(b"", head), False
                return self._frame()
            size, self._is_chunked = end + int(length or 0), bool(chunked)
        self._has_request, self.since = True, monotonic()
        return size

    def _frame_chunk(self) -> int:
        while end := self._end_of(_LINE_END):
            if not self._in_trailers:
                size = int(digits[0], 16) if (digits := _CHUNK_SIZE.match(self._waiting)) else 0
                self._in_trailers = not size
                return end + (size and size + len(b"\r\n"))
            if not self._waiting[:end].strip():
                self._is_chunked = self._in_trailers = False
                break
            del self._waiting[:end]  # uvicorn would keep any number of trailers
        return end

    def _end_of(self, pattern: re.Pattern[bytes]) -> int:
        """0 if it has not come yet."""
        found = pattern.search(self._waiting, self._searched)
        end = found.end() if found else len(self._waiting)
        if end > _MAX_HEAD_BYTES or (
            found and end > _MAX_HEADERS and self._waiting.count(b"\n", 0, end) > _MAX_HEADERS
        ):
            raise TooLargeError(
                f"the headers are over the limit of {_MAX_HEAD_BYTES:,} bytes or {_MAX_HEADERS:,} lines"
            )
        self._searched = 0 if found else max(end - 2, 0)
        return end if found else 0

    def _hold(self) -> None:
        """Count what waits against the worker's capacity, and stop reading while the client is ahead."""
        if self._waiting and not self._expects_body and (self._has_request or self._is_congested):
            self._is_paused = True
            self._transport.pause_reading()
        held = len(self._waiting) + self._head_size + self._transport.get_write_buffer_size()
        self._holding.release()
        try:
            self._holding.claim(held)
        except BayesgateError as refusal:
            self._refuse(refusal)

    def _refuse(self, refusal: BayesgateError) -> None:
        if not (self.is_answering or self._is_congested):  # or it would break into another reply
            body, status = orjson.dumps(error_body(refusal)), HTTPStatus(refusal.status)
            self.write(_REFUSAL % (status, status.phrase.encode(), len(body), body))
        self.close()
