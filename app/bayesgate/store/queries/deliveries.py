"""The tables of the delivery log. They are apart from the ledger's, and no backup holds them.

The log is written far more often than it is read. So it has one index, which finds a reported
message, and a search reads the rows from the newest back.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, Final, NamedTuple

import sqlalchemy as sql

from bayesgate.store.databases.database import Database
from bayesgate.store.schema import table_of

MOST_COPIES: Final = 200
MOST_DROPPED_AT_ONCE: Final = 10_000
MOST_KEY_BYTES: Final = 256 << 20  # some 50,000 messages

_SEGMENT_BITS: Final = 16
_ROWS_A_STATEMENT: Final = 50  # half the cost of one each, and SQLite's cache holds the shorter ones too
# A node that freezes or is cut off while it holds the ids must not stop the others' logs, and their reports.
_END_IF_FROZEN: Final = "SET LOCAL idle_in_transaction_session_timeout='50s'"
_BEGIN_ON_POSTGRES: Final = f"SET LOCAL synchronous_commit=off; {_END_IF_FROZEN}"
_metadata: Final = sql.MetaData()


class _Columns:
    """A plain /score has only those that cannot be null. Release 0.2.0 relies on their order."""

    id: int
    at: float
    message_key: int
    action: str | None
    would_be: str | None
    recipients: str | None  # folded, with a space on both sides of each
    senders: str | None  # likewise: the address in From, and the envelope's; then the display name
    queue_id: str | None
    message_id: str | None
    subject: str | None  # folded
    shown: bytes | None  # subject, From and the like, as they came
    facts: bytes


class Keys(NamedTuple):
    """Hashes of a delivery that was not clearly good, from which an operator can report it."""

    identity: bytes
    packed: bytes  # its tokens' keys
    traits: bytes


table: Final = table_of("deliveries", _Columns.__annotations__, 1, _metadata)
column: Final = table.c
# By segment first, so that a batch changes a few neighbouring pages and not one for each row.
sql.Index("deliveries_by_message", sql.text(f"(id >> {_SEGMENT_BITS})"), column.message_key)
_KEY_COLUMNS: Final = {"id": int, "bytes_so_far": int} | Keys.__annotations__  # the sum bounds the table
keys_table: Final = table_of("delivery_keys", _KEY_COLUMNS, 1, _metadata)
# One row. Nodes lock it, so ids are consecutive and in the order of their commits.
_ids: Final = table_of("delivery_ids", {"last": int}, 0, _metadata)

# The order of a row, as it is written and read.
_ROW: Final = sorted(table.columns, key=lambda each: bool(each.nullable))
NEWEST: Final = sql.select(*_ROW).where(column.action.is_not(None)).order_by(column.id.desc())
# The third of the facts, on SQLite and on PostgreSQL.
LOG_ODDS: Final = (
    sql.literal_column("json_extract(CAST(facts AS TEXT), '$[2]')", sql.Double),
    sql.literal_column("CAST(split_part(encode(facts, 'escape'), ',', 3) AS float8)", sql.Double),
)
_TAKE_IDS: Final = _ids.update().values(last=_ids.c.last + sql.bindparam("count")).returning(_ids.c.last)
_COPIES: Final = sql.text(
    f"""WITH RECURSIVE segments(number) AS (
        SELECT (SELECT min(id) FROM deliveries) >> {_SEGMENT_BITS}
        UNION ALL SELECT number + 1 FROM segments
        WHERE number < (SELECT max(id) FROM deliveries) >> {_SEGMENT_BITS}
    )
    SELECT {", ".join(each.name for each in _ROW)} FROM deliveries
    WHERE (id >> {_SEGMENT_BITS}) IN (SELECT number FROM segments) AND message_key IN (:first, :second)
    ORDER BY coalesce(recipients, '') LIKE :mailbox DESC, id DESC LIMIT {MOST_COPIES}"""
).columns(*_ROW)


def create(database: Database, *, ids_after: int) -> None:
    """Unless the tables are there already."""
    database.create()
    with database.connect() as db:
        if sql.inspect(db).has_table(keys_table.name):
            return
    with database.exclusive() as db:
        if db.dialect.name != "sqlite":
            db.exec_driver_sql(_END_IF_FROZEN)
        _metadata.create_all(db)
        if db.scalar(_ids.select()) is None:
            db.execute(_ids.insert().values(last=ids_after))
        db.commit()


def lock(db: sql.Connection, new_ids: int = 0) -> int:
    """Begin a write, and give the first new id. A power cut may lose it: the commit waits for no disk."""
    db.exec_driver_sql("PRAGMA synchronous=NORMAL" if db.dialect.name == "sqlite" else _BEGIN_ON_POSTGRES)
    return int(db.execute(_TAKE_IDS, {"count": new_ids}).scalar_one()) - new_ids + 1


def append(db: sql.Connection, first: int, rows: Sequence[tuple[Any, ...]], kept: Mapping[int, Keys]) -> None:
    """The rows get the ids from `first` on, and `kept` is by the place of a row."""
    by_width: dict[int, list[Any]] = {len(row): [] for row in rows}
    for id, row in enumerate(rows, first):
        by_width[len(row)] += (id, *row)
    for width, values in by_width.items():
        _insert(db, _ROW[: 1 + width], values)
    if kept:
        own = keys_table.c
        so_far = db.scalar(sql.select(own.bytes_so_far).order_by(own.id.desc()).limit(1)) or 0
        values = []
        for place, keys in kept.items():
            values += (first + place, so_far := so_far + len(keys.packed), *keys)
        _insert(db, list(own), values)
        within = sql.select(own.id).where(own.bytes_so_far > so_far - MOST_KEY_BYTES).correlate(None)
        db.execute(keys_table.delete().where(own.id < within.order_by(own.id).limit(1).scalar_subquery()))


def _insert(db: sql.Connection, columns: Sequence[sql.Column[Any]], values: list[Any]) -> None:
    """`values` are those of one row after another. SQLAlchemy's own insert costs several times as much."""
    verb, mark = ("INSERT OR FAIL", "?") if db.dialect.name == "sqlite" else ("INSERT", "%s")
    start = f"{verb} INTO {columns[0].table.name} ({', '.join(each.name for each in columns)}) VALUES"
    size, row = len(columns) * _ROWS_A_STATEMENT, f"({','.join([mark] * len(columns))})"
    for length, alike in groupby((tuple(values[at : at + size]) for at in range(0, len(values), size)), len):
        db.exec_driver_sql(f"{start} {','.join([row] * (length // len(columns)))}", [*alike])


def amend(db: sql.Connection, id: int, columns: dict[str, Any]) -> None:
    db.execute(table.update().where(column.id == id).values(columns))


def drop(db: sql.Connection, first: int, last: int) -> None:
    for each in (table, keys_table):
        db.execute(each.delete().where(each.c.id.between(first, last)))


def drop_oldest(db: sql.Connection, *, made_before: float, keep: int) -> int:
    """Delete some of the rows that are too old, or not among the newest `keep`. Gives how many ids went."""
    oldest, newest = (db.scalar(sql.select(end(column.id))) for end in (sql.func.min, sql.func.max))
    if oldest is None or newest is None:
        return 0
    bound = min(oldest + MOST_DROPPED_AT_ONCE, newest + 1)
    is_young = (column.id > newest - keep) & (column.at >= made_before)
    first_kept = db.scalar(sql.select(sql.func.min(column.id)).where(is_young, column.id < bound)) or bound
    if first_kept > oldest:
        lock(db)
        drop(db, oldest, first_kept - 1)
        db.commit()
    return int(first_kept - oldest)


def copies(db: sql.Connection, keys: tuple[int, int], mailbox: str) -> Sequence[Any]:
    """The newest verdicts on a message, and first those that may have been for `mailbox`."""
    login = mailbox.partition("@")[0].replace("\\", "_")
    return db.execute(_COPIES, {"first": keys[0], "second": keys[1], "mailbox": f"% {login}@%"}).all()


def keys_of(db: sql.Connection, id: int) -> Keys | None:
    row = db.execute(keys_table.select().where(keys_table.c.id == id)).first()
    return Keys(row.identity, row.packed, row.traits) if row else None
