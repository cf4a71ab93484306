"""The tables of a store, the same in SQLite and PostgreSQL.

A change here needs a new STORE_FORMAT and its step in `migrations.py`.
"""

from typing import Final

from sqlalchemy import (
    DDL,
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    event,
)

STORE_FORMAT: Final = 3

# Only a plain INTEGER key is SQLite's row id, and there it has 64 bits.
_Revision: Final = BigInteger().with_variant(Integer, "sqlite")

metadata: Final = MetaData()

# One row. Writers lock it, so revisions commit in order and a follower never skips one.
head: Final = Table(
    "head",
    metadata,
    Column("format", Integer, primary_key=True, autoincrement=False),
    Column("history", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("last_version", Integer, nullable=False),
    Column("expired_through", BigInteger, nullable=False),
    Column("site", Text, nullable=False),
    Column("chain", BigInteger),
)

ledger: Final = Table(
    "ledger",
    metadata,
    Column("revision", _Revision, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("kind", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("report_id", BigInteger),
    Column("identity", LargeBinary),
    Column("is_spam", Boolean),
    Column("decay", Double),
    Column("status", Text),
    Column("revoked_in", BigInteger),
    Column("request_id", Text),
    Column("detail", JSON(none_as_null=True)),
    Column("former_status", Text),
    Column("chain", BigInteger),
    Column("delivery", BigInteger),
    Index("ledger_by_delivery", "delivery"),
    Index("ledger_by_actor", "actor", "kind", "at"),
    Index("ledger_by_kind", "kind", "revision"),
    Index("ledger_by_identity", "identity"),
)
# Spelled out, because Index(postgresql_where=...) loads that dialect and slows every command.
for _name in ("revoked_in", "request_id"):
    _partial_index = f"CREATE INDEX ledger_by_{_name} ON ledger ({_name}) WHERE {_name} IS NOT NULL"
    event.listen(ledger, "after_create", DDL(_partial_index))  # type: ignore[no-untyped-call]

# Private mail, apart from the ledger so that it can expire and no listing can select it.
readings: Final = Table(
    "readings",
    metadata,
    Column("report_id", _Revision, primary_key=True, autoincrement=False),
    Column("content", LargeBinary, nullable=False),  # empty for a sample
    Column("keys", LargeBinary),
    Column("traits", LargeBinary),
)

versions: Final = Table(
    "versions",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("created_at", Double, nullable=False),
    Column("kind", Text, nullable=False),
    Column("parent", Text),
    Column("checksum", Text, nullable=False),
    Column("scheme", Text, nullable=False),
    Column("tokens", Integer, nullable=False),
    Column("provenance", JSON, nullable=False),
    Column("lineage", JSON, nullable=False),
    Column("revision", BigInteger, nullable=False),
)

# The tables themselves, where the database is all that there is: PostgreSQL, and backups.
version_chunks: Final = Table(
    "version_chunks",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("content", LargeBinary, nullable=False),
)

tallies: Final = Table(
    "tallies",
    metadata,
    Column("hour", BigInteger, primary_key=True, autoincrement=False),
    Column("version", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("total", BigInteger, nullable=False),
)

# Each report beside the verdict that its message got. The rates of mistakes are counted from these.
reported_verdicts: Final = Table(
    "reported_verdicts",
    metadata,
    Column("report_id", BigInteger, primary_key=True, autoincrement=False),
    Column("verdict_id", BigInteger, primary_key=True, autoincrement=False),  # 0: none was found
    Column("reporter", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("version", Text, nullable=False),
    Column("held", Boolean, nullable=False),
    Column("given_at", Double),
    Column("given_by", Text),
    Column("mistake", Text),
    Index("reported_by_verdict", "verdict_id"),
    Index("reported_by_time", "at"),
)

IN_EVERY_FORMAT: Final = (head, ledger, readings, versions, version_chunks)
