"""Bound the mail that a worker holds in memory at one time."""

from collections.abc import Callable
from typing import Final

from bayesgate.errors import UnavailableError

# A flood of large messages must leave room for ordinary ones.
_ORDINARY_BYTES: Final = 128 * 1024
_SHARE_FOR_LARGE: Final = 0.9


class Capacity:
    def __init__(self, limit: int, on_shed: Callable[[], None]) -> None:
        self._limit = limit
        self._held = 0
        self._on_shed = on_shed

    def claim(self, size: int, already: int = 0) -> None:
        """`already` is what the same request has claimed so far."""
        limit = self._limit if already + size <= _ORDINARY_BYTES else self._limit * _SHARE_FOR_LARGE
        if self._held > already and self._held + size > limit:
            raise self.refusal()
        self._held += size

    def release(self, size: int) -> None:
        self._held -= size

    def refusal(self) -> UnavailableError:
        self._on_shed()
        return UnavailableError("the service is past its capacity: try again shortly")
