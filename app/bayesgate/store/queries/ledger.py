"""The ordered log of every change: append to it, read it, and expire it. Its head row hands out revisions."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from hashlib import blake2b
from typing import Any, Final, NamedTuple

from sqlalchemy import Connection, Text, bindparam, cast, delete, exists, func, insert, select, update

from bayesgate.errors import ConflictError, DamagedStoreError
from bayesgate.store.schema import STORE_FORMAT, head, ledger, readings


class Kind(StrEnum):
    REPORT = "report"
    HELD = "held"  # a report that waits, unlearned
    ACCEPT = "accept"  # a held report is learned
    RELEASE = "release"  # who accepted held reports, and how many
    SAMPLE = "sample"  # a delivery's keys, for the state to judge
    TEST_SAMPLE = "test_sample"  # never teaches: learning was off, or a rule decided the delivery
    FORGET = "forget"  # only from releases up to 0.2.0; later ones revoke
    DECAY = "decay"
    PRIOR = "prior"
    POLICY = "policy"
    ADD = "add"
    SAVE = "save"
    CHECKPOINT = "checkpoint"
    DELETE = "delete"
    ACTIVATE = "activate"
    ROLLBACK = "rollback"
    REVOKE = "revoke"
    REINSTATE = "reinstate"  # a revoke is undone
    ERASE = "erase"  # a person is taken out of the earlier entries
    RULES = "rules"  # allow and block rules are added or deleted
    CORRESPONDENTS = "correspondents"  # hashes of who wrote to whom


class Status(StrEnum):
    LEARNED = "learned"
    DUPLICATE = "duplicate"
    RELABELLED = "relabelled"
    HELD = "held"
    ACCEPTED = "accepted"
    FORGOTTEN = "forgotten"
    REVOKED = "revoked"
    DROPPED = "dropped"  # never stored: see `reports.shown_status`


# The entries that a model replays.
STEP_KINDS: Final[frozenset[str]] = frozenset(
    (Kind.REPORT, Kind.ACCEPT, Kind.SAMPLE, Kind.FORGET, Kind.DECAY)
)
REPORT_KINDS: Final = (Kind.REPORT, Kind.HELD)
SAMPLE_KINDS: Final = (Kind.SAMPLE, Kind.TEST_SAMPLE)


class Span(NamedTuple):
    """The steps of these kinds from one revision to another, both included."""

    first: int
    last: int
    kinds: frozenset[str] = STEP_KINDS


class Head(NamedTuple):
    format: int
    history: str  # changes when past entries do: at a restore, and at an erasure
    revision: int
    last_version: int
    expired_through: int  # the text and keys of entries up to here may be gone
    site: str  # the service's own state, as JSON
    chain: int = 0  # the newest entry's


class Entry(NamedTuple):
    revision: int
    at: float
    kind: str
    actor: str
    report_id: int | None = None  # a report's id is its own revision
    identity: bytes | None = None
    is_spam: bool | None = None
    decay: float | None = None
    status: str | None = None
    revoked_in: int | None = None
    request_id: str | None = None
    detail: dict[str, Any] | None = None
    former_status: str | None = None  # what a revoked report goes back to if it is reinstated
    chain: int | None = None  # a digest of this entry and all before it
    delivery: int | None = None  # a sample's, in the delivery log

    def chained_to(self, previous: int) -> "Entry":
        """The statuses and `revoked_in` are left out, since they change later."""
        fixed = f"{previous} {self.revision} {self.at} {self.kind} {self.identity!r} {self.is_spam}"
        digest = blake2b(fixed.encode(), digest_size=8).digest()
        return self._replace(chain=int.from_bytes(digest, signed=True))


LOST_HEAD: Final = "the store's database has lost its head row: run `bayesgate restore BACKUP --force`"

_PAGE_ROWS: Final = 500

# A node that freezes while it holds the head row loses it before another writer gives up waiting.
_FROZEN_AFTER: Final = "50s"

_READ_HEAD: Final = select(head)
_LOCK_HEAD: Final = (
    select(head)
    .where(func.set_config("idle_in_transaction_session_timeout", _FROZEN_AFTER, True).is_not(None))
    .with_for_update()
)
_WRITE_HEAD: Final = update(head)
_APPEND: Final = insert(ledger)
_KEEP_READING: Final = insert(readings)
_KEPT: Final = select(readings.c.content, readings.c["keys"], readings.c.traits)
_KEPT_OF: Final = _KEPT.where(readings.c.report_id == bindparam("report_id"))
_CHAIN_AT: Final = select(ledger.c.chain).where(ledger.c.revision == bindparam("revision"))
_COLUMNS: Final = "revision", "kind", "report_id", "identity", "is_spam", "decay", "actor", "at", "delivery"
_WITH_KEPT: Final = (
    select(*(ledger.c[name] for name in _COLUMNS))
    .add_columns(cast(ledger.c.detail, Text), *_KEPT.selected_columns)  # as text, for a faster parser
    .outerjoin_from(ledger, readings, readings.c.report_id == ledger.c.report_id)
)
_STEPS: Final = (
    _WITH_KEPT.where(ledger.c.revision.between(bindparam("first"), bindparam("last")))
    .where(ledger.c.kind != Kind.RULES.value)  # their detail can be megabytes
    .where(ledger.c.revoked_in.is_(None))
    .order_by(ledger.c.revision)
)


def check_format(found: int) -> None:
    if found != STORE_FORMAT:
        remedy = "upgrade bayesgate" if found > STORE_FORMAT else "it was downgraded while this process ran"
        raise ConflictError(f"the store has format {found}, and this release reads {STORE_FORMAT}: {remedy}")


def _checked(rows: Sequence[Any]) -> Head:
    if not rows:
        raise DamagedStoreError(LOST_HEAD)
    check_format(rows[0][0])
    return Head(*rows[0])


def read_head(db: Connection) -> Head:
    return _checked(db.execute(_READ_HEAD).all())


def lock_head(db: Connection) -> Head:
    """Shut out other writers until the transaction ends. It must be the transaction's first write."""
    if db.dialect.name != "sqlite":
        return _checked(db.execute(_LOCK_HEAD).all())
    db.exec_driver_sql("BEGIN IMMEDIATE")
    return read_head(db)


def insert_head(db: Connection, first: Head) -> None:
    db.execute(insert(head).values(first._asdict()))


def write_head(db: Connection, new: Head) -> None:
    db.execute(_WRITE_HEAD, {name: getattr(new, name) for name in Head._fields[1:]})


def continues(db: Connection, known: Head, current: Head) -> bool:
    """Whether `current` grew out of `known`. Not after a restore, or a database put back from a copy."""
    if known.history != current.history or known.revision > current.revision:
        return False
    if known.revision == current.revision:
        return known.chain == current.chain
    return bool(db.scalar(_CHAIN_AT, {"revision": known.revision}) == known.chain)


def append(db: Connection, entries: Sequence[Entry]) -> None:
    if entries:
        db.execute(_APPEND, [entry._asdict() for entry in entries])


def keep_messages(db: Connection, kept: Mapping[int, Sequence[bytes | None]]) -> None:
    """By the id of its entry, each message's packed reading, keys and traits."""
    if kept:
        rows = [dict(zip(readings.c.keys(), (id, *each), strict=True)) for id, each in kept.items()]
        db.execute(_KEEP_READING, rows)


def kept_of(db: Connection, report_id: int) -> Any:
    return db.execute(_KEPT_OF, {"report_id": report_id}).first()


def steps(db: Connection, span: Span) -> Iterator[Any]:
    """Those that are not revoked, each with what is kept of its message."""
    for start in range(span.first, span.last + 1, _PAGE_ROWS):
        page = db.execute(_STEPS, {"first": start, "last": min(span.last, start + _PAGE_ROWS - 1)}).all()
        yield from (row for row in page if row.kind in span.kinds)


def count_steps(db: Connection, spans: Iterable[Span], kinds: Collection[str]) -> int:
    """Of those that still stand."""
    stands = ledger.c.revoked_in.is_(None) & ledger.c.status.is_distinct_from(Status.FORGOTTEN)
    total = 0
    for first, last, held in spans:
        # As a filter, so that the rows are found by revision.
        counted = func.count().filter(stands, ledger.c.kind.in_(held.intersection(kinds)))
        total += db.scalar(select(counted).where(ledger.c.revision.between(first, last))) or 0
    return total


def time_of_first_step(db: Connection, first: int) -> float:
    """Of those from revision `first` on. Infinite if there is none."""
    query = select(ledger.c.at).where(ledger.c.revision >= first, ledger.c.kind.in_(STEP_KINDS))
    return float(db.scalar(query.order_by(ledger.c.revision).limit(1)) or math.inf)


def newest_samples(db: Connection, limit: int) -> Sequence[Any]:
    newest = select(ledger.c.revision).where(ledger.c.kind.in_(SAMPLE_KINDS)).correlate(None)
    chosen = ledger.c.revision.in_(newest.order_by(ledger.c.revision.desc()).limit(limit))
    query = _WITH_KEPT.where(chosen, readings.c["keys"].is_not(None))
    return db.execute(query.order_by(ledger.c.revision.desc())).all()


def sampled_among(db: Connection, identities: Collection[bytes]) -> set[bytes]:
    rows = db.execute(select(ledger.c.identity, ledger.c.kind).where(ledger.c.identity.in_(identities)))
    return {identity for identity, kind in rows if kind in SAMPLE_KINDS}


def last_of(db: Connection, kinds: Iterable[Kind]) -> Entry | None:
    # One look-up in the index for each kind: asked for all at once, a planner may walk the whole ledger.
    newest = select(ledger).order_by(ledger.c.revision.desc()).limit(1)
    rows = (db.execute(newest.where(ledger.c.kind == kind)).first() for kind in kinds)
    return max((Entry(*row) for row in rows if row), default=None)


def history(db: Connection, *, before: int | None, limit: int) -> list[Entry]:
    """The newest entries that are not reports."""
    listed = [
        kind for kind in Kind if kind not in (*REPORT_KINDS, *SAMPLE_KINDS, Kind.ACCEPT, Kind.CORRESPONDENTS)
    ]
    query = select(ledger).where(ledger.c.kind.in_(listed))
    if before is not None:
        query = query.where(ledger.c.revision < before)
    return [Entry(*row) for row in db.execute(query.order_by(ledger.c.revision.desc()).limit(limit))]


def correspondence(
    db: Connection, *, first: int = 0, last: int = 2**63 - 1, before: float = math.inf
) -> Iterator[Entry]:
    """The entries of outgoing mail, oldest first."""
    query = select(ledger).where(ledger.c.kind == Kind.CORRESPONDENTS, ledger.c.at < before)
    query = query.where(ledger.c.revision.between(first, last)).order_by(ledger.c.revision)
    return (Entry(*row) for row in db.execute(query))


def doubted_correspondence(db: Connection, most: int) -> Sequence[Any]:
    """The revision and detail of the newest entries of outgoing mail that hold its token keys."""
    # Sifted as text: PostgreSQL cannot look into JSON that holds characters which its encoding lacks.
    has_tokens = (ledger.c.kind == Kind.CORRESPONDENTS) & cast(ledger.c.detail, Text).contains('"tokens"')
    query = select(ledger.c.revision, ledger.c.detail).where(has_tokens)
    return db.execute(query.order_by(ledger.c.revision.desc()).limit(most)).all()


def set_detail(db: Connection, revision: int, detail: dict[str, Any]) -> None:
    db.execute(update(ledger).where(ledger.c.revision == revision).values(detail=detail))


def drop(db: Connection, revisions: Iterable[int]) -> None:
    spent = delete(ledger).where(ledger.c.revision == bindparam("spent"))
    db.execute(spent, [{"spent": revision} for revision in revisions])


def last_surplus(db: Connection, kinds: Iterable[Kind], keep: int) -> int:
    """The newest entry of these kinds that is not among the newest `keep`, or 0."""
    newest = select(ledger.c.revision).where(ledger.c.kind.in_(kinds))
    return db.scalar(newest.order_by(ledger.c.revision.desc()).offset(keep).limit(1)) or 0


def last_due(db: Connection, *, after: int, made_before: float, up_to: int, now: float) -> int:
    """The newest report or sample past `after` that is older than a time, or at most at revision `up_to`."""
    last = _last_old(db, max(after, up_to), made_before, now)
    due = select(func.max(ledger.c.revision)).where(ledger.c.kind.in_((*REPORT_KINDS, *SAMPLE_KINDS)))
    return max(after, db.scalar(due.where(ledger.c.revision <= last)) or 0)


def _last_old(db: Connection, after: int, made_before: float, now: float) -> int:
    """Where old entries end and young ones begin.

    A wrong clock may have dated some too early or too late, so this is the place that most dates agree
    with. A date in the future says nothing.
    """
    newer = ledger.c.revision > after
    last_old = db.scalar(select(func.max(ledger.c.revision)).where(newer, ledger.c.at < made_before)) or 0
    dated = select(ledger.c.revision, ledger.c.at).where(
        newer, ledger.c.revision <= last_old, ledger.c.at <= now
    )
    best, best_lead, lead = after, 0, 0
    for revision, at in db.execute(dated.order_by(ledger.c.revision)):
        lead += 1 if at < made_before else -1
        if lead > best_lead:
            best, best_lead = revision, lead
    return best


def drop_text(db: Connection, through: int, *, held_through: int) -> None:
    """Text stays while a newer entry is about the same message: replaying that one may need it."""
    newer = ledger.alias("newer")
    still_needed = exists().where(
        ledger.c.revision == readings.c.report_id,
        newer.c.identity == ledger.c.identity,
        newer.c.revision > through,
        newer.c.kind.not_in(SAMPLE_KINDS),
    )
    db.execute(delete(readings).where(readings.c.report_id <= through, ~still_needed))
    is_spent = (ledger.c.kind == Kind.HELD) & (ledger.c.revision <= max(through, held_through))
    unaccepted = select(ledger.c.revision).where(
        is_spent, func.coalesce(ledger.c.former_status, ledger.c.status) == Status.HELD
    )
    db.execute(delete(readings).where(readings.c.report_id.in_(unaccepted)))
    db.execute(update(ledger).where(is_spent, ledger.c.status == Status.HELD).values(status=Status.FORGOTTEN))


def drop_records(db: Connection, *, reports_through: int, samples_through: int) -> None:
    """Revoked ones stay, so that a version which holds them is never taken for a clean one."""
    db.execute(
        delete(ledger).where(
            ledger.c.revision <= samples_through,
            (ledger.c.revision <= reports_through) | ledger.c.kind.in_(SAMPLE_KINDS),
            ledger.c.report_id.is_not(None),
            ledger.c.revoked_in.is_(None),
            ~exists().where(readings.c.report_id == ledger.c.revision),
        )
    )
