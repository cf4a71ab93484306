"""How a request reaches its route: with a body of bounded size, and with its options in one place."""

from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, BinaryIO, Final

import orjson
from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Message, Receive, Scope, Send
from typing_extensions import TypedDict

from bayesgate.errors import BayesgateError, InvalidInputError, TooLargeError
from bayesgate.http import guards
from bayesgate.http.options import json_object, merged, parse_query
from bayesgate.runtime.access import Role
from bayesgate.runtime.capacity import Holding
from bayesgate.runtime.service import Service

JSON: Final = "application/json"

_MAX_OPTIONS_BYTES: Final = 64 * 1024
_MAX_RULE_LIST_BYTES: Final = 8 * 1024 * 1024
_HEADERS_BY_STATUS: Final = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
# A compressed file may be sent with no header that says so.
_COMPRESSION_BY_START: Final = {b"\x1f\x8b\x08": b"gzip", b"\x28\xb5\x2f": b"zstd"}


class Error(TypedDict):
    error: str
    detail: str


REFUSALS: Final[dict[int | str, dict[str, Any]]] = {"default": {"model": Error, "description": "Refused"}}


def json_response(value: object, status: int = 200) -> Response:
    return Response(orjson.dumps(value), status, _HEADERS_BY_STATUS.get(status), JSON)


def error_body(error: BayesgateError) -> dict[str, Any]:
    return {"error": error.code, "detail": str(error), **error.facts}


def error_response(error: BayesgateError) -> Response:
    return json_response(error_body(error), error.status)


class MailRequest(Request):
    """What it reads counts against the worker's capacity, until `holding` is released."""

    def __init__(self, scope: Scope, receive: Receive) -> None:
        super().__init__(scope, receive)
        self.service: Service = scope["app"].state["service"]
        self.fields: dict[bytes, bytes] = dict(scope["headers"])
        self.query = parse_query(scope["query_string"]) if scope["query_string"] else {}
        self.holding = Holding(self.service.capacity)

    def require(self, role: Role, token: bytes | str | None = None) -> Role | None:
        return guards.require(self.service.access, role, self.fields, token)

    def every(self, header: bytes) -> list[bytes]:
        """The values of a header that may be repeated."""
        return [value for name, value in self.scope["headers"] if name == header]

    async def message(self) -> bytes:
        """The body, expanded if it is compressed."""
        body = await self.whole(self.service.settings.max_message_bytes)
        named = self.fields.get(b"compression") or self.fields.get(b"content-encoding", b"identity")
        compression = _COMPRESSION_BY_START.get(body[:3]) or named.lower()
        return body if compression in (b"identity", b"") else await self.holding.expand(body, compression)

    async def whole(self, limit: int, file: BinaryIO | None = None) -> bytes:
        """A body that is too large for memory goes to `file` as it arrives, and is not given."""
        declared = int(self.fields.get(b"content-length", b"").lstrip(b"0") or 0)
        pieces, size, has_more = [], 0, True
        while has_more and declared <= limit:
            event = await self.receive()
            if event["type"] != "http.request":
                raise InvalidInputError("the client left before the body was complete")
            piece, has_more = event.get("body", b""), event.get("more_body", False)
            if (size := size + len(piece)) > limit:
                break
            if file:
                file.write(piece)
            else:
                self.holding.claim(len(piece))
                pieces.append(piece)
        if declared > limit or size > limit:
            raise TooLargeError(f"the body is larger than the limit of {limit:,} bytes")
        # Outside `serve`, uvicorn with httptools drops the body of such a request, and says nothing.
        if not size and b"upgrade" in self.fields and (declared or b"transfer-encoding" in self.fields):
            raise InvalidInputError(
                "the server dropped the body because of the Upgrade header, so nothing was done: "
                "send plain HTTP/1.1 (curl --http1.1), or start uvicorn with --http h11"
            )
        return b"".join(pieces)


class MailRoute(APIRoute):
    """Its endpoint checks the token, and then reads and checks the body. `role` is for /docs.

    It may give just the JSON of a reply with status 200, which is quicker to send than a `Response`.
    FastAPI would read a body of any size first, and its solving of dependencies costs as much as a score.
    """

    def __init__(
        self,
        path: str,
        endpoint: Callable[[MailRequest], Awaitable[Response | bytes]],
        role: Role,
        tag: str,
        methods: Sequence[str] = ("POST",),
        **described: Any,
    ) -> None:
        described |= {"tags": [tag], "dependencies": guards.tokens_for(role), "responses": REFUSALS}
        described.setdefault("response_model", None)
        super().__init__(path, endpoint, methods=set(methods), **described)
        self.role = role

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """The usual cases need no regular expression."""
        if not scope["path"].endswith(self.path):
            return Match.NONE, {}
        if scope["path"] == self.path and scope.get("method") == "POST":
            return Match.FULL, {"route": self, "endpoint": self.endpoint}
        return super().matches(scope)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] not in (self.methods or ()):
            return await super().handle(scope, receive, send)
        request = MailRequest(scope, receive)
        try:
            reply = await self.endpoint(request)
        finally:
            request.holding.release()
        if not isinstance(reply, bytes):
            return await reply(scope, receive, send)  # type: ignore[no-any-return]
        headers = [(b"content-length", b"%d" % len(reply)), (b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": reply})


class AdminRoute(APIRoute):
    """The token is checked before a body is read.

    Options count wherever they were put, and under any content type: `?dry_run=true` is never ignored.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        limit = _MAX_RULE_LIST_BYTES if self.path == "/admin/rules/import" else _MAX_OPTIONS_BYTES

        async def with_options_as_json(sent: Request) -> Response:
            request = MailRequest(sent.scope, sent.receive)
            request.require(Role.ADMIN)
            content = b"" if sent.method in ("GET", "HEAD") else await _options_of(request, limit)

            async def replayed() -> Message:
                return {"type": "http.request", "body": content}

            headers = request.fields | {b"content-type": JSON.encode()}
            return await handle(Request({**sent.scope, "headers": list(headers.items())}, replayed))

        return with_options_as_json


async def _options_of(request: MailRequest, limit: int) -> bytes:
    try:
        body = await request.whole(limit)
        options = json_object(body) if body.strip() not in (b"", b"null") else {}
        if options and request.method == "DELETE":
            raise InvalidInputError("DELETE takes no options in its body")
        return orjson.dumps(merged(request.query, options))
    except orjson.JSONEncodeError:
        raise InvalidInputError("the JSON is nested too deeply") from None
    finally:
        request.holding.release()
