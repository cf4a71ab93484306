"""The steps that a model replays, how they are read from the ledger, and which of them a state holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, Final, NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from bayesgate.feedback.standing import Source, Vote, voter_of
from bayesgate.mail import Reading, unpack
from bayesgate.names import names_of
from bayesgate.store.queries import ledger
from bayesgate.store.queries.ledger import STEP_KINDS, Span
from bayesgate.store.schema import Version

if TYPE_CHECKING:
    from bayesgate.tokens import Tokenizer, Tokens


_NOTHING_READ: Final = Reading()


class Kept(NamedTuple):
    """What the store holds of a message. A report has its reading, and a sample only its keys.

    A report that was made from the delivery log has the keys, and as its reading what the log showed.
    """

    content: bytes
    keys: bytes | None = None
    traits: bytes | None = None  # by which it mends its reporter's mail; they are slow to find again

    @property
    def reading(self) -> Reading:
        return unpack(self.content) if self.content else _NOTHING_READ

    def tokens(self, tokenizer: Tokenizer) -> Tokens | None:
        return tokens_of([self], tokenizer)[0]


def tokens_of(kept: Sequence[Kept], tokenizer: Tokenizer) -> list[Tokens | None]:
    """None for a sample that has no keys for this tokenizer."""
    texts = [content for content, keys, _ in kept if content and keys is None]
    cut = iter(tokenizer.tokenize_all(texts) if texts else ())
    # Tokenizers share most keys, so a person's report is still worth learning by another's.
    return [
        next(cut) if content and keys is None else tokenizer.unpack_keys(keys or b"", or_first=bool(content))
        for content, keys, _ in kept
    ]


class Terms(BaseModel, populate_by_name=True):
    """The part of an entry's detail that a replay needs. What is at its default is not stored."""

    source: Annotated[str, Field(alias="by")] = Source.ADMIN.value
    mends: Annotated[tuple[str, ...], Field(alias="for")] = ()  # the people whose own mail the report mends
    neighbours: bool | None = None  # whether others get mail here, if that was known
    reporter: str | None = None  # of an accepted report, whose actor is the operator
    stands_for: int = 1  # deliveries, since only some are picked as samples
    enforce_after: int = 100  # the setting at the time


class Step(NamedTuple):
    """An entry that a model replays. It has the fields that its kind needs, and begins as `Entry` does.

    A sample has no label: the state that applies it decides whether it is learned, and as what.
    """

    revision: int
    at: float
    kind: str
    actor: str
    report_id: int
    identity: bytes
    is_spam: Any
    decay: Any
    delivery: int | None
    terms: Terms
    kept: Kept
    reading: Reading = _NOTHING_READ
    tokens: Tokens | None = None  # for the model that is to apply it

    @property
    def vote(self) -> Vote:
        """The voter is the bare login, since one person may report under that and under their address."""
        reporter = self.actor if self.terms.reporter is None else self.terms.reporter
        return Vote(self.report_id, self.is_spam, self.terms.source, voter_of(names_of(reporter)[-1]))


_terms_of: Final = lru_cache(Terms.model_validate_json)  # samples have the same few


def steps_of(rows: Sequence[Any], tokenizer: Tokenizer | None = None) -> list[Step]:
    """A field at a time, and apart from applying them, so that each part's code stays in the cache."""
    if not rows:
        return []
    *fields, details, contents, keys, traits = zip(*rows, strict=True)
    kept = list(map(Kept._make, zip(contents, keys, traits, strict=True)))
    terms, readings = [_terms_of(each or "{}") for each in details], [each.reading for each in kept]
    tokens = tokens_of(kept, tokenizer) if tokenizer else [None] * len(rows)
    return list(map(Step._make, zip(*fields, terms, kept, readings, tokens, strict=True)))


def steps(db: Connection, span: Span, tokenizer: Tokenizer) -> Iterator[Step]:
    """In order, less those that are revoked."""
    for page in ledger.pages_of_steps(db, span):
        yield from steps_of(page, tokenizer)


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
