"""The distinct tokens of one message, or of several. Their names are spelled out only when someone asks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64]
Places = NDArray[np.intp]


@dataclass(slots=True, eq=False)
class Tokens:
    """`keys` are in first-seen order: the fields, the body, the origin, the hidden text."""

    keys: Keys
    occurrences: NDArray[np.int32]
    lines_at: Callable[[Places], bytes]  # the names at those places in UTF-8, each ended by a line feed

    def __len__(self) -> int:
        return len(self.keys)

    def at(self, places: Places) -> "Tokens":
        return Tokens(self.keys[places], self.occurrences[places], lambda own: self.lines_at(places[own]))

    def alone(self) -> "TokenBatch":
        return TokenBatch(self, np.array([len(self.keys)]))

    def lines(self) -> bytes:
        return self.lines_at(np.arange(len(self.keys)))

    def names(self) -> list[str]:
        return self.lines().decode().split("\n")[:-1]


@dataclass(slots=True, eq=False)
class TokenBatch:
    """Several messages' tokens end to end, so that one call of a kernel serves them all."""

    tokens: Tokens
    ends: Places
    apart: Sequence[Tokens] = ()  # if it was made of single messages' tokens

    @classmethod
    def of(cls, messages: Sequence[Tokens]) -> "TokenBatch":
        bounds = np.cumsum([0, *map(len, messages)])

        def lines_at(places: Places) -> bytes:
            """They must be in order."""
            parts = zip(messages, bounds, np.split(places, places.searchsorted(bounds[1:])), strict=False)
            return b"".join(tokens.lines_at(own - start) for tokens, start, own in parts if len(own))

        keys = np.concatenate([np.empty(0, np.uint64), *(each.keys for each in messages)])
        occurrences = np.concatenate([np.empty(0, np.int32), *(each.occurrences for each in messages)])
        return cls(Tokens(keys, occurrences, lines_at), bounds[1:], messages)

    def __len__(self) -> int:
        return len(self.ends)

    def __iter__(self) -> Iterator[Tokens]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, number: int) -> Tokens:
        if self.apart:
            return self.apart[number]
        whole, part = self.tokens, self.part(number)
        return Tokens(whole.keys[part], whole.occurrences[part], lambda own: whole.lines_at(own + part.start))

    def lengths(self) -> Places:
        return np.diff(self.ends, prepend=0)

    def part(self, number: int) -> slice:
        return slice(self.ends.item(number - 1) if number else 0, self.ends.item(number))
