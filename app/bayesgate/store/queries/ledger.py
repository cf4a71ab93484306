"""The ordered log of every change: append to it, read it, and expire it. Its head row hands out revisions."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Any, Final, NamedTuple

import sqlalchemy as sql
from sqlalchemy import Connection, bindparam, delete, exists, func, insert, select, update

from bayesgate.errors import ConflictError, DamagedStoreError
from bayesgate.store.schema import STORE_FORMAT, Entry, Head, head, ledger, readings

Test = sql.ColumnElement[bool]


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
LESSON_KINDS: Final = (Kind.REPORT, Kind.ACCEPT)  # the steps in which a report is learned
SAMPLE_KINDS: Final = (Kind.SAMPLE, Kind.TEST_SAMPLE)


class Span(NamedTuple):
    """The steps of these kinds from one revision to another, both included."""

    first: int
    last: int
    kinds: frozenset[str] = STEP_KINDS


LOST_HEAD: Final = "the store's database has lost its head row: run `bayesgate restore BACKUP --force`"

# A node that freezes while it holds the head row loses it before another writer gives up waiting.
_FROZEN_AFTER: Final = "50s"
_PAGE_ROWS: Final = 128  # a replay holds the tokens of a whole page

# The kind, in a form that no index holds, so that rows are found by the other tests.
_UNINDEXED_KIND: Final = ledger.c.kind + ""

# What every report runs is built once.
_READ_HEAD: Final = select(head)
_LOCK_HEAD: Final = _READ_HEAD.where(
    func.set_config("idle_in_transaction_session_timeout", _FROZEN_AFTER, True).is_not(None)
).with_for_update()
_WRITE_HEAD: Final = update(head)
_APPEND: Final = insert(ledger)
_KEEP: Final = insert(readings)
_CHAIN_AT: Final = select(ledger.c.chain).where(ledger.c.revision == bindparam("revision"))
_KEPT: Final = select(readings.c.content, readings.c["keys"], readings.c.traits)
_KEPT_OF: Final = _KEPT.where(readings.c.report_id == bindparam("report_id"))
# The fields of a `Step`, in its order. The detail comes as text, for a faster parser.
WITH_KEPT: Final = (
    select(*ledger.c["revision", "at", "kind", "actor", "report_id", "identity", "is_spam", "decay"])
    .add_columns(ledger.c.delivery, sql.cast(ledger.c.detail, sql.Text), *_KEPT.selected_columns)
    .outerjoin_from(ledger, readings, readings.c.report_id == ledger.c.report_id)
)
_STEPS: Final = WITH_KEPT.order_by(ledger.c.revision).where(
    ledger.c.revision.between(bindparam("first"), bindparam("last")),
    _UNINDEXED_KIND.in_(bindparam("kinds", expanding=True)),
    ledger.c.revoked_in.is_(None),
)


def check_format(found: int) -> None:
    if found != STORE_FORMAT:
        remedy = "upgrade bayesgate" if found > STORE_FORMAT else "it was downgraded while this process ran"
        raise ConflictError(f"the store has format {found}, and this release reads {STORE_FORMAT}: {remedy}")


def read_head(db: Connection, query: sql.Executable = _READ_HEAD) -> Head:
    if not (row := db.execute(query).first()):
        raise DamagedStoreError(LOST_HEAD)
    check_format(row[0])
    return Head(*row)


def lock_head(db: Connection) -> Head:
    """Shut out other writers until the transaction ends. It must be the transaction's first write."""
    if db.dialect.name != "sqlite":
        return read_head(db, _LOCK_HEAD)
    db.exec_driver_sql("BEGIN IMMEDIATE")
    return read_head(db)


def insert_head(db: Connection, first: Head) -> None:
    db.execute(insert(head), first._asdict())


def write_head(db: Connection, new: Head) -> None:
    db.execute(_WRITE_HEAD, {name: getattr(new, name) for name in Head._fields[1:]})


def continues(db: Connection, known: Head, current: Head) -> bool:
    """Whether `current` grew out of `known`. Not after a restore, or a database put back from a copy."""
    if known.history != current.history or known.revision > current.revision:
        return False
    if known.revision == current.revision:
        return known.chain == current.chain
    return bool(db.scalar(_CHAIN_AT, {"revision": known.revision}) == known.chain)


def append(db: Connection, new: Sequence[Entry], kept: Mapping[int, Sequence[bytes | None]]) -> None:
    """`kept` has, by the id of its entry, each message's packed reading, keys and traits."""
    if new:
        db.execute(_APPEND, [entry._asdict() for entry in new])
    if kept:
        columns = readings.c.keys()
        db.execute(_KEEP, [dict(zip(columns, (id, *each), strict=True)) for id, each in kept.items()])


def kept_of(db: Connection, report_id: int) -> Any:
    return db.execute(_KEPT_OF, {"report_id": report_id}).first()


def newest(db: Connection, *tests: Test, limit: int | None, status: Any = ledger.c.status) -> list[Entry]:
    """`status` is what to show in place of the stored one."""
    query = select(*(status if column is ledger.c.status else column for column in ledger.c)).where(*tests)
    return [Entry(*row) for row in db.execute(query.order_by(ledger.c.revision.desc()).limit(limit))]


def older_than(revision: int | None) -> Test:
    return sql.true() if revision is None else ledger.c.revision < revision


def oldest(db: Connection, *tests: Test) -> Iterator[Entry]:
    return (Entry(*row) for row in db.execute(select(ledger).where(*tests).order_by(ledger.c.revision)))


def count(db: Connection, *tests: Test) -> int:
    return db.scalar(select(func.count()).where(*tests)) or 0


def pages_of_steps(db: Connection, span: Span) -> Iterator[Sequence[Any]]:
    """Rows of WITH_KEPT, less those that are revoked."""
    for first in range(span.first, span.last + 1, _PAGE_ROWS):
        last = min(span.last, first + _PAGE_ROWS - 1)
        yield db.execute(_STEPS, {"first": first, "last": last, "kinds": list(span.kinds)}).all()


def count_steps(db: Connection, spans: Iterable[Span], kinds: Collection[str]) -> int:
    """Of those that still stand."""
    stands = ledger.c.revoked_in.is_(None) & ledger.c.status.is_distinct_from(Status.FORGOTTEN)
    tests = (ledger.c.revision.between(a, b) & _UNINDEXED_KIND.in_(held & set(kinds)) for a, b, held in spans)
    return sum(count(db, test, stands) for test in tests)


def time_of_first_step(db: Connection, first: int) -> float:
    """Of those from revision `first` on. Infinite if there is none."""
    query = select(ledger.c.at).where(ledger.c.revision >= first, ledger.c.kind.in_(STEP_KINDS))
    return float(db.scalar(query.order_by(ledger.c.revision).limit(1)) or math.inf)


def newest_samples(db: Connection, limit: int) -> Sequence[Any]:
    """Rows of WITH_KEPT. Also those that no model may learn: they test one just as well."""
    samples = select(ledger.c.revision).where(ledger.c.kind.in_(SAMPLE_KINDS)).correlate(None)
    chosen = ledger.c.revision.in_(samples.order_by(ledger.c.revision.desc()).limit(limit))
    query = WITH_KEPT.where(chosen, readings.c["keys"].is_not(None))
    return db.execute(query.order_by(ledger.c.revision.desc())).all()


def sampled_among(db: Connection, identities: Collection[bytes]) -> set[bytes]:
    query = select(ledger.c.identity).where(ledger.c.identity.in_(identities))
    return set(db.scalars(query.where(_UNINDEXED_KIND.in_(SAMPLE_KINDS))))


def last_switch(db: Connection) -> Entry | None:
    # One look-up in the index for each kind: asked for all at once, a planner may walk the whole ledger.
    found = (newest(db, ledger.c.kind == kind, limit=1) for kind in (Kind.ACTIVATE, Kind.ROLLBACK, Kind.SAVE))
    return max((entry for entries in found for entry in entries), default=None)


def history(db: Connection, *, before: int | None, limit: int) -> list[Entry]:
    """The newest entries that are not about single messages."""
    listed = set(Kind) - {*REPORT_KINDS, *SAMPLE_KINDS, Kind.ACCEPT, Kind.CORRESPONDENTS}
    return newest(db, ledger.c.kind.in_(listed), older_than(before), limit=limit)


def correspondence(
    db: Connection, *, first: int = 0, last: int = 2**63 - 1, before: float = math.inf
) -> Iterator[Entry]:
    """The entries of outgoing mail, oldest first."""
    in_period = ledger.c.revision.between(first, last) & (ledger.c.at < before)
    return oldest(db, ledger.c.kind == Kind.CORRESPONDENTS, in_period)


def doubted_correspondence(db: Connection, most: int) -> list[Entry]:
    """The newest entries of outgoing mail that hold its token keys."""
    # Sifted as text: PostgreSQL cannot look into JSON that holds characters which its encoding lacks.
    has_tokens = sql.cast(ledger.c.detail, sql.Text).contains('"tokens"')
    return newest(db, ledger.c.kind == Kind.CORRESPONDENTS, has_tokens, limit=most)


def amend(db: Connection, column: str, by_revision: Mapping[int, Any]) -> None:
    if rows := [{"id": revision, column: value} for revision, value in by_revision.items()]:
        db.execute(update(ledger).where(ledger.c.revision == bindparam("id")), rows)


def drop(db: Connection, revisions: Iterable[int]) -> None:
    if rows := [{"id": revision} for revision in revisions]:
        db.execute(delete(ledger).where(ledger.c.revision == bindparam("id")), rows)


def last_surplus(db: Connection, kinds: Iterable[Kind], keep: int) -> int:
    """The newest entry of these kinds that is not among the newest `keep`, or 0."""
    query = select(ledger.c.revision).where(ledger.c.kind.in_(kinds))
    return db.scalar(query.order_by(ledger.c.revision.desc()).offset(keep).limit(1)) or 0


def last_due(db: Connection, *, after: int, made_before: float, up_to: int, now: float) -> int:
    """The newest report or sample past `after` that is older than a time, or at most at revision `up_to`.

    A wrong clock may have dated some too early or too late, so old entries are taken to end at the place
    that most dates agree with: where they lead the young ones most. A date in the future says nothing.
    """
    revision, up_to, is_old = ledger.c.revision, max(after, up_to), ledger.c.at < made_before
    last_old = db.scalar(select(func.max(revision)).where(revision > up_to, is_old)) or 0
    lead = func.sum(sql.case((is_old, 1), else_=-1)).over(order_by=revision).label("lead")
    leads = select(revision, lead).where(revision.between(up_to + 1, last_old), ledger.c.at <= now).subquery()
    best = select(leads.c.revision).where(leads.c.lead > 0).order_by(leads.c.lead.desc(), leads.c.revision)
    due = select(func.max(revision)).where(ledger.c.kind.in_((*REPORT_KINDS, *SAMPLE_KINDS)))
    return max(after, db.scalar(due.where(revision <= (db.scalar(best.limit(1)) or up_to))) or 0)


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
