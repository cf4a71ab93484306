"""A dict that remembers which keys changed, so that a copy in another process can follow cheaply."""

from typing import Any, Final

# Past this many, sending the whole costs about as much.
_MOST_CHANGES: Final = 50_000


class TrackedDict:
    """Read `entries`, and write through `put`. Keys are bytes; a value is never changed in place."""

    def __init__(self, entries: dict[bytes, Any] | None = None) -> None:
        self.entries = entries or {}
        self._changed: set[bytes] | None = None

    def put(self, key: bytes, value: Any) -> None:
        """The key becomes the newest. None removes it."""
        self.entries.pop(key, None)
        if value is not None:
            self.entries[key] = value
        if self._changed is not None:
            self._changed.add(key)
            if len(self._changed) > _MOST_CHANGES:
                self._changed = None

    def take_changes(self) -> dict[bytes, Any] | None:
        """What was put since the last call, or None if a follower needs all the entries."""
        changed, self._changed = self._changed, set()
        return None if changed is None else {key: self.entries.get(key) for key in changed}
