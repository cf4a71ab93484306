"""The distinct tokens of one message. Their names are spelled out only when someone asks."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from bayesgate.tokens.keys import keys_of
from bayesgate.tokens.splitting import spell


class Tokens:
    """`keys` are distinct and in first-seen order; `occurrences` says how often each was seen."""

    __slots__ = ("_spelling", "keys", "occurrences")

    def __init__(
        self,
        keys: NDArray[np.uint64],
        occurrences: NDArray[np.int32],
        spelling: list[str] | tuple[NDArray[np.int32], NDArray[np.int32]],
    ) -> None:
        self.keys = keys
        self.occurrences = occurrences
        self._spelling = spelling  # the names, or the folded text and their spans in it

    @classmethod
    def from_names(cls, occurrences: Mapping[str, int]) -> "Tokens":
        lines = "\n".join([*occurrences, ""]).encode()
        return cls(keys_of(lines), np.fromiter(occurrences.values(), np.int32), list(occurrences))

    def __len__(self) -> int:
        return len(self.keys)

    def names(self) -> list[str]:
        return self.lines().decode().split("\n")[:-1]

    def lines(self) -> bytes:
        """The names in UTF-8, each ended by a line feed."""
        return self.lines_at(np.arange(len(self.keys)))

    def lines_at(self, places: NDArray[np.intp]) -> bytes:
        if isinstance(self._spelling, list):
            return "\n".join([*map(self._spelling.__getitem__, places.tolist()), ""]).encode()
        lines = np.empty(32 * len(places), np.uint8)
        while (size := spell(*self._spelling, places, lines)) < 0:
            lines = np.empty(4 * len(lines), np.uint8)
        return lines[:size].tobytes()
