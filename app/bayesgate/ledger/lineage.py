"""The recipe of a state: a trained or imported table, and the stretches of the ledger replayed on it.

With it any state can be built again, leaving out the reports that were revoked since.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

Span = tuple[int, int]  # first and last revision, both included


class Lineage(NamedTuple):
    root: str
    spans: tuple[Span, ...] = ()

    @classmethod
    def from_json(cls, stored: Sequence[Any]) -> "Lineage":
        return cls(stored[0], tuple((first, last) for first, last in stored[1]))

    @property
    def last_step(self) -> int:
        return self.spans[-1][1] if self.spans else 0

    def with_step(self, revision: int, switched_in: int) -> "Lineage":
        """A span never reaches across a switch: the steps before it went to another state."""
        if self.last_step > switched_in:
            return Lineage(self.root, (*self.spans[:-1], (self.spans[-1][0], revision)))
        return self.followed_by([(revision, revision)])

    def followed_by(self, spans: Iterable[Span]) -> "Lineage":
        return Lineage(self.root, (*self.spans, *spans))

    def holds(self, revision: int) -> bool:
        return self.overlaps(revision, revision)

    def overlaps(self, start: int, end: int) -> bool:
        return any(first <= end and start <= last for first, last in self.spans)

    def remainder_after(self, start: "Lineage") -> tuple[Span, ...] | None:
        """What to replay on `start` to get here. None if `start` is not on the way."""
        done = len(start.spans)
        if start.root != self.root or done > len(self.spans):
            return None
        if not done:
            return self.spans
        (first, last), (start_first, start_last) = self.spans[done - 1], start.spans[-1]
        if start.spans[:-1] != self.spans[: done - 1] or start_first != first or start_last > last:
            return None
        return (*without([(first, last)], [(first, start_last)]), *self.spans[done:])


def without(spans: Iterable[Span], holes: Iterable[Span]) -> list[Span]:
    left = list(spans)
    for hole_first, hole_last in holes:
        pieces = (
            piece
            for first, last in left
            for piece in ((first, min(last, hole_first - 1)), (max(first, hole_last + 1), last))
        )
        left = [(first, last) for first, last in pieces if first <= last]
    return left
