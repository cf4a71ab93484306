"""What FastAPI's routes are handed: the service, and a caller whose token was checked."""

from typing import Annotated, Final

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from bayesgate.http.wire import actor_at
from bayesgate.runtime.access import Role
from bayesgate.runtime.service import Service

BEARER: Final = HTTPBearer(scheme_name="token", auto_error=False)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]
_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(BEARER)]


async def scorer(service: TheService, credentials: _Credentials) -> None:
    service.access.require(Role.SCORE, credentials.credentials if credentials else None)


async def admin(service: TheService, credentials: _Credentials, request: Request) -> str:
    """Gives the caller's name for the history."""
    service.access.require(Role.ADMIN, credentials.credentials if credentials else None)
    return actor_at(request.client.host if request.client else None)


Admin = Annotated[str, Depends(admin)]
