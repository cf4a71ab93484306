"""The ordered log of every change, and the head row that hands out its revisions."""

import math
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from hashlib import blake2b
from typing import Any, Final, NamedTuple

from sqlalchemy import Connection, bindparam, func, insert, select, update

from bayesgate.errors import ConflictError, DamagedStoreError
from bayesgate.store.schema import STORE_FORMAT, head, ledger, readings


class Kind(StrEnum):
    REPORT = "report"
    HELD = "held"  # a report that waits, unlearned
    ACCEPT = "accept"  # a held report is learned
    RELEASE = "release"  # who accepted held reports, and how many
    FORGET = "forget"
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
    RULES = "rules"  # allow and block rules are added or deleted
    CORRESPONDENTS = "correspondents"  # hashes of who wrote to whom


# The entries that a model replays.
STEP_KINDS: Final = (Kind.REPORT, Kind.ACCEPT, Kind.FORGET, Kind.DECAY)
REPORT_KINDS: Final = (Kind.REPORT, Kind.HELD)


class Head(NamedTuple):
    format: int
    history: str  # changes when a backup is restored, since revisions then start over
    revision: int
    last_version: int
    expired_through: int  # the newest report whose text may be gone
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

    def chained_to(self, previous: int) -> "Entry":
        """The statuses and `revoked_in` are left out, since they change later."""
        fixed = f"{previous} {self.revision} {self.at} {self.kind} {self.identity!r} {self.is_spam}"
        digest = blake2b(fixed.encode(), digest_size=8).digest()
        return self._replace(chain=int.from_bytes(digest, signed=True))


class Step(NamedTuple):
    """What a replay needs of an entry. `content` is the packed reading of its report."""

    revision: int
    kind: str
    report_id: Any
    identity: Any
    is_spam: Any
    decay: Any
    actor: Any
    detail: Any
    content: Any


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
_READING: Final = select(readings.c.content).where(readings.c.report_id == bindparam("report_id"))
_CHAIN_AT: Final = select(ledger.c.chain).where(ledger.c.revision == bindparam("revision"))
_STEPS: Final = (
    select(*(ledger.c[name] for name in Step._fields[:-1]), readings.c.content, ledger.c.revoked_in)
    .outerjoin_from(ledger, readings, readings.c.report_id == ledger.c.report_id)
    .where(ledger.c.revision.between(bindparam("first"), bindparam("last")))
    .where(ledger.c.kind != Kind.RULES.value)  # their detail can be megabytes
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
    db.execute(_WRITE_HEAD, {name: getattr(new, name) for name in Head._fields[2:]})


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


def keep_readings(db: Connection, contents: Mapping[int, bytes]) -> None:
    if contents:
        db.execute(_KEEP_READING, [{"report_id": id, "content": content} for id, content in contents.items()])


def reading_of(db: Connection, report_id: int) -> bytes | None:
    """None once the text has expired."""
    content: bytes | None = db.scalar(_READING, {"report_id": report_id})
    return content


def steps(db: Connection, first: int, last: int, *, as_of: int) -> Iterator[Step]:
    """The steps from `first` to `last`, less the reports that were revoked by revision `as_of`."""
    for start in range(first, last + 1, _PAGE_ROWS):
        page = db.execute(_STEPS, {"first": start, "last": min(last, start + _PAGE_ROWS - 1)}).all()
        for *fields, revoked_in in page:
            step = Step(*fields)
            if step.kind in STEP_KINDS and (revoked_in is None or revoked_in > as_of):
                yield step


def revoked_steps(db: Connection) -> list[tuple[int, int]]:
    """Each revoked step's revision, with the revision that revoked it."""
    query = select(ledger.c.revision, ledger.c.revoked_in, ledger.c.kind)
    rows = db.execute(query.where(ledger.c.revoked_in.is_not(None)))
    return [(revision, revoked_in) for revision, revoked_in, kind in rows if kind in STEP_KINDS]


def first_time_after(db: Connection, revision: int) -> float:
    query = select(ledger.c.at).where(ledger.c.revision > revision, ledger.c.kind.in_(STEP_KINDS))
    return float(db.scalar(query.order_by(ledger.c.revision).limit(1)) or math.inf)


def revisions_of(db: Connection, kind: Kind) -> list[int]:
    return list(db.scalars(select(ledger.c.revision).where(ledger.c.kind == kind)))


def history(db: Connection, *, before: int | None, limit: int) -> list[Entry]:
    """The newest entries that are not reports."""
    listed = [kind for kind in Kind if kind not in (*REPORT_KINDS, Kind.ACCEPT, Kind.CORRESPONDENTS)]
    query = select(ledger).where(ledger.c.kind.in_(listed))
    if before is not None:
        query = query.where(ledger.c.revision < before)
    return [Entry(*row) for row in db.execute(query.order_by(ledger.c.revision.desc()).limit(limit))]
