"""Requests and replies as bare ASGI, for the routes on which a framework would cost more than the work."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Final

import orjson
from starlette.types import Receive, Scope, Send

from bayesgate.errors import BayesgateError, InvalidInputError, TooLargeError
from bayesgate.http.options import parse_query
from bayesgate.runtime.capacity import Capacity
from bayesgate.runtime.service import Service

Reply = tuple[int, bytes, bytes]  # status, content type, body

JSON_TYPE: Final = b"application/json"

_HEADERS_BY_STATUS: Final = {401: (b"www-authenticate", b"Bearer"), 503: (b"retry-after", b"1")}


class Request:
    __slots__ = ("_capacity", "_receive", "_scope", "claimed", "headers", "unread")

    def __init__(self, scope: Scope, receive: Receive, capacity: Capacity) -> None:
        self._scope = scope
        self._receive = receive
        self._capacity = capacity
        self.unread = True
        self.claimed = 0
        self.headers: dict[bytes, bytes] = dict(scope["headers"])

    @property
    def method(self) -> str:
        return str(self._scope["method"])

    @property
    def header_list(self) -> list[tuple[bytes, bytes]]:
        """In order, repeats included. Names are in lower case."""
        return list(self._scope["headers"])

    @property
    def query(self) -> dict[str, Any]:
        return parse_query(self._scope["query_string"])

    @property
    def bearer(self) -> bytes | None:
        scheme, _, token = self.headers.get(b"authorization", b"").partition(b" ")
        return token.strip() if scheme.lower() == b"bearer" else None

    @property
    def actor(self) -> str:
        return actor_of(self._scope)

    async def body(self, limit: int) -> bytes:
        """Held against the worker's capacity until the reply is sent."""
        pieces = []
        while self.unread:
            piece = await self._next_piece(self.claimed, limit)
            self._capacity.claim(len(piece), self.claimed)
            self.claimed += len(piece)
            pieces.append(piece)
        return b"".join(pieces)

    async def stream(self, limit: int) -> AsyncIterator[bytes]:
        received = 0
        while self.unread:
            piece = await self._next_piece(received, limit)
            received += len(piece)
            yield piece

    async def drain(self) -> None:
        """Closing on a client that is still sending resets the connection, and it never sees the reply."""
        if self._scope["http_version"] == "1.0" or b"close" in self.headers.get(b"connection", b"").lower():
            while self.unread:
                self.unread = (await self._receive()).get("more_body", False)

    async def _next_piece(self, received: int, limit: int) -> bytes:
        if received or int(self.headers.get(b"content-length", 0)) <= limit:
            event = await self._receive()
            self.unread = event.get("more_body", False)
            piece: bytes | None = event.get("body")
            if piece is None:
                raise InvalidInputError("the client left before the body was complete")
            if received + len(piece) <= limit:
                return piece
        raise TooLargeError(f"the body is larger than the limit of {limit:,} bytes")


Handler = Callable[[Service, Request], Awaitable[Reply]]


def actor_of(scope: Scope) -> str:
    """Operators share one token, so the history tells them apart by address."""
    return f"admin@{scope['client'][0]}" if scope.get("client") else "admin"


def json_reply(value: Any, status: int = 200) -> Reply:
    return status, JSON_TYPE, orjson.dumps(value)


def error_body(error: BayesgateError) -> dict[str, Any]:
    return {"error": error.code, "detail": str(error), **error.facts}


def error_reply(error: BayesgateError) -> Reply:
    return json_reply(error_body(error), error.status)


async def send_reply(send: Send, reply: Reply, *extra_headers: tuple[bytes, bytes]) -> None:
    status, content_type, body = reply
    headers = [(b"content-type", content_type), (b"content-length", b"%d" % len(body)), *extra_headers]
    if status in _HEADERS_BY_STATUS:
        headers.append(_HEADERS_BY_STATUS[status])
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
