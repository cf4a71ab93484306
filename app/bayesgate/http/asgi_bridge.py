"""Run FastAPI on a request of `bayesgate serve`'s own server."""

import asyncio
from contextlib import suppress
from typing import Protocol
from urllib.parse import quote

from starlette.types import ASGIApp, Message

from bayesgate.errors import BayesgateError
from bayesgate.http.parsing import IncomingRequest
from bayesgate.http.wire import Headers


class Writer(Protocol):
    def head(self, status: int, headers: Headers) -> bytes: ...

    async def write(self, data: bytes) -> None: ...


class _Exchange:
    def __init__(self, request: IncomingRequest, writer: Writer) -> None:
        self._request = request
        self._writer = writer
        self._head = b""  # held back, to leave in one packet with the body
        self._is_read = False
        self._is_sent = asyncio.Event()
        self._has_length = False

    async def run(self, app: ASGIApp) -> bool:
        request = self._request
        scope = {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.3"},
            "http_version": "1.1",
            "scheme": "http",
            "method": request.method,
            "path": request.path,
            "raw_path": quote(request.path).encode(),
            "root_path": "",
            "query_string": request.query_string,
            "headers": request.header_list,
            "client": (request.client, 0) if request.client else None,
        }
        with suppress(Exception):  # the app has logged it, and answered if it still could
            await app(scope, self._receive, self._send)
        return self._is_sent.is_set() and self._has_length

    async def _receive(self) -> Message:
        request = self._request
        if self._is_read:
            await self._is_sent.wait()
            return {"type": "http.disconnect"}
        try:
            while not (request.pieces or request.is_complete):
                await request.wait_for_more()
        except BayesgateError:
            return {"type": "http.disconnect"}
        body, request.pieces, self._is_read = b"".join(request.pieces), [], request.is_complete
        return {"type": "http.request", "body": body, "more_body": not request.is_complete}

    async def _send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = list(message.get("headers", ()))
            self._has_length = any(name == b"content-length" for name, _ in headers)
            self._head = self._writer.head(message["status"], headers)
            return
        head, self._head = self._head, b""
        await self._writer.write(head + (b"" if self._request.method == "HEAD" else message.get("body", b"")))
        if not message.get("more_body"):
            self._is_sent.set()


async def run_asgi(app: ASGIApp, request: IncomingRequest, writer: Writer) -> bool:
    """Whether the connection can go on. If not, closing it is what marks the reply's end."""
    await asyncio.sleep(0)  # the app needs a task, which a request gets when it first waits
    return await _Exchange(request, writer).run(app)
