"""What FastAPI's routes are handed: the gate, and a caller whose token was checked."""

from typing import Annotated, Final

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from app.doors.http.wire import actor_of
from app.service.access import Role
from app.service.gate import Gate

BEARER: Final = HTTPBearer(scheme_name="token", auto_error=False)


async def _gate(request: Request) -> Gate:
    gate: Gate = request.app.state.gate
    return gate


TheGate = Annotated[Gate, Depends(_gate)]
_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(BEARER)]


async def scorer(gate: TheGate, credentials: _Credentials) -> None:
    gate.access.require(Role.SCORE, credentials.credentials if credentials else None)


async def admin(gate: TheGate, credentials: _Credentials, request: Request) -> str:
    """Gives the caller's name for the history."""
    gate.access.require(Role.ADMIN, credentials.credentials if credentials else None)
    return actor_of(request.scope)


Admin = Annotated[str, Depends(admin)]
