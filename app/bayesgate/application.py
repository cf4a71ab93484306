"""The one ASGI application: around a worker's service for `serve`, or with a service of its own inside."""

import asyncio
import threading
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager
from http import HTTPStatus
from importlib.metadata import version
from typing import Any, Final

from anyio.from_thread import BlockingPortal, start_blocking_portal
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Lifespan, Receive, Scope, Send

from bayesgate.errors import BayesgateError, InvalidInputError, describe_problems
from bayesgate.gateways import rspamd
from bayesgate.http import admin_routes, console, messages
from bayesgate.http.routing import REFUSALS, error_response
from bayesgate.log import as_refusal
from bayesgate.runtime.embedded import embedded_service
from bayesgate.runtime.service import Service
from bayesgate.settings import Settings

_WHICH_TOKEN: Final = """
Press **Authorize**, and give one token. The padlock of each route lists those that open it.

| Token | Where it is | Opens |
| --- | --- | --- |
| admin | `BAYESGATE_ADMIN_TOKEN`, or `admin.token` in the store | Everything |
| feedback | `BAYESGATE_FEEDBACK_TOKEN`, or `feedback.token` in the store | Reports, `explain` and scoring |
| score | `BAYESGATE_SCORE_TOKEN`. If that is not set, these need no token. | Scoring, health and metrics |

A recipient's own reports and correspondents count, and mail is self-learned, only with a token.
"""


def application(service: Service | None, lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    # The stock /docs loads its scripts from a CDN, and people type the admin token into it.
    api = FastAPIOffline(
        title="bayesgate",
        summary="Spam scoring in which every change can be undone.",
        description=_WHICH_TOKEN,
        version=version("bayesgate"),
        redoc_url=None,
        redirect_slashes=False,  # behind a proxy that adds TLS, such a redirect may lead to http://
        responses=REFUSALS,
        # It would export the messages of exceptions, which may quote mail, and it slows every request.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        lifespan=lifespan,
    )
    api.state.service = service
    # Routes are tried in order, so the busiest come first.
    api.router.routes[:0] = sorted([*messages.ROUTES, *rspamd.ROUTES], key=lambda route: route.role)
    api.include_router(admin_routes.public)
    api.include_router(admin_routes.router)
    api.include_router(console.router)

    @api.get("/", include_in_schema=False)
    async def lead_to_the_console() -> RedirectResponse:
        return RedirectResponse("console")  # relative, so that it holds under any prefix

    for kind in (BayesgateError, RequestValidationError, HTTPException, Exception):
        api.add_exception_handler(kind, _refused)
    return api


async def _refused(_request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):  # no route takes it
        allowed = (error.headers or {}).get("Allow")
        detail = f"this route takes only {allowed}" if allowed else f"{error.detail}: see /docs"
        body = {"error": HTTPStatus(error.status_code).name.lower(), "detail": detail}
        return JSONResponse(body, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):  # the stock reply echoes its input
        error = InvalidInputError(describe_problems(error.errors()))
    return error_response(as_refusal(error))


def standalone_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        if app.state.service:  # a request has started it already
            yield
            return
        async with embedded_service(settings) as app.state.service:
            try:
                yield
            finally:
                app.state.service = None

    app = application(None, lifespan)
    app.add_middleware(_StartOnDemand)
    return app


class _StartOnDemand:
    """Runs the lifespan in a thread, and the requests there, if the server ran none.

    A mounted app is told of no start-up, and a bare TestClient makes a new event loop for each request.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._starting = threading.Lock()
        self._portal: BlockingPortal | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (
            scope["app"].state.service and not self._starting.locked() and not self._portal
        ):
            return await self._app(scope, receive, send)
        try:
            portal = self._portal or await asyncio.to_thread(self._start, scope["app"])
        except BayesgateError as refusal:
            return await error_response(refusal)(scope, receive, send)
        served = portal.start_task_soon(self._app, scope, _on_this_loop(receive), _on_this_loop(send))
        return await asyncio.wrap_future(served)

    def _start(self, app: FastAPI) -> BlockingPortal:
        with self._starting, ExitStack() as running:
            if self._portal is None:
                portal = running.enter_context(start_blocking_portal())
                running.enter_context(portal.wrap_async_context_manager(app.router.lifespan_context(app)))
                weakref.finalize(self, running.pop_all().close)  # at the latest when the process ends
                self._portal = portal
            return self._portal


def _on_this_loop(function: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    loop = asyncio.get_running_loop()

    async def call(*arguments: Any) -> Any:
        return await function(*arguments)

    return lambda *arguments: asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call(*arguments), loop))
