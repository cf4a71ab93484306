"""Parse a JSON object of bounded complexity: 50 MB of tiny values would take a gigabyte."""

from typing import Any, Final

import orjson

from bayesgate.errors import InvalidInputError, TooLargeError
from bayesgate.jit import compiled

# Far above the fields of the largest batch.
MAX_VALUES: Final = 100_000

_QUOTE, _BACKSLASH, _COMMA, _BRACKET, _BRACE = b'"\\,[{'


@compiled
def count_values(body: bytes) -> int:
    values = at = 0
    in_string = False
    while at < len(body):
        byte = body[at]
        if byte == _QUOTE:
            in_string = not in_string
        elif in_string:
            at += byte == _BACKSLASH
        else:
            values += (byte == _COMMA) | (byte == _BRACKET) | (byte == _BRACE)
        at += 1
    return values


def json_object(body: bytes) -> dict[str, Any]:
    if len(body) > MAX_VALUES and count_values(body) > MAX_VALUES:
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
