"""The one ASGI application: around a worker's service for `serve`, or with a service of its own inside."""

import asyncio
import threading
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager
from typing import Any

from anyio.from_thread import BlockingPortal, start_blocking_portal
from fastapi import FastAPI
from starlette.types import ASGIApp, Lifespan, Receive, Scope, Send

from bayesgate.errors import BayesgateError
from bayesgate.gateways import rspamd
from bayesgate.http.api import create_api
from bayesgate.http.routing import error_response
from bayesgate.runtime.embedded import embedded_service
from bayesgate.runtime.service import Service
from bayesgate.settings import Settings


def application(service: Service | None, lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    return create_api(service, rspamd.ROUTES, lifespan)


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
