"""Rows of counts found by key: dense arrays, a salted index, and the names as lines of bytes.

A row whose message counts are all zero is vacant: it counts as absent until it is filled again.
"""

from collections.abc import Iterator
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.labels import HAM, SPAM
from bayesgate.mail.primitives import step
from bayesgate.model.prefetching import prefetch
from bayesgate.tokens import Tokens
from bayesgate.tokens.keys import first_slot, new_salt

_LEAST_CAPACITY: Final = 1024
# Past this many changed rows, copying the arrays whole costs about as much as patching them.
_MOST_CHANGES: Final = 500_000

Rows = NDArray[np.int32]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
_NO_ROWS: Final = np.empty(0, np.int32)
# What is left of a count after a subtraction is rounding error if it is this small a part of it.
_RESIDUE: Final = 1e-10


@step
def changed(count: float, amount: float) -> float:
    """`count + amount`, but exactly zero where a subtraction leaves nothing real."""
    return count + amount if count + amount > -amount * _RESIDUE else 0.0


@step
def add_to_row(counts: Floats, row: np.uint64, side: int, amount: float) -> tuple[float, int]:
    """The change in the count, and 1 or -1 if the row became occupied or vacant."""
    own, other = np.uint64(side), np.uint64(SPAM + HAM - side)
    before, is_alone = counts[row, own], counts[row, other] == 0
    after = counts[row, own] = changed(before, amount)
    return after - before, (int(after > 0) - int(before > 0)) * is_alone


@compiled
def find(wanted: NDArray[np.uint64], index: Rows, keys: NDArray[np.uint64], salt: int, rows: Rows) -> None:
    """Set `rows` to the row of each wanted key, or to -1."""
    for at in range(len(wanted)):
        rows[at] = first_slot(wanted[at], salt, len(index))
        prefetch(index, rows[at])
    for at in range(len(wanted)):
        rows[at] = index[np.uint64(rows[at])] - 1
        prefetch(keys, rows[at])
    for at in range(len(wanted)):
        row = rows[at]
        if (row >= 0) & (keys[np.uint64(max(row, 0))] != wanted[at]):
            slot = first_slot(wanted[at], salt, len(index))
            # Bounded, so that a mirror caught halfway through a change cannot trap a reader.
            for _ in range(len(index)):
                slot = slot + np.uint64(1) & np.uint64(len(index) - 1)
                row = index[slot] - 1
                if row < 0 or keys[np.uint64(row)] == wanted[at]:
                    break
            rows[at] = row


@compiled
def enter(index: Rows, keys: NDArray[np.uint64], salt: int, first: int, slots: Rows) -> bool:
    """Index one row for each of `slots`, from row `first` on. False if a key is there already."""
    for at in range(len(slots)):
        key = keys[first + at]
        slot = first_slot(key, salt, len(index))
        while index[slot]:
            if keys[index[slot] - 1] == key:
                return False
            slot = slot + np.uint64(1) & np.uint64(len(index) - 1)
        index[slot] = first + at + 1
        slots[at] = slot
    return True


def _chosen_lines(lines: bytes | bytearray, chosen: Mask) -> bytes:
    text = np.frombuffer(lines, np.uint8)
    lengths = np.diff(np.flatnonzero(text == ord("\n")), prepend=-1)
    return text[chosen.repeat(lengths)].tobytes()


class Table:
    def __init__(self, width: int, room: int = 0) -> None:
        self.used = 0
        self.names = bytearray()
        self.salt = new_salt()
        self.keys: NDArray[np.uint64] = np.zeros(0, np.uint64)
        self.counts: Floats = np.zeros((0, width))
        self._changes: tuple[list[Rows], list[Rows]] | None = None  # rows, and slots
        self._changed_rows = 0
        self._reallocate(room)

    def rows_of(self, keys: NDArray[np.uint64]) -> Rows:
        rows = np.empty(len(keys), np.int32)
        find(keys, self.index, self.keys, self.salt, rows)
        return rows

    def reserve(self, rows: int) -> None:
        """Make room for so many more."""
        if self.used + rows > len(self.keys):
            self._reallocate(self.used + rows)

    def admit(self, tokens: Tokens, rows: Rows) -> None:
        """Give a vacant row to each token that has none, and enter it in `rows`."""
        [missing] = (rows < 0).nonzero()
        if len(missing):
            rows[missing] = np.arange(self.used, self.used + len(missing))
            self.append(tokens.keys.take(missing), tokens.lines_at(missing))

    def append(self, keys: NDArray[np.uint64], lines: bytes) -> bool:
        """Add vacant rows. False, leaving the table unfit for use, if a key is repeated."""
        first, end = self.used, self.used + len(keys)
        self.reserve(len(keys))
        self.keys[first:end] = keys
        self.names += lines
        self.used = end
        slots = np.empty(len(keys), np.int32)
        distinct = enter(self.index, self.keys, self.salt, first, slots)
        self.note_change(slots=slots)
        return distinct

    def occupied(self) -> Mask:
        counts = self.counts[: self.used]
        return (counts[:, SPAM] > 0) | (counts[:, HAM] > 0)

    def keep(self, chosen: Mask) -> None:
        """Drop every other row."""
        if not chosen.all():
            self.names = bytearray(_chosen_lines(self.names, chosen))
            self.keys = self.keys[: self.used][chosen]
            self.counts = self.counts[: self.used].compress(chosen, axis=0)
            self.used = len(self.keys)
            self._reallocate(self.used)

    def names_of(self, rows: NDArray[np.intp]) -> list[str]:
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
            chosen = occupied[first:last]
            if chosen.all():
                yield lines, self.counts[first:last]
            elif chosen.any():
                yield _chosen_lines(lines, chosen), self.counts[first:last][chosen]
            start, first = end, last

    def copy(self) -> "Table":
        twin = Table(self.counts.shape[1])
        twin.used, twin.salt, twin.names, twin.index = self.used, self.salt, self.names[:], self.index.copy()
        twin.keys = _with_capacity(self.keys[: self.used], len(self.keys))
        twin.counts = _with_capacity(self.counts[: self.used], len(self.keys))
        return twin

    def note_change(self, rows: Rows = _NO_ROWS, slots: Rows = _NO_ROWS) -> None:
        if self._changes is not None:
            for noted, places in zip(self._changes, (rows, slots), strict=True):
                if len(places):
                    noted.append(places)
                    self._changed_rows += len(places) + 100  # an array takes memory itself
            if self._changed_rows > _MOST_CHANGES:
                self.note_all_changed()

    def note_all_changed(self) -> None:
        self._changes = None

    def take_changes(self) -> tuple[Rows, Rows, Rows] | None:
        """What changed in the index, the keys and the counts, or None for everything. Row -1 is none."""
        changes, self._changes, self._changed_rows = self._changes, ([], []), 0
        if changes is None:
            return None
        rows, slots = (each[0] if len(each) == 1 else np.concatenate([_NO_ROWS, *each]) for each in changes)
        return slots, self.index.take(slots) - 1, rows

    def _reallocate(self, room: int) -> None:
        capacity = max(_LEAST_CAPACITY, 1 << room.bit_length())
        self.keys = _with_capacity(self.keys[: self.used], capacity)
        self.counts = _with_capacity(self.counts[: self.used], capacity)
        self.index: Rows = np.zeros(2 * capacity, np.int32)  # a row's number plus one, or 0 for none
        enter(self.index, self.keys, self.salt, 0, np.empty(self.used, np.int32))
        self.note_all_changed()


def _with_capacity(rows: NDArray[Any], capacity: int) -> NDArray[Any]:
    grown = np.zeros((capacity, *rows.shape[1:]), rows.dtype)  # untouched pages take no memory
    grown[: len(rows)] = rows
    return grown
