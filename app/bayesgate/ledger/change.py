"""One transaction on the ledger, made while the head row is locked, and the site that the row describes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, NamedTuple

from pydantic import BaseModel, ConfigDict
from sqlalchemy import Connection

from bayesgate import model
from bayesgate.clock import now
from bayesgate.feedback.self_learning import SamplingDay
from bayesgate.labels import LABELS
from bayesgate.ledger import entries
from bayesgate.ledger.entries import Kept, Lineage, Reported
from bayesgate.store import files
from bayesgate.store.queries import ledger, versions
from bayesgate.store.queries.ledger import Entry, Head, Kind, Span
from bayesgate.store.queries.versions import Version
from bayesgate.store.reserve import FOR_THE_LEDGER
from bayesgate.store.store import Store

if TYPE_CHECKING:
    from bayesgate.ledger.state import State
    from bayesgate.tokens import Tokens

# Deeper than anyone rolls back, and it keeps the head row small.
STACK_DEPTH: Final = 100


class RollbackTarget(NamedTuple):
    """A state to roll back to."""

    version: str
    activated: str


class Site(BaseModel):
    """The live model is `base` plus the ledger's steps after `base_revision`."""

    model_config = ConfigDict(frozen=True)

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
    addressed: int = 0  # samples that named a recipient, counted until they are enough to tell

    def changed(self, **fields: Any) -> Site:
        return self.model_copy(update=fields)

    def pushing(self, version: str) -> Site:
        return self.changed(stack=(*self.stack, RollbackTarget(version, self.activated))[-STACK_DEPTH:])


# What an operator does in an emergency, or to make room. These may use the reserved disk space.
_URGENT: Final = frozenset(
    (Kind.POLICY, Kind.PRIOR, Kind.RULES, Kind.ROLLBACK, Kind.ACTIVATE, Kind.REVOKE, Kind.DELETE)
)


# An evaluation describes the table that was trained, not what reports have made of it.
_INHERITED: Final = ("starter", "trained", "sources", "date_range", "sent", "learned")
# These stay in the table, and out of the listings.
_BULKY: Final = ("good_scores", "learned")


class Draft(NamedTuple):
    path: Path
    checksum: str
    scheme: str
    tokens: int
    provenance: dict[str, Any]
    parent: str | None


@contextmanager
def drafted(folder: Path, state: State, parent: str | None) -> Iterator[Draft]:
    provenance = state.provenance
    if parent:
        provenance = {name: provenance[name] for name in _INHERITED if name in provenance}
        provenance |= {"parent": parent, "reported": dict(zip(LABELS, state.reported, strict=True))}
    dumped = model.dump_table(state.model, provenance, state.to_json())
    listed = {name: value for name, value in provenance.items() if name not in _BULKY}
    with files.draft(folder, dumped) as path:
        yield Draft(path, dumped.checksum, state.model.settings.scheme, state.model.size, listed, parent)


class LedgerPosition(NamedTuple):
    head: Head
    site: Site

    @classmethod
    def of(cls, head: Head) -> LedgerPosition:
        return cls(head, Site.model_validate_json(head.site))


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
        self.lessons: list[tuple[Reported, Tokens]] = []  # spares reading those back from the ledger
        self.unlogged = False  # housekeeping: to be committed although it has no entry
        self._entries: list[Entry] = []
        self._kept: dict[int, Kept] = {}
        self._discarded: list[Path] = []

    @property
    def next_revision(self) -> int:
        return self.head.revision + 1

    def record(self, kind: Kind, **fields: Any) -> int:
        revision = self.next_revision
        entry = Entry(revision, fields.pop("at", now()), kind, fields.pop("actor", self.actor), **fields)
        self._entries.append(entry := entry.chained_to(self.head.chain))
        self.head = self.head._replace(revision=revision, chain=entry.chain or 0)
        return revision

    def record_message(self, kind: Kind, kept: Kept, **fields: Any) -> int:
        self._kept[self.next_revision] = kept
        return self.record(kind, report_id=self.next_revision, **fields)

    def add_version(
        self, kind: str, draft: Draft, lineage: Lineage | None, *, as_of: int | None = None
    ) -> Version:
        """A version with no lineage is the root of its own."""
        number = self.head.last_version + 1
        version = Version(
            number=number,
            created_at=now(),
            kind=kind,
            parent=draft.parent,
            checksum=draft.checksum,
            scheme=draft.scheme,
            tokens=draft.tokens,
            provenance=draft.provenance,
            lineage=(lineage or Lineage(f"v{number}")).to_json(),
            revision=self.next_revision if as_of is None else as_of,
        )
        self.store.tables.add(self.db, version, draft.path)
        self.head = self.head._replace(last_version=number)
        return version

    def save(self, kind: str, state: State, parent: str) -> Version:
        """Raises DiskFullError, and adds nothing, if the table does not fit."""
        room = nullcontext() if kind == "saved" else self.store.reserve.lent(keeping=FOR_THE_LEDGER)
        with room, drafted(self.store.tables.folder, state, parent) as draft:
            return self.add_version(kind, draft, state.lineage)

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
        if self._entries:
            ledger.append(self.db, self._entries)
        for step in entries.steps(self.db, recorded):
            state.apply(step, partial(entries.kept_of, self.db))
        self._entries, self.head = [], self.before.head
        return state

    def commit(self) -> LedgerPosition | None:
        """None if there was nothing to commit."""
        if self.site is not self.before.site:
            self.head = self.head._replace(site=self.site.model_dump_json())
        if not (self._entries or self.unlogged):
            return None
        is_urgent = any(entry.kind in _URGENT for entry in self._entries)
        with self.store.reserve.lent() if is_urgent else nullcontext():
            ledger.append(self.db, self._entries)
            ledger.keep_messages(self.db, self._kept)
            if self.head != self.before.head:
                ledger.write_head(self.db, self.head)
            self.db.commit()
        for path in self._discarded:
            path.unlink(missing_ok=True)
        return LedgerPosition(self.head, self.site)
