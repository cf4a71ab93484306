"""Middleware: mail goes straight to its handler, and all else on to FastAPI."""

from typing import Final

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bayesgate.errors import BayesgateError, InvalidInputError
from bayesgate.http import messages, rspamd, upload
from bayesgate.http.json_body import json_object
from bayesgate.http.options import merged
from bayesgate.http.wire import JSON_TYPE, Handler, Request, error_body, error_reply, json_reply, send_reply
from bayesgate.log import log_fault
from bayesgate.runtime.service import Service

_POSTED: Final[dict[str, Handler]] = {
    "/score": messages.score,
    "/score/batch": messages.score_batch,
    "/feedback": messages.feedback,
    "/admin/models/import": upload.import_table,
}
_BARE: Final = _POSTED | rspamd.ROUTES
_MAX_OPTIONS_BYTES: Final = 64 * 1024
_ONLY_POST: Final = json_reply({"error": "method_not_allowed", "detail": "this route takes only POST"}, 405)


class Front:
    def __init__(self, api: ASGIApp) -> None:
        self._api = api

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._api(scope, receive, send)
        service: Service = scope["app"].state.service
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        request = Request(scope, receive, service.capacity)
        handler = _BARE.get(path)
        try:
            if handler is None:
                return await self._api(*await _with_options_as_json(request, scope, receive), send)
            if scope["method"] != "POST" and path in _POSTED:
                return await send_reply(send, _ONLY_POST, (b"allow", b"POST"))
            reply = await handler(service, request)
        except BayesgateError as refusal:
            reply = error_reply(refusal)
        except Exception as error:
            log_fault(error)
            if handler is None:
                return None  # FastAPI has answered already
            reply = json_reply(error_body(BayesgateError("a fault in bayesgate: its log says where")), 500)
        finally:
            service.capacity.release(request.claimed)
        if request.unread:
            await request.drain()
        return await send_reply(send, reply)


async def _with_options_as_json(request: Request, scope: Scope, receive: Receive) -> tuple[Scope, Receive]:
    """Options count wherever they were put, and under any content type: `?dry_run=true` is never ignored."""
    if request.method in ("GET", "HEAD", "OPTIONS"):
        return scope, receive
    body = await request.body(_MAX_OPTIONS_BYTES)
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
