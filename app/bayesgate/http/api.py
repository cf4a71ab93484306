"""The FastAPI application: its routes, and the one form of its errors."""

from http import HTTPStatus
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.types import Lifespan

from bayesgate.errors import BayesgateError, InvalidInputError, describe_problems
from bayesgate.http import admin_routes, console, messages
from bayesgate.http.guards import WHICH_TOKEN
from bayesgate.http.routing import REFUSALS, MailRoute, OptionsAsJson, error_response
from bayesgate.log import as_refusal
from bayesgate.runtime.service import Service


def create_api(
    service: Service | None, gateway_routes: list[MailRoute], lifespan: Lifespan[FastAPI] | None
) -> FastAPI:
    # The stock /docs loads its scripts from a CDN, and people type the admin token into it.
    api = FastAPIOffline(
        title="bayesgate",
        summary="Spam scoring in which every change can be undone.",
        description=WHICH_TOKEN,
        version=version("bayesgate"),
        redoc_url=None,
        redirect_slashes=False,  # behind a proxy that adds TLS, such a redirect may lead to http://
        responses=REFUSALS,
        # It would export the messages of exceptions, which may quote mail, and it slows every request.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        lifespan=lifespan,
    )
    api.state.service = service
    mail_routes = [*messages.ROUTES, *gateway_routes]
    # Routes are tried in order, so the busiest come first.
    api.router.routes[:0] = sorted(mail_routes, key=lambda route: route.role)
    api.add_middleware(OptionsAsJson, but_for={route.path for route in mail_routes})
    api.include_router(admin_routes.public)
    api.include_router(admin_routes.router)
    api.include_router(console.router)

    @api.get("/", include_in_schema=False)
    async def lead_to_the_console() -> RedirectResponse:
        return RedirectResponse("console")  # relative, so that it holds under any prefix

    @api.exception_handler(BayesgateError)
    @api.exception_handler(Exception)
    async def refused(_request: Request, error: Exception) -> Response:
        return error_response(as_refusal(error))

    @api.exception_handler(RequestValidationError)
    async def invalid(_request: Request, error: RequestValidationError) -> Response:
        # The stock reply echoes its input.
        return error_response(InvalidInputError(describe_problems(error.errors())))

    @api.exception_handler(HTTPException)
    async def unrouted(_request: Request, error: HTTPException) -> Response:
        allowed = (error.headers or {}).get("Allow")
        detail = f"this route takes only {allowed}" if allowed else f"{error.detail}: see /docs"
        body = {"error": HTTPStatus(error.status_code).name.lower(), "detail": detail}
        return JSONResponse(body, error.status_code, error.headers)

    return api
