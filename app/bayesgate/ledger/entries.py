"""The steps that a model replays: their types, how they are read from the ledger, and which a state holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson
from sqlalchemy import Connection

from bayesgate.feedback.votes import Source, Vote, voter_of
from bayesgate.mail import Reading, unpack
from bayesgate.store.queries import ledger
from bayesgate.store.queries.ledger import SAMPLE_KINDS, STEP_KINDS, Kind, Span
from bayesgate.store.queries.versions import Version

if TYPE_CHECKING:
    from bayesgate.model import Model
    from bayesgate.tokens import Tokens


class Kept(NamedTuple):
    """What the store holds of a message. A report has its reading, and a sample only its keys.

    A report that was made from the delivery log has the keys, and as its reading what the log showed.
    """

    content: bytes
    keys: bytes | None = None
    traits: bytes | None = None  # by which it mends its reporter's mail; they are slow to find again

    @property
    def reading(self) -> Reading:
        return unpack(self.content)

    def tokens(self, model: Model) -> Tokens | None:
        """None for a sample that has no keys for this model's tokenizer."""
        if self.keys is None:
            return model.tokenizer.tokenize(self.reading) if self.content else None
        from bayesgate.tokens.unspelled import unpack_keys  # here, since listings need no compiled code

        tokens = unpack_keys(self.keys, model.tokenizer)
        # Tokenizers share most keys, so a person's report is still worth learning by another's.
        return unpack_keys(self.keys, None) if tokens is None and self.content else tokens


class Reporter(NamedTuple):
    name: str
    source: str = Source.ADMIN.value
    mends: tuple[str, ...] = ()  # the people whose own mail the report mends
    has_neighbours: bool | None = None  # whether others get mail here, if that was known
    enforce_after: int = 100  # the setting at the time

    @classmethod
    def of(cls, actor: str, detail: dict[str, Any] | None) -> Reporter:
        facts = detail or {}
        source, mends = facts.get("by", Source.ADMIN.value), tuple(facts.get("for", ()))
        enforce_after = facts.get("enforce_after", Reporter("").enforce_after)
        return cls(facts.get("reporter", actor), source, mends, facts.get("neighbours"), enforce_after)

    def detail(self) -> dict[str, Any]:
        """Only what differs from the defaults."""
        names, defaults = ("by", "for", "neighbours", "enforce_after"), Reporter("")[1:]
        return {name: own for name, own, usual in zip(names, self[1:], defaults, strict=True) if own != usual}


class Reported(NamedTuple):
    """A person's report is learned: as it comes, or when the operator accepts it."""

    revision: int
    report_id: int
    identity: bytes
    is_spam: bool
    decay: float
    reporter: Reporter
    kept: Kept
    at: float

    @property
    def vote(self) -> Vote:
        return Vote(self.report_id, self.is_spam, self.reporter.source, voter_of(self.reporter.name))


class Sampled(NamedTuple):
    """A delivery with no label. The state that applies it decides whether it is learned, and as what."""

    revision: int
    identity: bytes
    at: float
    delivery: int | None  # its id in the delivery log
    kept: Kept
    stands_for: int = 1  # deliveries, since only some are picked
    enforce_after: int = 0  # the setting at the time


class Decayed(NamedTuple):
    revision: int
    factor: float


class Unlearned(NamedTuple):
    """A report is subtracted, as releases up to 0.2.0 forgot one. No new entry is of this kind."""

    revision: int
    report_id: int
    identity: bytes
    reporter: Reporter
    kept: Kept
    at: float


Step = Reported | Sampled | Decayed | Unlearned


def steps(db: Connection, span: Span) -> Iterator[Step]:
    """In order, less those that are revoked."""
    return map(_step_of, ledger.steps(db, span))


def recent_samples(db: Connection, *, limit: int) -> list[Sampled]:
    """Newest first. Also those that no model may learn: they test one just as well."""
    return [step for step in map(_step_of, ledger.newest_samples(db, limit)) if isinstance(step, Sampled)]


def _step_of(row: Any) -> Step:
    revision, kind, report_id, identity, is_spam, decay, actor, at, delivery, facts, *stored = row
    detail, kept = orjson.loads(facts or "{}"), Kept(*stored)
    if kind in SAMPLE_KINDS:
        return Sampled(revision, identity, at, delivery, kept, **detail)
    if is_spam is not None:
        return Reported(revision, report_id, identity, is_spam, decay, Reporter.of(actor, detail), kept, at)
    if kind == Kind.FORGET:
        return Unlearned(revision, report_id, identity, Reporter.of(actor, detail), kept, at)
    return Decayed(revision, decay)


def kept_of(db: Connection, report_id: int) -> Kept | None:
    """None once it has expired."""
    row = ledger.kept_of(db, report_id)
    return Kept(*row) if row else None


class Lineage(NamedTuple):
    """The recipe of a state: a trained or imported table, and the spans of the ledger replayed on it."""

    root: str
    spans: tuple[Span, ...] = ()

    @classmethod
    def of(cls, version: Version) -> Lineage:
        root, spans = version.lineage
        return cls(root, tuple(Span(a, b, frozenset(kinds) or STEP_KINDS) for a, b, *kinds in spans))

    def to_json(self) -> list[Any]:
        """A span names its kinds of step only if it lacks some."""
        spans = [[a, b, *([] if kinds == STEP_KINDS else sorted(kinds))] for a, b, kinds in self.spans]
        return [self.root, spans]

    @property
    def last_step(self) -> int:
        return self.spans[-1].last if self.spans else 0

    def with_step(self, revision: int, switched_in: int) -> Lineage:
        """A span never reaches across a switch: the steps before it went to another state."""
        if self.last_step > switched_in:
            return Lineage(self.root, (*self.spans[:-1], Span(self.spans[-1].first, revision)))
        return self.followed_by([Span(revision, revision)])

    def followed_by(self, spans: Iterable[Span]) -> Lineage:
        return Lineage(self.root, (*self.spans, *spans))

    def through(self, revision: int) -> Lineage:
        """The shortest beginning of it that has all its steps up to `revision`."""
        spans = list(self.spans)
        while spans and spans[-1].first > revision:
            spans.pop()
        if spans:
            spans[-1] = spans[-1]._replace(last=min(spans[-1].last, revision))
        return Lineage(self.root, tuple(spans))

    def holds(self, revision: int, kind: str) -> bool:
        return any(first <= revision <= last and kind in kinds for first, last, kinds in self.spans)

    def remainder_after(self, start: Lineage) -> tuple[Span, ...] | None:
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
