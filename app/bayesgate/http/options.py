"""A request's options, which may be in its query, in its JSON body, or in both if they agree."""

from typing import Any
from urllib.parse import parse_qs

from pydantic import TypeAdapter, ValidationError

from bayesgate.errors import InvalidInputError


def parse_query(spelled: bytes) -> dict[str, Any]:
    """A name that was given several values has a list of them, which only a list field accepts."""
    if not spelled:
        return {}
    given = parse_qs(spelled.decode(errors="replace"), keep_blank_values=True)
    return {name: values[0] if len(set(values)) == 1 else values for name, values in given.items()}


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
