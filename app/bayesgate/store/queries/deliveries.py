"""The tables of the delivery log. They are apart from the ledger's, and no backup holds them.

The log is written far more often than it is read. So it has one index, which finds a reported
message, and a search reads the rows from the newest back.
"""

from collections.abc import Sequence
from typing import Any, Final, NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    bindparam,
    delete,
    func,
    insert,
    inspect,
    or_,
    select,
    text,
    update,
)

from bayesgate.store.databases.database import Database

MOST_COPIES: Final = 200
MOST_DROPPED_AT_ONCE: Final = 10_000

_SEGMENT_BITS: Final = 16

_metadata: Final = MetaData()

# A plain /score has only the columns that cannot be null.
deliveries: Final = Table(
    "deliveries",
    _metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("message_key", BigInteger, nullable=False),
    Column("action", Text),
    Column("would_be", Text),
    Column("recipients", Text),  # folded, with a space on both sides of each
    Column("senders", Text),  # likewise: the address in From, and the envelope's
    Column("queue_id", Text),
    Column("message_id", Text),
    Column("subject", Text),  # folded
    Column("shown", LargeBinary),  # subject, From and the like, as they came
    Column("facts", LargeBinary, nullable=False),
    # By segment first, so that a batch changes a few neighbouring pages and not one for each row.
    Index("deliveries_by_message", text(f"(id >> {_SEGMENT_BITS})"), "message_key"),
)

# One row. Nodes lock it, so ids are consecutive and in the order of their commits.
_ids: Final = Table("delivery_ids", _metadata, Column("last", BigInteger, nullable=False))

_INSERT: Final = f"INSERT INTO deliveries VALUES ({','.join('?' * len(deliveries.c))})"
_INSERT_ARRAYS: Final = (
    "INSERT INTO deliveries SELECT * FROM "
    f"unnest(%b::bigint[], %b::float8[], %b::bigint[], {'%s::text[], ' * 7} %b::bytea[], %b::bytea[])"
)
_TAKE_IDS: Final = update(_ids).values(last=_ids.c.last + bindparam("count")).returning(_ids.c.last)
_COPIES: Final = text(
    f"""WITH RECURSIVE segments(number) AS (
        SELECT (SELECT min(id) FROM deliveries) >> {_SEGMENT_BITS}
        UNION ALL SELECT number + 1 FROM segments
        WHERE number < (SELECT max(id) FROM deliveries) >> {_SEGMENT_BITS}
    )
    SELECT id, at, recipients, facts FROM deliveries
    WHERE (id >> {_SEGMENT_BITS}) IN (SELECT number FROM segments) AND message_key IN (:first, :second)
    ORDER BY coalesce(recipients, '') LIKE :mailbox DESC, id DESC LIMIT {MOST_COPIES}"""
)


class Copy(NamedTuple):
    id: int
    at: float
    recipients: str | None
    facts: bytes


def create(database: Database, *, ids_after: int) -> None:
    """Unless the tables are there already."""
    database.create()
    with database.connect() as db:
        if inspect(db).has_table(_ids.name):
            return
    with database.exclusive() as db:
        _metadata.create_all(db)
        if db.scalar(select(_ids.c.last)) is None:
            db.execute(insert(_ids).values(last=ids_after))
        db.commit()


def append(db: Connection, rows: Sequence[tuple[Any, ...]]) -> None:
    """Each row holds the columns after `id`. A power cut may lose it: the commit waits for no disk."""
    is_sqlite = db.dialect.name == "sqlite"
    db.exec_driver_sql("PRAGMA synchronous=NORMAL" if is_sqlite else "SET LOCAL synchronous_commit=off")
    last = db.execute(_TAKE_IDS, {"count": len(rows)}).scalar_one()
    numbered = [(id, *row) for id, row in enumerate(rows, last - len(rows) + 1)]
    if is_sqlite:
        db.exec_driver_sql(_INSERT, numbered)
    else:
        db.exec_driver_sql(_INSERT_ARRAYS, tuple(map(list, zip(*numbered, strict=True))))
    db.commit()


def drop_oldest(db: Connection, *, made_before: float, keep: int) -> int:
    """Delete some of the rows that are too old, or not among the newest `keep`. Gives how many."""
    column = deliveries.c
    oldest, newest = (db.scalar(select(end(column.id))) for end in (func.min, func.max))
    if oldest is None or newest is None:
        return 0
    bound = min(oldest + MOST_DROPPED_AT_ONCE, newest + 1)
    young = select(column.id).where(column.id > newest - keep, column.id < bound, column.at >= made_before)
    first_kept = db.scalar(young.order_by(column.id).limit(1)) or bound
    if first_kept == oldest:
        return 0
    dropped = db.execute(delete(deliveries).where(column.id < first_kept)).rowcount
    db.commit()
    return dropped


def drop_all(db: Connection) -> None:
    if inspect(db).has_table(deliveries.name):
        db.execute(delete(deliveries))
        db.commit()


def copies(db: Connection, keys: tuple[int, int], mailbox: str) -> list[Copy]:
    """The newest verdicts on a message, and first those that may have been for `mailbox`."""
    login = mailbox.partition("@")[0].replace("\\", "_")
    rows = db.execute(_COPIES, {"first": keys[0], "second": keys[1], "mailbox": f"% {login}@%"})
    return [Copy(*row) for row in rows]


class Search(NamedTuple):
    """None leaves a field free. Addresses and the subject are folded."""

    id: int | None = None
    recipient: str | None = None
    sender: str | None = None
    message_id: str | None = None  # without its brackets
    queue_id: str | None = None
    subject: str | None = None
    action: str | None = None
    would_be: str | None = None
    since: float | None = None
    until: float | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        column = deliveries.c
        tests = [
            column[name] == value
            for name in ("id", "queue_id", "action", "would_be")
            if (value := getattr(self, name)) is not None
        ]
        for addresses, wanted in ((column.recipients, self.recipient), (column.senders, self.sender)):
            if wanted is not None:
                tests += _holds_address(addresses, wanted)
        if self.message_id is not None:
            tests.append(column.message_id.in_((self.message_id, f"<{self.message_id}>")))
        tests += [column.subject.contains(word, autoescape=True) for word in (self.subject or "").split()]
        if self.since is not None:
            tests.append(column.at >= self.since)
        if self.until is not None:
            tests.append(column.at <= self.until)
        return [*tests, column.action.is_not(None)]


def _holds_address(addresses: Column[str], wanted: str) -> list[ColumnElement[bool]]:
    """An address with any `+tag`, a login, or a domain with those under it."""
    local, at, domain = (
        part.replace("/", "//").replace("%", "/%").replace("_", "/_") for part in _parts(wanted)
    )
    if local and domain:
        patterns = [f" {local}@{domain} ", f" {local}+%@{domain} "]
    else:
        patterns = [f" {local}@", f" {local}+", f" {local} "] if local else []
        patterns += [f"@{domain or local} ", f".{domain or local} "] if domain or not at else []
    # The first test is a quick one that most rows fail.
    return [
        addresses.like(f"%{local or domain}%", escape="/"),
        or_(*(addresses.like(f"%{pattern}%", escape="/") for pattern in patterns or ["@"])),
    ]


def _parts(wanted: str) -> tuple[str, str, str]:
    return wanted.removeprefix("*").removeprefix(".").partition("@")


def newest(db: Connection, search: Search, *, before: int | None, limit: int) -> Sequence[Any]:
    query = select(deliveries).where(*search.conditions())
    if before is not None:
        query = query.where(deliveries.c.id < before)
    return db.execute(query.order_by(deliveries.c.id.desc()).limit(limit)).all()
