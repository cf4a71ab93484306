"""The distinct tokens of one message. Their names are spelled out only when someone asks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.tokens.keys import keys_of
from app.tokens.splitting import spell


class Tokens:
    """`keys` are distinct and in first-seen order; `occurrences` says how often each was seen."""

    __slots__ = ("_spelling", "keys", "occurrences")

    def __init__(
        self,
        keys: NDArray[np.uint64],
        occurrences: NDArray[np.int32],
        spelling: bytes | tuple[NDArray[np.int32], NDArray[np.int32]],
    ) -> None:
        self.keys = keys
        self.occurrences = occurrences
        self._spelling = spelling  # the names, or the folded text and their spans in it

    @classmethod
    def from_names(cls, occurrences: Mapping[str, int]) -> "Tokens":
        lines = "\n".join([*occurrences, ""]).encode()
        return cls(keys_of(lines), np.fromiter(occurrences.values(), np.int32), lines)

    def __len__(self) -> int:
        return len(self.keys)

    def names(self) -> list[str]:
        return self.lines().decode().split("\n")[:-1]

    def lines(self) -> bytes:
        """The names in UTF-8, each ended by a line feed."""
        spelling = self._spelling
        if not isinstance(spelling, bytes):
            lines = np.empty(32 * len(self.keys), np.uint8)
            while (size := spell(*spelling, lines)) < 0:
                lines = np.empty(4 * len(lines), np.uint8)
            spelling = self._spelling = lines[:size].tobytes()
        return spelling

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.keys.tobytes(), self.occurrences.tobytes(), self.lines())


def _unpickle(keys: bytes, occurrences: bytes, lines: bytes) -> Tokens:
    # Copied, because a kernel would be compiled a second time for read-only arrays.
    return Tokens(np.frombuffer(keys, np.uint64).copy(), np.frombuffer(occurrences, np.int32).copy(), lines)
