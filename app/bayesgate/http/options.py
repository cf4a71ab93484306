"""A request's options, which may be in its query, in its JSON body, or in both if they agree."""

from typing import Any, Final
from urllib.parse import unquote_plus

import orjson
from pydantic import TypeAdapter, ValidationError

from bayesgate.errors import InvalidInputError, TooLargeError

# Far above the fields of the largest batch. 50 MB of tiny values would take a gigabyte.
MAX_VALUES: Final = 100_000
_BEGINS_NO_VALUE: Final = bytes(set(range(256)) - set(b",[{"))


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


def parse_query(spelled: bytes) -> dict[str, Any]:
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


def merged(query: dict[str, Any], body: dict[str, Any]) -> dict[str, Any]:
    for name in query.keys() & body.keys():
        if not _agree(query[name], body[name]):
            raise InvalidInputError(f"{name[:40]} is in both the query and the body, with different values")
    return query | body


def _agree(spelled: str | list[str], value: object) -> bool:
    if isinstance(value, int | float):  # and bool
        try:
            return TypeAdapter(bool if isinstance(value, bool) else float).validate_python(spelled) == value
        except ValidationError:
            return False
    return value in (spelled, [spelled])
