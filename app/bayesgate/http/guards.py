"""Who is calling, and whether they may."""

import re
from collections.abc import Mapping
from ipaddress import ip_address
from typing import Final

from fastapi import Depends, Request, params
from fastapi.security import HTTPBearer

from bayesgate.errors import ForbiddenError
from bayesgate.runtime.access import Access, Role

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
