"""Serve the console's files. They hold no data, so they need no token."""

from pathlib import Path
from typing import Final

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from bayesgate.errors import NotFoundError

router: Final = APIRouter(prefix="/console", include_in_schema=False)

_MEDIA_TYPES: Final = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# Read once, so that a running service never mixes its files with those of an upgrade.
_FILES: Final = {
    path.name: (path.read_bytes(), _MEDIA_TYPES[path.suffix])
    for path in Path(__file__).with_name("static").iterdir()
    if path.suffix in _MEDIA_TYPES
}
_POLICY: Final = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With these two, the browser refuses to turn any string into markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS: Final = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


@router.get("")
async def shell() -> Response:
    return await static_file("shell.html")


@router.get("/")
async def without_the_slash() -> RedirectResponse:
    return RedirectResponse("../console")  # relative, so that it holds behind any proxy


@router.get("/{name}")
async def static_file(name: str) -> Response:
    if name not in _FILES:
        raise NotFoundError("the console has no such file: open /console")
    content, media_type = _FILES[name]
    return Response(content, headers=_HEADERS, media_type=media_type)
