"""Turn one connection's bytes into requests."""

from collections import deque
from collections.abc import Awaitable, Callable
from typing import Final
from urllib.parse import unquote

import httptools

from bayesgate.errors import BayesgateError, TooLargeError
from bayesgate.http.mail_routes import ROUTES
from bayesgate.http.wire import Headers, Request
from bayesgate.runtime.capacity import Capacity

MAX_HEAD_BYTES: Final = 1024 * 1024
MAX_HEADERS: Final = 10_000  # a mail server sends one for each recipient

_MAIL_PATHS: Final = {path.encode(): path for path in ROUTES}  # spares decoding the usual ones


class BadRequestError(BayesgateError):
    status, code = 400, "bad_request"


class IncomingRequest(Request):
    path: str
    keeps_alive: bool
    wait_for_bytes: Callable[[], Awaitable[None]]

    async def wait_for_more(self) -> None:
        await self.wait_for_bytes()


class RequestParser:
    """A request joins `requests` once its head is complete. The `on_` methods are httptools' callbacks."""

    def __init__(self, client: str | None, capacity: Capacity) -> None:
        self.requests: deque[IncomingRequest] = deque()
        self.receiving: IncomingRequest | None = None
        self.head_bytes = 0  # since the last part of a request that was whole
        self._client = client
        self._capacity = capacity
        self._parser = httptools.HttpRequestParser(self)
        self._url = b""
        self._headers: Headers = []

    def feed(self, data: bytes | memoryview) -> None:
        """Raises the refusal to send, after which the connection cannot go on."""
        self.head_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(bytes(data[upgrade.args[0] :]))
        except httptools.HttpParserError:
            raise BadRequestError("the request is not valid HTTP/1.1") from None
        if self.head_bytes > MAX_HEAD_BYTES or len(self._headers) > MAX_HEADERS:
            raise TooLargeError(
                f"the headers are over the limit of {MAX_HEAD_BYTES:,} bytes or {MAX_HEADERS:,} lines"
            )

    def close(self) -> None:
        del self._parser  # it refers back to this, and would wait for the garbage collector

    def on_url(self, piece: bytes) -> None:
        self._url += piece

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name.lower(), value.rstrip()))

    def on_headers_complete(self) -> None:
        parser = self._parser
        if parser.should_upgrade():
            return
        path, _, query = self._url.partition(b"?")
        request = IncomingRequest(
            parser.get_method().decode(), query, self._headers, self._client, self._capacity
        )
        request.path = _MAIL_PATHS.get(path) or unquote((httptools.parse_url(path).path or b"/").decode())
        request.keeps_alive = parser.should_keep_alive() and parser.get_http_version() == "1.1"
        self.requests.append(request)
        self.receiving, self._url, self._headers, self.head_bytes = request, b"", [], 0

    def on_body(self, piece: bytes) -> None:
        self.head_bytes = 0
        if self.receiving and not self.receiving.is_answered:
            self.receiving.pieces.append(piece)

    def on_message_complete(self) -> None:
        if self.receiving:
            self.receiving.is_complete, self.receiving, self.head_bytes = True, None, 0
            self._headers.clear()  # trailers

    def _decline_upgrade(self, rest: bytes) -> None:
        """The parser stops before the body of such a request, so it is read again as a plain one."""
        method, version = self._parser.get_method(), self._parser.get_http_version().encode()
        plain = [b"%s: %s\r\n" % header for header in self._headers if header[0] != b"upgrade"]
        if len(plain) == len(self._headers):
            raise BadRequestError("this is not a proxy")
        head = b"%s %s HTTP/%s\r\n%s\r\n" % (method, self._url, version, b"".join(plain))
        self._parser, self._url, self._headers = httptools.HttpRequestParser(self), b"", []
        self.feed(head + rest)
