"""A request's options, which may be in its query, in its JSON body, or in both if they agree."""

from typing import Any
from urllib.parse import unquote_plus

from pydantic import TypeAdapter, ValidationError

from bayesgate.errors import InvalidInputError


def parse_query(spelled: bytes) -> dict[str, Any]:
    """A name that was given several values has a list of them, which only a list field accepts."""
    options: dict[str, Any] = {}
    for pair in filter(
        None, spelled.decode(errors="replace").split("&")
    ):  # parse_qs takes five times as long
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
