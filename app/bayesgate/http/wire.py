"""Requests and replies of the routes that take mail, on which a framework would cost more than the work."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Final

import orjson

from bayesgate.errors import BayesgateError, TooLargeError
from bayesgate.http.options import parse_query
from bayesgate.runtime.capacity import Capacity
from bayesgate.runtime.service import Service

Reply = tuple[int, bytes, bytes]  # status, content type, body
Headers = list[tuple[bytes, bytes]]

JSON_TYPE: Final = b"application/json"

HEADERS_BY_STATUS: Final[dict[int, Headers]] = {
    401: [(b"www-authenticate", b"Bearer")],
    405: [(b"allow", b"POST")],
    503: [(b"retry-after", b"1")],
}


class Request:
    """Whoever serves the connection fills `pieces`, and sets `is_complete` with the last of them."""

    def __init__(
        self, method: str, query_string: bytes, header_list: Headers, client: str | None, capacity: Capacity
    ) -> None:
        self.method = method
        self.query_string = query_string
        self.header_list = header_list  # in order, repeats included; names are in lower case
        self.headers = dict(header_list)
        self.client = client
        self.pieces: list[bytes] = []
        self.is_complete = False
        self.is_answered = False  # what still comes of its body is then dropped
        self.claimed = 0
        self._capacity = capacity

    async def wait_for_more(self) -> None:
        """Until more of the body has come. Raises InvalidInputError if no more can."""
        raise NotImplementedError

    def every(self, header: bytes) -> list[bytes]:
        """The values of a header that may be repeated."""
        if len(self.headers) < len(self.header_list):
            return [value for name, value in self.header_list if name == header]
        return [self.headers[header]] if header in self.headers else []

    @property
    def query(self) -> dict[str, Any]:
        return parse_query(self.query_string)

    @property
    def bearer(self) -> bytes | None:
        scheme, _, token = self.headers.get(b"authorization", b"").partition(b" ")
        return token.strip() if scheme.lower() == b"bearer" else None

    @property
    def actor(self) -> str:
        return actor_at(self.client)

    async def body(self, limit: int) -> bytes:
        """Held against the worker's capacity until the reply is sent."""
        if self.is_complete and len(body := b"".join(self.pieces)) <= limit:
            self._capacity.claim(len(body))
            self.claimed = len(body)
            return body
        pieces = []
        async for piece in self.stream(limit):
            self._capacity.claim(len(piece), self.claimed)
            self.claimed += len(piece)
            pieces.append(piece)
        return b"".join(pieces)

    async def stream(self, limit: int) -> AsyncIterator[bytes]:
        declared, received = int(self.headers.get(b"content-length", 0)), 0
        while self.pieces or not self.is_complete:
            piece, self.pieces = b"".join(self.pieces), []
            received += len(piece)
            if max(declared, received) > limit:
                raise TooLargeError(f"the body is larger than the limit of {limit:,} bytes")
            if piece:
                yield piece
            elif not self.is_complete:
                await self.wait_for_more()


Handler = Callable[[Service, Request], Awaitable[Reply]]


def actor_at(client: str | None) -> str:
    """Operators share one token, so the history tells them apart by address."""
    return f"admin@{client}" if client else "admin"


def json_reply(value: Any, status: int = 200) -> Reply:
    return status, JSON_TYPE, orjson.dumps(value)


def error_body(error: BayesgateError) -> dict[str, Any]:
    return {"error": error.code, "detail": str(error), **error.facts}


def error_reply(error: BayesgateError) -> Reply:
    return json_reply(error_body(error), error.status)
