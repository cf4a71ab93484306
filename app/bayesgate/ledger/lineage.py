"""The recipe of a state: a trained or imported table, and the spans of the ledger replayed on it.

With it any state can be built again, leaving out the reports that were revoked since.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from bayesgate.store.queries.ledger import STEP_KINDS, Span
from bayesgate.store.queries.versions import Version


class Lineage(NamedTuple):
    root: str
    spans: tuple[Span, ...] = ()

    @classmethod
    def of(cls, version: Version) -> "Lineage":
        root, spans = version.lineage
        return cls(root, tuple(Span(a, b, frozenset(kinds) or STEP_KINDS) for a, b, *kinds in spans))

    def to_json(self) -> list[Any]:
        """A span names its kinds of step only if it lacks some."""
        spans = [[a, b, *([] if kinds == STEP_KINDS else sorted(kinds))] for a, b, kinds in self.spans]
        return [self.root, spans]

    @property
    def last_step(self) -> int:
        return self.spans[-1].last if self.spans else 0

    def with_step(self, revision: int, switched_in: int) -> "Lineage":
        """A span never reaches across a switch: the steps before it went to another state."""
        if self.last_step > switched_in:
            return Lineage(self.root, (*self.spans[:-1], Span(self.spans[-1].first, revision)))
        return self.followed_by([Span(revision, revision)])

    def followed_by(self, spans: Iterable[Span]) -> "Lineage":
        return Lineage(self.root, (*self.spans, *spans))

    def through(self, revision: int) -> "Lineage":
        """The shortest beginning of it that has all its steps up to `revision`."""
        spans = list(self.spans)
        while spans and spans[-1].first > revision:
            spans.pop()
        if spans:
            spans[-1] = spans[-1]._replace(last=min(spans[-1].last, revision))
        return Lineage(self.root, tuple(spans))

    def holds(self, revision: int, kind: str) -> bool:
        return any(first <= revision <= last and kind in kinds for first, last, kinds in self.spans)

    def remainder_after(self, start: "Lineage") -> tuple[Span, ...] | None:
        """What to replay on `start` to get here. None if `start` is not on the way."""
        done = len(start.spans)
        if start.root != self.root or done > len(self.spans):
            return None
        if not done:
            return self.spans
        own, begun = self.spans[done - 1], start.spans[-1]
        if start.spans != (*self.spans[: done - 1], own._replace(last=min(own.last, begun.last))):
            return None
        return (*without([own], [begun]), *self.spans[done:])


def without(spans: Iterable[Span], holes: Iterable[Span]) -> list[Span]:
    left = list(spans)
    for hole in holes:
        pieces = (
            piece
            for first, last, kinds in left
            for piece in (
                Span(first, min(last, hole.first - 1), kinds),
                Span(max(first, hole.first), min(last, hole.last), kinds - hole.kinds),
                Span(max(first, hole.last + 1), last, kinds),
            )
        )
        left = [piece for piece in pieces if piece.first <= piece.last and piece.kinds]
    return left
