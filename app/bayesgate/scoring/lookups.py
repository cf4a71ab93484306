"""What a verdict looks up by sender and recipient. Each is filled by its own part of `learning`."""

from typing import Any, NamedTuple


class Lookups(NamedTuple):
    rules: dict[bytes, Any]
    correspondents: dict[bytes, Any]
    personal: dict[bytes, Any]
