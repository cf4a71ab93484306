"""The tables of the delivery log. They are apart from the ledger's, and no backup holds them.

The log is written far more often than it is read. So it has one index, which finds a reported
message, and a search reads the rows from the newest back.
"""

from collections.abc import Iterator, Mapping, Sequence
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
    literal_column,
    or_,
    select,
    text,
    update,
)

from bayesgate.store.databases.database import Database

MOST_COPIES: Final = 200
MOST_DROPPED_AT_ONCE: Final = 10_000
MOST_KEY_BYTES: Final = 256 << 20  # some 50,000 messages

_SEGMENT_BITS: Final = 16
_FIRST_PAGE_ROWS: Final = 200
_PAGE_ROWS: Final = 2_000
_BEFORE_A_WORD: Final = ' @.-_"(\u2423'
# The third of the facts.
_LOG_ODDS: Final = {
    "sqlite": "json_extract(CAST(facts AS TEXT), '$[2]')",
    "postgresql": "CAST(split_part(encode(facts, 'escape'), ',', 3) AS float8)",
}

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
    Column("senders", Text),  # likewise: the address in From, and the envelope's; then the display name
    Column("queue_id", Text),
    Column("message_id", Text),
    Column("subject", Text),  # folded
    Column("shown", LargeBinary),  # subject, From and the like, as they came
    Column("facts", LargeBinary, nullable=False),
    # By segment first, so that a batch changes a few neighbouring pages and not one for each row.
    Index("deliveries_by_message", text(f"(id >> {_SEGMENT_BITS})"), "message_key"),
)

# The token keys of deliveries that were not clearly good, from which an operator can report them.
_keys: Final = Table(
    "delivery_keys",
    _metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("bytes_so_far", BigInteger, nullable=False),  # a running sum, by which the table is bounded
    Column("identity", LargeBinary, nullable=False),
    Column("packed", LargeBinary, nullable=False),
    Column("traits", LargeBinary, nullable=False),
)
_BYTES_SO_FAR: Final = select(_keys.c.bytes_so_far).order_by(_keys.c.id.desc()).limit(1)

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
    SELECT id, at, recipients, queue_id, facts FROM deliveries
    WHERE (id >> {_SEGMENT_BITS}) IN (SELECT number FROM segments) AND message_key IN (:first, :second)
    ORDER BY coalesce(recipients, '') LIKE :mailbox DESC, id DESC LIMIT {MOST_COPIES}"""
)


class Keys(NamedTuple):
    """Hashes of a message, and none of its text."""

    identity: bytes
    packed: bytes  # its tokens' keys
    traits: bytes


class Copy(NamedTuple):
    id: int
    at: float
    recipients: str | None
    queue_id: str | None
    facts: bytes


def create(database: Database, *, ids_after: int) -> None:
    """Unless the tables are there already."""
    database.create()
    with database.connect() as db:
        if inspect(db).has_table(_keys.name):
            return
    with database.exclusive() as db:
        _metadata.create_all(db)
        if db.scalar(select(_ids.c.last)) is None:
            db.execute(insert(_ids).values(last=ids_after))
        db.commit()


def lock(db: Connection, new_ids: int = 0) -> int:
    """Begin a write, and give the last id. A power cut may lose it: the commit waits for no disk."""
    is_sqlite = db.dialect.name == "sqlite"
    db.exec_driver_sql("PRAGMA synchronous=NORMAL" if is_sqlite else "SET LOCAL synchronous_commit=off")
    return int(db.execute(_TAKE_IDS, {"count": new_ids}).scalar_one())


def amend(db: Connection, id: int, columns: dict[str, Any]) -> None:
    db.execute(update(deliveries).where(deliveries.c.id == id).values(columns))


def append(db: Connection, rows: Sequence[tuple[Any, ...]], kept: Mapping[int, Keys]) -> int:
    """Each row holds the columns after `id`, and `kept` is by the place of a row. Gives the first id."""
    first = lock(db, len(rows)) - len(rows) + 1
    numbered = [(id, *row) for id, row in enumerate(rows, first)]
    if db.dialect.name == "sqlite":
        db.exec_driver_sql(_INSERT, numbered)
    else:
        db.exec_driver_sql(_INSERT_ARRAYS, tuple(map(list, zip(*numbered, strict=True))))
    if kept:
        so_far, key_rows = db.scalar(_BYTES_SO_FAR) or 0, []
        for place, keys in kept.items():
            so_far += len(keys.packed)
            key_rows.append({"id": first + place, "bytes_so_far": so_far, **keys._asdict()})
        db.execute(insert(_keys), key_rows)
        within = select(_keys.c.id).where(_keys.c.bytes_so_far > so_far - MOST_KEY_BYTES).correlate(None)
        db.execute(delete(_keys).where(_keys.c.id < within.order_by(_keys.c.id).limit(1).scalar_subquery()))
    db.commit()
    return first


def keys_of(db: Connection, id: int) -> Keys | None:
    row = db.execute(select(*(_keys.c[name] for name in Keys._fields)).where(_keys.c.id == id)).first()
    return Keys(*row) if row else None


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
    db.execute(delete(_keys).where(_keys.c.id < first_kept))
    db.commit()
    return dropped


def drop(db: Connection, id: int) -> None:
    for table in (deliveries, _keys):
        db.execute(delete(table).where(table.c.id == id))


def drop_keys(db: Connection) -> None:
    """With their table, which `create` makes again."""
    _keys.drop(db)


def drop_all(db: Connection) -> None:
    for table in (deliveries, _keys):
        if inspect(db).has_table(table.name):
            db.execute(delete(table))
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
    user: str | None = None
    message_id: str | None = None  # without its brackets
    queue_id: str | None = None
    subject: str | None = None
    action: str | None = None
    would_be: str | None = None
    min_score: float | None = None  # in log odds
    max_score: float | None = None
    since: float | None = None
    until: float | None = None


def candidates(db: Connection, search: Search, *, before: int | None = None) -> Iterator[Any]:
    """Newest first. The caller must still check names, and the actions of several recipients."""
    query = select(deliveries).where(*_conditions(search, db.dialect.name))
    query, size = query.order_by(deliveries.c.id.desc()), _FIRST_PAGE_ROWS
    while True:
        page = query if before is None else query.where(deliveries.c.id < before)
        yield from (rows := db.execute(page.limit(size)).all())
        if len(rows) < size:
            return
        before, size = rows[-1].id, _PAGE_ROWS


def with_ids(db: Connection, ids: Sequence[int]) -> Sequence[Any]:
    return db.execute(
        select(deliveries).where(deliveries.c.id.in_(ids), deliveries.c.action.is_not(None))
    ).all()


def _conditions(search: Search, dialect: str) -> Iterator[ColumnElement[bool]]:
    column, given = deliveries.c, {name: each for name, each in search._asdict().items() if each is not None}
    log_odds = literal_column(_LOG_ODDS[dialect], Double)
    for name, value in given.items():
        if name in ("id", "queue_id"):
            yield column[name] == value
        elif name in ("action", "would_be"):
            yield (column[name] == value) | column.recipients.like(" % % ")
        elif name in ("recipient", "sender"):
            yield from _holds_name(column[f"{name}s"], value)
        elif name == "user":
            yield column.recipients == "  "  # outgoing mail has none
        elif name == "message_id":
            yield column.message_id.in_((value, f"<{value}>"))
        elif name == "subject":
            yield from (column.subject.contains(word, autoescape=True) for word in value.split())
        else:
            bounded = column.at if name in ("since", "until") else log_odds
            yield bounded >= value if name in ("since", "min_score") else bounded <= value
    yield column.action.is_not(None)


def _holds_name(names: ColumnElement[str], wanted: str) -> Iterator[ColumnElement[bool]]:
    """Each part of `wanted` is there, and a Latin one begins a word."""
    for part in filter(None, wanted.split("@")):
        yield names.contains(part, autoescape=True)  # a quick test that most rows fail
        if part.isascii():
            yield or_(*(names.contains(start + part, autoescape=True) for start in _BEFORE_A_WORD))
