"""A request as its route reads it: who is calling, its options, and a body of bounded size."""

import re
from ipaddress import ip_address
from typing import Any, BinaryIO, Final
from urllib.parse import unquote_plus

import orjson
from fastapi import Request
from pydantic import TypeAdapter, ValidationError
from starlette.types import Receive, Scope

from bayesgate.errors import ForbiddenError, InvalidInputError, TooLargeError
from bayesgate.runtime.access import Role
from bayesgate.runtime.capacity import Holding
from bayesgate.runtime.service import Service

# Far above the fields of the largest batch. 50 MB of tiny values would take a gigabyte.
MAX_VALUES: Final = 100_000
_BEGINS_NO_VALUE: Final = bytes(set(range(256)) - set(b",[{"))
# A name that DNS resolves is never ours for sure: its owner can point it at this service.
_NEEDS_NO_DNS: Final = re.compile(rb"(?:localhost|[\d.]+|\[[\da-f:.]+\])(?::\d+)?")
# A compressed file may be sent with no header that says so.
_COMPRESSION_BY_START: Final = {b"\x1f\x8b\x08": b"gzip", b"\x28\xb5\x2f": b"zstd"}


class MailRequest(Request):
    """What it reads counts against the worker's capacity, until `holding` is released."""

    def __init__(self, scope: Scope, receive: Receive) -> None:
        super().__init__(scope, receive)
        self.service: Service = scope["app"].state["service"]
        self.fields: dict[bytes, bytes] = dict(scope["headers"])
        self.query = _parse_query(scope["query_string"]) if scope["query_string"] else {}
        self.holding = Holding(self.service.capacity)

    def require(self, role: Role, token: bytes | None = None) -> Role | None:
        """As `Access.require`, by default with the bearer token. Only a browser sends `Origin`."""
        if not token:
            scheme, _, token = self.fields.get(b"authorization", b"").partition(b" ")
            token = token.strip() if scheme.lower() == b"bearer" else None
        held = self.service.access.require(role, token)
        if held is None and (origin := self.fields.get(b"origin")) is not None:
            host = origin.partition(b"://")[2]
            if host != self.fields.get(b"host") or not _NEEDS_NO_DNS.fullmatch(host):
                raise ForbiddenError(
                    "a web page needs a token, unless this service gave it out at localhost or an IP address"
                )
        return held

    def actor(self) -> str:
        """Operators share a token, so the history tells them apart by address. A proxy may name any text."""
        try:
            return f"admin@{ip_address(self.client.host.partition('%')[0] if self.client else '')}"
        except ValueError:
            return "admin"

    def with_query(self, body: dict[str, Any]) -> dict[str, Any]:
        """An option may be in the query, in the JSON body, or in both if they agree."""
        for name in self.query.keys() & body.keys():
            if not _agree(self.query[name], body[name]):
                raise InvalidInputError(
                    f"{name[:40]} is in both the query and the body, with different values"
                )
        return self.query | body

    async def message(self) -> bytes:
        """The body, expanded if it is compressed."""
        body = await self.whole(self.service.settings.max_message_bytes)
        named = self.fields.get(b"compression") or self.fields.get(b"content-encoding", b"identity")
        compression = _COMPRESSION_BY_START.get(body[:3]) or named.lower()
        return body if compression in (b"identity", b"") else await self.holding.expand(body, compression)

    async def whole(self, limit: int, file: BinaryIO | None = None) -> bytes:
        """A body that is too large for memory goes to `file` as it arrives, and is not given."""
        declared = int(self.fields.get(b"content-length", b"").lstrip(b"0") or 0)
        pieces, size, has_more = [], 0, True
        while has_more and declared <= limit:
            event = await self.receive()
            if event["type"] != "http.request":
                raise InvalidInputError("the client left before the body was complete")
            piece, has_more = event.get("body", b""), event.get("more_body", False)
            if (size := size + len(piece)) > limit:
                break
            if file:
                file.write(piece)
            else:
                self.holding.claim(len(piece))
                pieces.append(piece)
        if declared > limit or size > limit:
            raise TooLargeError(f"the body is larger than the limit of {limit:,} bytes")
        # Outside `serve`, uvicorn with httptools drops the body of such a request, and says nothing.
        if not size and b"upgrade" in self.fields and (declared or b"transfer-encoding" in self.fields):
            raise InvalidInputError(
                "the server dropped the body because of the Upgrade header, so nothing was done: "
                "send plain HTTP/1.1 (curl --http1.1), or start uvicorn with --http h11"
            )
        return b"".join(pieces)


def _has_too_many_values(body: bytes) -> bool:
    if len(body.translate(None, _BEGINS_NO_VALUE)) <= MAX_VALUES:
        return False
    # Every second piece is inside a string. A value and its name have four quotes at most.
    pieces = body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * MAX_VALUES)
    return len(b"".join(pieces[::2]).translate(None, _BEGINS_NO_VALUE)) > MAX_VALUES


def json_object(body: bytes) -> dict[str, Any]:
    if len(body) > MAX_VALUES and _has_too_many_values(body):
        raise TooLargeError(f"the JSON holds more than {MAX_VALUES:,} values")
    try:
        value = orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise InvalidInputError(
            f"the body is not JSON: {error.msg} at line {error.lineno}, column {error.colno}"
        ) from None
    if not isinstance(value, dict):
        raise InvalidInputError("the body must be a JSON object")
    return value


def _parse_query(spelled: bytes) -> dict[str, Any]:
    """A name that was given several values has a list of them, which only a list field accepts."""
    options: dict[str, Any] = {}
    # parse_qs takes five times as long.
    for pair in filter(None, spelled.decode(errors="replace").split("&")):
        name, _, value = pair.partition("=")
        name, value = unquote_plus(name), unquote_plus(value)
        known = options.setdefault(name, value)
        if isinstance(known, list):
            known.append(value)
        elif known != value:
            options[name] = [known, value]
    return options


def _agree(spelled: str | list[str], value: object) -> bool:
    if isinstance(value, int | float):  # and bool
        try:
            return TypeAdapter(bool if isinstance(value, bool) else float).validate_python(spelled) == value
        except ValidationError:
            return False
    return value in (spelled, [spelled])
