"""Rows of counts found by key: dense arrays, a salted index, and the names as lines of bytes.

A row whose message counts are all zero is vacant: it counts as absent until it is filled again.
"""

import copy
import math
from collections.abc import Iterator
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.labels import HAM, SPAM
from bayesgate.model.index import Rows, enter, find
from bayesgate.tokens.keys import new_salt
from bayesgate.tokens.tokens import Keys, Places, Tokens

_LEAST_CAPACITY: Final = 1024
_CACHE_LINE: Final = 64
# Past this many changed rows, copying the arrays whole costs about as much as patching them.
_MOST_CHANGES: Final = 500_000
# The rows of `Table.sums`, which has a column for each class.
SUMS: Final = ("tokens", "messages", "errors", "origin_messages", "origin_errors")
TOKENS, MESSAGES, ERRORS, ORIGIN_MESSAGES, ORIGIN_ERRORS = range(len(SUMS))

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Arrays = tuple[NDArray[Any], ...]  # the slots, keys and counts
_NO_ROWS: Final = np.empty(0, np.int32)


def _chosen_lines(lines: bytes | bytearray, chosen: Mask) -> bytes:
    text = np.frombuffer(lines, np.uint8)
    lengths = np.diff(np.flatnonzero(text == ord("\n")), prepend=-1)
    return text[chosen.repeat(lengths)].tobytes()


class Table:
    def __init__(self, width: int, room: int = 0) -> None:
        self.used, self.names = 0, bytearray()
        self.salt = new_salt()
        self.sums: Floats = np.zeros((len(SUMS), 2))
        self._changes: list[tuple[Rows, Rows]] | None = None  # rows, and slots
        self._changed_rows = 0
        self._lay_out(np.zeros(0, np.uint64), np.zeros((0, width)), room)

    def rows_of(self, keys: Keys) -> Rows:
        find(keys, self.index, self.counts, rows := np.empty(len(keys), np.int32))
        return rows

    def reserve(self, rows: int) -> None:
        """Make room for so many more."""
        if self.used + rows > len(self.keys):
            self._lay_out(self.keys[: self.used], self.counts[: self.used], self.used + rows)

    def admit(self, tokens: Tokens, rows: Rows) -> None:
        """Give a vacant row to each token that has none, and enter it in `rows`."""
        self.reserve(len(rows))
        if enter(tokens.keys, self.index, self.used, rows, taken := np.empty_like(rows)) > self.used:
            self.name_rows(tokens, taken)

    def name_rows(self, tokens: Tokens, taken: Rows) -> None:
        """Complete the rows that `enter` gave out."""
        [places] = (taken >= 0).nonzero()
        self.names += tokens.lines_at(places)
        self.used += len(places)
        self.note_change(slots=taken.take(places))

    def append(self, keys: Keys, lines: bytes) -> bool:
        """Add vacant rows to a table that is not mirrored. False, leaving it unfit, if a key is repeated."""
        self.reserve(len(keys))
        self.names += lines
        first, rows = self.used, np.full(len(keys), -1, np.int32)
        self.used = enter(keys, self.index, first, rows, np.empty_like(rows))
        return self.used == first + len(keys)

    def occupied(self) -> Mask:
        counts = self.counts[: self.used]
        return (counts[:, SPAM] > 0) | (counts[:, HAM] > 0)

    def highest(self, merit: Floats, count: int) -> Mask:
        """The `count` rows of highest merit. Keys break ties, since the order of rows may vary."""
        if count >= len(merit):
            return np.ones(len(merit), np.bool_)
        bar = np.partition(merit, -count)[-count]
        chosen: Mask = merit > bar
        tied = np.flatnonzero(merit == bar)
        wanted = count - np.count_nonzero(chosen)
        chosen[tied[np.argpartition(self.keys[tied], wanted - 1)[:wanted]]] = True
        return chosen

    def keep(self, chosen: Mask) -> None:
        """Drop every other row."""
        if not chosen.all():
            self.names = bytearray(_chosen_lines(self.names, chosen))
            self._lay_out(self.keys[: self.used][chosen], self.counts[: self.used].compress(chosen, axis=0))

    def names_of(self, rows: Places) -> list[str]:
        chosen = np.zeros(self.used, np.bool_)
        chosen[rows] = True
        names = _chosen_lines(self.names, chosen).decode().split("\n")
        return [names[place] for place in np.searchsorted(np.flatnonzero(chosen), rows)]

    def blocks(self, size: int) -> Iterator[tuple[bytes, Floats]]:
        """The lines of names and the counts of the occupied rows, about `size` bytes of names at a time."""
        occupied = self.occupied()
        start = first = 0
        while first < self.used:
            end = self.names.find(b"\n", start + size) + 1 or len(self.names)
            lines = bytes(self.names[start:end])
            last = first + lines.count(b"\n")
            if (chosen := occupied[first:last]).all():
                yield lines, self.counts[first:last]
            elif chosen.any():
                yield _chosen_lines(lines, chosen), self.counts[first:last][chosen]
            start, first = end, last

    def copy(self) -> "Table":
        twin = copy.copy(self)
        twin.names, twin.slots, twin.sums = self.names[:], self.slots.copy(), self.sums.copy()
        twin.keys = _with_capacity(self.keys[: self.used], len(self.keys))
        twin.counts = _with_capacity(self.counts[: self.used], len(self.keys))
        twin.index, twin._changes = (twin.slots, twin.keys, twin.salt), None
        return twin

    def note_change(self, rows: Rows = _NO_ROWS, slots: Rows = _NO_ROWS) -> None:
        if self._changes is not None:
            self._changes.append((rows, slots))
            self._changed_rows += len(rows) + len(slots) + 100  # an array takes memory itself
            if self._changed_rows > _MOST_CHANGES:
                self.note_all_changed()

    def note_all_changed(self) -> None:
        self._changes = None

    def take_changes(self) -> Arrays | None:
        """What changed in the slots, the keys and the counts, or None for everything. Row -1 is none."""
        changes, self._changes, self._changed_rows = self._changes, [], 0
        if changes is None:
            return None
        rows, slots = map(np.concatenate, zip((_NO_ROWS, _NO_ROWS), *changes, strict=True))
        return slots, self.slots.take(slots) - 1, rows

    def _lay_out(self, keys: Keys, counts: Floats, room: int = 0) -> None:
        capacity = max(_LEAST_CAPACITY, 1 << max(room, len(keys)).bit_length())
        self.slots: Rows = np.zeros(2 * capacity, np.int32)
        self.keys: Keys = np.zeros(capacity, np.uint64)
        self.counts: Floats = _with_capacity(counts, capacity)
        self.used, self.index = 0, (self.slots, self.keys, self.salt)
        self.append(keys, b"")
        self.note_all_changed()


def _with_capacity(rows: NDArray[Any], capacity: int) -> NDArray[Any]:
    """It starts where a line of the processor's cache does, or half of the rows would take two to fetch."""
    shape = capacity, *rows.shape[1:]
    memory = np.zeros(math.prod(shape) * rows.itemsize + _CACHE_LINE, np.uint8)  # untouched pages take none
    grown: NDArray[Any] = np.ndarray(shape, rows.dtype, memory, -memory.ctypes.data % _CACHE_LINE)
    grown[: len(rows)] = rows
    return grown
