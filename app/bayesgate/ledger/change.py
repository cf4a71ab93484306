"""One transaction on the ledger, made while the head row is locked, and the site that the row describes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, NamedTuple

from pydantic import BaseModel
from sqlalchemy import Connection

from bayesgate import model
from bayesgate.clock import now
from bayesgate.labels import LABELS
from bayesgate.ledger import entries
from bayesgate.ledger.entries import Kept, Step
from bayesgate.scoring.state import SamplingDay
from bayesgate.store import files
from bayesgate.store.queries import ledger, tallies, versions
from bayesgate.store.queries.ledger import STEP_KINDS, Kind, Span
from bayesgate.store.reserve import FOR_THE_LEDGER
from bayesgate.store.schema import Entry, Head, ReportedVerdict, Version
from bayesgate.store.store import Store

if TYPE_CHECKING:
    from bayesgate.ledger.state import State

# Deeper than anyone rolls back, and it keeps the head row small.
STACK_DEPTH: Final = 100
# What an operator does in an emergency, or to make room. These may use the reserved disk space.
_URGENT: Final = (Kind.POLICY, Kind.PRIOR, Kind.RULES, Kind.ROLLBACK, Kind.ACTIVATE, Kind.REVOKE, Kind.DELETE)
# An evaluation describes the table that was trained, not what reports have made of it.
_INHERITED: Final = ("starter", "trained", "sources", "date_range", "sent", "learned")
# These stay in the table, and out of the listings.
_BULKY: Final = ("good_scores", "learned")


class RollbackTarget(NamedTuple):
    """A state to roll back to."""

    version: str
    activated: str


class Site(BaseModel, frozen=True):
    """The live model is `base` plus the ledger's steps after `base_revision`."""

    version: str  # the name that replies carry; checkpoints leave it alone
    activated: str  # where a rollback lands once the stack is empty
    base: str
    base_revision: int = 0
    switched_in: int = 0  # the last revision that replaced the live model
    stack: tuple[RollbackTarget, ...] = ()
    horizons: tuple[str, ...] = ()  # versions that hold all that has expired, for a revoke to start from
    prior: float | None = None
    policy: dict[str, Any] = {}
    rules_revision: int = 0  # of the newest entry of rules
    correspondents_revision: int = 0  # of the newest entry of correspondents
    revokes_revision: int = 0  # of the last change to past entries of correspondents
    retracted: tuple[int, ...] = ()  # reports that wait to be revoked together
    sampling: SamplingDay = SamplingDay()
    logins: tuple[int, ...] = ()  # hashes of the first two whose mail was sampled
    domains: tuple[int, ...] = ()  # and of the first two domains, in which one login may be two people
    addressed: int = 0  # samples that named a recipient, counted until they are enough to tell

    def changed(self, **fields: Any) -> Site:
        return self.model_copy(update=fields)

    def pushing(self, version: str) -> Site:
        return self.changed(stack=(*self.stack, RollbackTarget(version, self.activated))[-STACK_DEPTH:])


class LedgerPosition(NamedTuple):
    head: Head
    site: Site

    @classmethod
    def of(cls, head: Head) -> LedgerPosition:
        return cls(head, Site.model_validate_json(head.site))


Draft = tuple[Version, Path]  # the version has no number or revision yet


@contextmanager
def drafted(folder: Path, state: State, kind: str, parent: str | None) -> Iterator[Draft]:
    """Write a state's table, which needs no lock."""
    provenance = state.provenance
    if parent:
        provenance = {name: provenance[name] for name in _INHERITED if name in provenance}
        provenance |= {"parent": parent, "reported": dict(zip(LABELS, state.reported, strict=True))}
    dumped = model.dump_table(state.model, provenance, state.to_json())
    listed = {name: value for name, value in provenance.items() if name not in _BULKY}
    with files.draft(folder, dumped) as path:
        table = dumped.checksum, state.model.settings.scheme, state.model.size, listed
        yield Version(0, now(), kind, parent, *table, state.lineage.to_json(), 0), path


class Change:
    """Collects entries, versions and a new `site`. None of it counts until `commit`."""

    def __init__(
        self, store: Store, db: Connection, before: LedgerPosition, actor: str, live: Callable[[], State]
    ) -> None:
        self.store = store
        self.db = db
        self.before = before
        self.head, self.site = before
        self.actor = actor
        self.live = live  # loads and catches up on demand: some changes need no model
        self.replacement: State | None = None
        self.lessons: list[Step] = []  # spares reading those back from the ledger
        self.reported_verdicts: list[ReportedVerdict] = []
        self.unlogged = False  # housekeeping: to be committed although it has no entry
        self._entries: list[Entry] = []
        self._kept: dict[int, Kept] = {}
        self._discarded: list[Path] = []

    @property
    def next_revision(self) -> int:
        return self.head.revision + 1

    def record(self, kind: Kind, **fields: Any) -> int:
        actor = fields.pop("actor", self.actor)
        return self._chained(Entry(self.next_revision, now(), kind, actor, **fields)).revision

    def record_message(self, step: Step, shown: dict[str, Any], **fields: Any) -> Entry:
        """A report or a sample, made for `next_revision`. `shown` joins its terms in the entry's detail."""
        self._kept[step.revision] = step.kept
        if step.kind in STEP_KINDS:
            self.lessons.append(step)
        detail = shown | step.terms.model_dump(by_alias=True, exclude_defaults=True)
        return self._chained(Entry(*step[:9], detail=detail, **fields))  # a step begins as its entry does

    def _chained(self, entry: Entry) -> Entry:
        """The digest leaves out the statuses and `revoked_in`, since they change later."""
        fixed = self.head.chain, entry.revision, entry.at, entry.kind, entry.identity, entry.is_spam
        digest = blake2b(" ".join(map(str, fixed)).encode(), digest_size=8).digest()
        chain = int.from_bytes(digest, signed=True)
        self._entries.append(entry._replace(chain=chain))
        self.head = self.head._replace(revision=entry.revision, chain=chain)
        return entry

    def add_version(self, draft: Draft, **fields: Any) -> Version:
        """A version whose lineage has no root is its own."""
        (version, path), number = draft, self.head.last_version + 1
        (root, spans), fields = version.lineage, {"revision": self.next_revision} | fields
        version = version._replace(number=number, lineage=[root or f"v{number}", spans], **fields)
        self.store.tables.add(self.db, version, path)
        self.head = self.head._replace(last_version=number)
        return version

    def save(self, kind: str, state: State, parent: str) -> Version:
        """Raises DiskFullError, and adds nothing, if the table does not fit."""
        room = nullcontext() if kind == "saved" else self.store.reserve.lent(keeping=FOR_THE_LEDGER)
        with room, drafted(self.store.tables.folder, state, kind, parent) as draft:
            return self.add_version(draft)

    def remove_version(self, version: Version) -> None:
        versions.remove(self.db, version)
        self._discarded.append(self.store.tables.path(version))

    def replace_live(self, state: State, base: Version) -> None:
        """`state`, which `base` holds, goes live with the next entry."""
        self.replacement = state
        revision = self.next_revision
        self.site = self.site.changed(base=base.id, base_revision=revision, switched_in=revision)

    def rehearsed(self) -> State:
        """The state that the entries so far would make. They are then dropped, and nothing is committed."""
        state, recorded = self.live().copy(), Span(self.before.head.revision + 1, self.head.revision)
        ledger.append(self.db, self._entries, self._kept)
        for step in entries.steps(self.db, recorded, state.model.tokenizer):
            state.apply(step, partial(entries.kept_of, self.db))
        self._entries, self.head = [], self.before.head
        return state

    def commit(self) -> LedgerPosition | None:
        """None if there was nothing to commit."""
        if self.site is not self.before.site:
            self.head = self.head._replace(site=self.site.model_dump_json())
        if not (self._entries or self.reported_verdicts or self.unlogged):
            return None
        is_urgent = any(entry.kind in _URGENT for entry in self._entries)
        with self.store.reserve.lent() if is_urgent else nullcontext():
            ledger.append(self.db, self._entries, self._kept)
            tallies.add(self.db, self.reported_verdicts)
            if self.head != self.before.head:
                ledger.write_head(self.db, self.head)
            self.db.commit()
        for path in self._discarded:
            path.unlink(missing_ok=True)
        return LedgerPosition(self.head, self.site)
