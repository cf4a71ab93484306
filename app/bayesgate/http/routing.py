"""The kinds of route, and how they give a refusal."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Final

import orjson
from fastapi import Depends, Request, Response, params
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.routing import Match
from starlette.types import Message, Receive, Scope, Send
from typing_extensions import TypedDict

from bayesgate.errors import BayesgateError, InvalidInputError
from bayesgate.http.request import MailRequest, json_object
from bayesgate.runtime.access import Role

Endpoint = Callable[[MailRequest], Awaitable[Response | bytes]]

JSON: Final = "application/json"

_MAX_OPTIONS_BYTES: Final = 64 * 1024
_MAX_RULE_LIST_BYTES: Final = 8 * 1024 * 1024
_HEADERS_BY_STATUS: Final = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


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


def tokens_for(role: Role) -> list[params.Depends]:
    """Tells /docs which tokens open a route."""
    names = [f"{each.name.lower()}_token" for each in Role if each >= role]
    return [Depends(HTTPBearer(scheme_name=name, auto_error=False)) for name in names]


class MailRoute(APIRoute):
    """Its endpoint checks the token, and then reads and checks the body. `role` is for /docs.

    It may give just the JSON of a reply with status 200, which is quicker to send than a `Response`.
    FastAPI would read a body of any size first, and its solving of dependencies costs as much as a score.
    """

    def __init__(self, path: str, endpoint: Endpoint, role: Role, tag: str, **described: Any) -> None:
        described = {"methods": ["POST"], "response_model": None, "responses": REFUSALS} | described
        super().__init__(path, endpoint, tags=[tag], dependencies=tokens_for(role), **described)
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
    """The token is checked before a body is read. Its endpoint's request is a `MailRequest`.

    Options count wherever they were put, and under any content type: `?dry_run=true` is never ignored.
    """

    role = Role.ADMIN

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        limit = _MAX_RULE_LIST_BYTES if self.path == "/admin/rules/import" else _MAX_OPTIONS_BYTES

        async def with_options_as_json(sent: Request) -> Response:
            request = MailRequest(sent.scope, sent.receive)
            request.require(self.role)
            content = b"" if sent.method in ("GET", "HEAD") else await _options_of(request, limit)

            async def replayed() -> Message:
                return {"type": "http.request", "body": content}

            headers = request.fields | {b"content-type": JSON.encode()}
            return await handle(MailRequest({**sent.scope, "headers": list(headers.items())}, replayed))

        return with_options_as_json


class PublicRoute(AdminRoute):
    role = Role.SCORE


async def _options_of(request: MailRequest, limit: int) -> bytes:
    try:
        body = await request.whole(limit)
        options = json_object(body) if body.strip() not in (b"", b"null") else {}
        if options and request.method == "DELETE":
            raise InvalidInputError("DELETE takes no options in its body")
        return orjson.dumps(request.with_query(options))
    except orjson.JSONEncodeError:
        raise InvalidInputError("the JSON is nested too deeply") from None
    finally:
        request.holding.release()
