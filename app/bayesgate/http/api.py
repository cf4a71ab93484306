"""The FastAPI application: every route that is not about one message."""

from http import HTTPStatus
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.types import Lifespan

from bayesgate.errors import BayesgateError, InvalidInputError, UnauthorizedError, describe_problems
from bayesgate.http import admin_routes
from bayesgate.http.console import routes as console
from bayesgate.http.front import Front
from bayesgate.http.openapi import complete_openapi
from bayesgate.http.wire import error_body
from bayesgate.log import as_refusal
from bayesgate.runtime.service import Service


def create_api(service: Service | None, lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    # The stock /docs loads its scripts from a CDN, and people type the admin token into it.
    api = FastAPIOffline(
        title="bayesgate",
        summary="Spam scoring in which every change can be undone.",
        version=version("bayesgate"),
        redoc_url=None,
        lifespan=lifespan,
    )
    api.state.service = service
    api.add_middleware(Front)
    generate = api.openapi
    api.openapi = lambda: api.openapi_schema or complete_openapi(generate())  # type: ignore[method-assign]
    api.include_router(admin_routes.public)
    api.include_router(admin_routes.router)
    api.include_router(console.router)

    @api.get("/", include_in_schema=False)
    async def lead_to_the_console() -> RedirectResponse:
        return RedirectResponse("console")  # relative, so that it holds under any prefix

    @api.exception_handler(BayesgateError)
    async def refused(_request: Request, error: BayesgateError) -> JSONResponse:
        headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, UnauthorizedError) else None
        return JSONResponse(error_body(error), error.status, headers)

    @api.exception_handler(Exception)
    async def failed(request: Request, error: Exception) -> JSONResponse:
        return await refused(request, as_refusal(error))

    @api.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        # The stock reply echoes its input.
        return await refused(request, InvalidInputError(describe_problems(error.errors())))

    @api.exception_handler(HTTPException)
    async def unrouted(_request: Request, error: HTTPException) -> JSONResponse:
        body = {"error": HTTPStatus(error.status_code).name.lower(), "detail": f"{error.detail}: see /docs"}
        return JSONResponse(body, error.status_code, error.headers)

    return api
