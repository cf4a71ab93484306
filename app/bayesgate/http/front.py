"""Middleware in front of FastAPI: mail goes straight to its handler, and other options become one body."""

from contextlib import suppress
from typing import Final

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bayesgate.errors import InvalidInputError
from bayesgate.http import mail_routes
from bayesgate.http.json_body import json_object
from bayesgate.http.options import merged
from bayesgate.http.wire import HEADERS_BY_STATUS, JSON_TYPE, Reply, Request, error_reply
from bayesgate.log import as_refusal
from bayesgate.runtime.access import Role
from bayesgate.runtime.capacity import Capacity
from bayesgate.runtime.service import Service

_MAX_OPTIONS_BYTES: Final = 64 * 1024
_MAX_RULE_LIST_BYTES: Final = 8 * 1024 * 1024


class _AsgiRequest(Request):
    def __init__(self, scope: Scope, receive: Receive, capacity: Capacity) -> None:
        client = scope["client"][0] if scope.get("client") else None
        super().__init__(scope["method"], scope["query_string"], list(scope["headers"]), client, capacity)
        self._receive = receive
        self._is_last = (
            scope["http_version"] == "1.0" or b"close" in self.headers.get(b"connection", b"").lower()
        )

    async def wait_for_more(self) -> None:
        event = await self._receive()
        if event["type"] != "http.request":
            raise InvalidInputError("the client left before the body was complete")
        self.pieces.append(event.get("body", b""))
        self.is_complete = not event.get("more_body", False)

    async def check_body_is_passed_on(self) -> None:
        """uvicorn with httptools passes on no body of a request that offers an upgrade, and says nothing."""
        headers = self.headers
        if b"upgrade" in headers and (
            b"transfer-encoding" in headers or int(headers.get(b"content-length", 0))
        ):
            await self.wait_for_more()
            if self.is_complete and not any(self.pieces):
                raise InvalidInputError(
                    "the server dropped the body because of the Upgrade header, so nothing was done: "
                    "send plain HTTP/1.1 (curl --http1.1), or start uvicorn with --http h11"
                )

    async def drain(self) -> None:
        """Closing on a client that is still sending resets the connection, and it never sees the reply."""
        with suppress(InvalidInputError):
            while self._is_last and not self.is_complete:
                await self.wait_for_more()
                self.pieces.clear()


class Front:
    def __init__(self, app: ASGIApp) -> None:  # Starlette passes it by this name
        self._api = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._api(scope, receive, send)
        service: Service = scope["app"].state.service
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        request = _AsgiRequest(scope, receive, service.capacity)
        reply = None
        try:
            await request.check_body_is_passed_on()
            if path in mail_routes.ROUTES:
                reply = await mail_routes.answer(service, path, request)
            else:
                scope, receive = await _with_options_as_json(
                    request, scope, receive, _limit(service, path, request)
                )
        except Exception as error:
            reply = error_reply(as_refusal(error))
        if reply is None:
            return await self._api(scope, receive, send)
        await request.drain()
        return await send_reply(send, reply)


def _limit(service: Service, path: str, request: Request) -> int:
    if path != "/admin/rules/import":
        return _MAX_OPTIONS_BYTES
    service.access.require(Role.ADMIN, request.bearer)  # before so much is read
    return _MAX_RULE_LIST_BYTES


async def _with_options_as_json(
    request: Request, scope: Scope, receive: Receive, limit: int
) -> tuple[Scope, Receive]:
    """Options count wherever they were put, and under any content type: `?dry_run=true` is never ignored."""
    if request.method in ("GET", "HEAD", "OPTIONS"):
        return scope, receive
    body = b"".join([piece async for piece in request.stream(limit)])
    options = merged(request.query, json_object(body) if body.strip() not in (b"", b"null") else {})
    if options and request.method == "DELETE":
        raise InvalidInputError("DELETE takes no options")
    try:
        content = orjson.dumps(options)
    except TypeError:
        raise InvalidInputError("the JSON is nested too deeply") from None

    async def replayed() -> Message:
        return {"type": "http.request", "body": content}

    headers = request.headers | {b"content-type": JSON_TYPE}
    return {**scope, "headers": list(headers.items())}, replayed


async def send_reply(send: Send, reply: Reply) -> None:
    status, content_type, body = reply
    headers = [(b"content-type", content_type), (b"content-length", b"%d" % len(body))]
    headers += HEADERS_BY_STATUS.get(status, [])
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
