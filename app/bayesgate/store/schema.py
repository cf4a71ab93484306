"""The tables of a store, the same in SQLite and PostgreSQL."""

from typing import Final

from sqlalchemy import (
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
    text,
)

STORE_FORMAT: Final = 1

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
    Index("ledger_by_actor", "actor", "kind", "at"),
    Index("ledger_by_kind", "kind", "revision"),
    Index("ledger_by_identity", "identity"),
)
for _name in ("revoked_in", "request_id"):
    _present = text(f"{_name} IS NOT NULL")
    Index(f"ledger_by_{_name}", ledger.c[_name], sqlite_where=_present, postgresql_where=_present)

# Private mail, apart from the ledger so that it can expire and no listing can select it.
readings: Final = Table(
    "readings",
    metadata,
    Column("report_id", _Revision, primary_key=True, autoincrement=False),
    Column("content", LargeBinary, nullable=False),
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
