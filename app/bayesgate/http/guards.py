"""Who is calling, and whether they may. FastAPI's routes get the service and the caller from here."""

import re
from collections.abc import Mapping
from ipaddress import ip_address
from typing import Annotated, Final

from fastapi import Depends, Request, params
from fastapi.security import HTTPBearer

from bayesgate.errors import ForbiddenError
from bayesgate.runtime.access import Access, Role
from bayesgate.runtime.service import Service

WHICH_TOKEN: Final = """
Press **Authorize**, and give one token. The padlock of each route lists those that open it.

| Token | Where it is | Opens |
| --- | --- | --- |
| admin | `BAYESGATE_ADMIN_TOKEN`, or `admin.token` in the store | Everything |
| feedback | `BAYESGATE_FEEDBACK_TOKEN`, or `feedback.token` in the store | Reports, `explain` and scoring |
| score | `BAYESGATE_SCORE_TOKEN`. If that is not set, these need no token. | Scoring, health and metrics |

A recipient's own reports and correspondents count, and mail is self-learned, only with a token.
"""
TOKENLESS_NOTICE: Final = "no valid token: the recipient's own history was not used, and nothing is learned"

# A name that DNS resolves is never ours for sure: its owner can point it at this service.
_NEEDS_NO_DNS: Final = re.compile(rb"(?:localhost|[\d.]+|\[[\da-f:.]+\])(?::\d+)?")


def require(
    access: Access, role: Role, fields: Mapping[bytes, bytes], token: bytes | str | None = None
) -> Role | None:
    """As `Access.require`, by default with the bearer token. Only a browser sends `Origin`."""
    if not token:
        scheme, _, token = fields.get(b"authorization", b"").partition(b" ")
        token = token.strip() if scheme.lower() == b"bearer" else None
    held = access.require(role, token)
    if held is None and (origin := fields.get(b"origin")) is not None:
        host = origin.partition(b"://")[2]
        if host != fields.get(b"host") or not _NEEDS_NO_DNS.fullmatch(host):
            raise ForbiddenError(
                "a web page needs a token, unless this service gave it out at localhost or an IP address"
            )
    return held


def actor_of(request: Request) -> str:
    """Operators share one token, so the history tells them apart by address. A proxy may name any text."""
    try:
        return f"admin@{ip_address(request.client.host.partition('%')[0] if request.client else '')}"
    except ValueError:
        return "admin"


def tokens_for(role: Role) -> list[params.Depends]:
    """Tells /docs which tokens open a route."""
    names = [f"{each.name.lower()}_token" for each in Role if each >= role]
    return [Depends(HTTPBearer(scheme_name=name, auto_error=False)) for name in names]


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]
_SCORE, _FEEDBACK, _ADMIN = tokens_for(Role.SCORE)


async def scorer(
    service: TheService, request: Request, _a: object = _SCORE, _b: object = _FEEDBACK, _c: object = _ADMIN
) -> None:
    require(service.access, Role.SCORE, dict(request.headers.raw))


async def admin(service: TheService, request: Request, _token: object = _ADMIN) -> str:
    """Gives the caller's name for the history."""
    require(service.access, Role.ADMIN, dict(request.headers.raw))
    return actor_of(request)


Admin = Annotated[str, Depends(admin)]
