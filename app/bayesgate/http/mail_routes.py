"""The routes that bypass FastAPI, and the one way in which any server runs them."""

from typing import Final

from bayesgate.http import messages, rspamd, upload
from bayesgate.http.wire import Handler, Reply, Request, error_reply, json_reply
from bayesgate.log import as_refusal
from bayesgate.runtime.service import Service

_POSTED: Final[dict[str, Handler]] = {
    "/score": messages.score,
    "/score/batch": messages.score_batch,
    "/feedback": messages.feedback,
    "/admin/models/import": upload.import_table,
}
ROUTES: Final = _POSTED | rspamd.ROUTES

_ONLY_POST: Final = json_reply({"error": "method_not_allowed", "detail": "this route takes only POST"}, 405)


async def answer(service: Service, path: str, request: Request) -> Reply:
    """`path` is one of ROUTES."""
    if request.method != "POST" and path in _POSTED:
        return _ONLY_POST
    try:
        return await ROUTES[path](service, request)
    except Exception as error:
        return error_reply(as_refusal(error))
    finally:
        service.capacity.release(request.claimed)
