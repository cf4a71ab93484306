"""The rows of a store, and the tables that are made from them, the same in SQLite and PostgreSQL.

A change here needs a new STORE_FORMAT and its step in `migrations.py`.
"""

from types import UnionType
from typing import Any, Final, NamedTuple, get_args

import sqlalchemy as sql

STORE_FORMAT: Final = 3

metadata: Final = sql.MetaData()

_COLUMN_TYPES: Final[dict[type, sql.types.TypeEngine[Any]]] = {
    # Only a plain INTEGER key is SQLite's row id, and there it has 64 bits.
    int: sql.BigInteger().with_variant(sql.Integer, "sqlite"),
    float: sql.Double(),
    bool: sql.Boolean(),
    str: sql.Text(),
    bytes: sql.LargeBinary(),
}


class Head(NamedTuple):
    """One row. Writers lock it, so revisions commit in order and a follower never skips one."""

    format: int
    history: str  # changes when past entries do: at a restore, and at an erasure
    revision: int
    last_version: int
    expired_through: int  # the text and keys of entries up to here may be gone
    site: str  # the service's own state, as JSON
    chain: int | None = 0  # the newest entry's


class Entry(NamedTuple):
    revision: int
    at: float
    kind: str
    actor: str
    report_id: int | None = None  # a report's id is its own revision
    identity: bytes | None = None
    is_spam: bool | None = None
    decay: float | None = None
    delivery: int | None = None  # a sample's, in the delivery log
    status: str | None = None
    former_status: str | None = None  # what a revoked report goes back to if it is reinstated
    revoked_in: int | None = None
    request_id: str | None = None
    detail: dict[str, Any] | None = None
    chain: int | None = None  # a digest of this entry and all before it


class Version(NamedTuple):
    number: int
    created_at: float
    kind: str
    parent: str | None
    checksum: str
    scheme: str
    tokens: int
    provenance: dict[str, Any]
    lineage: list[Any]
    revision: int  # it holds no report that was revoked at or before this revision

    @property
    def id(self) -> str:
        return f"v{self.number}"


class ReportedVerdict(NamedTuple):
    """A report beside the verdict that its message got. The rates of mistakes are counted from these."""

    report_id: int
    verdict_id: int  # in the delivery log; 0 if none was found
    reporter: str
    at: float
    version: str  # that was live when the report came
    held: bool
    given_at: float | None = None
    given_by: str | None = None  # the version
    mistake: str | None = None


def table_of(
    name: str, fields: dict[str, Any], key_length: int = 1, among: sql.MetaData = metadata
) -> sql.Table:
    """The first fields are the key. A list or a dict is kept as JSON."""
    columns = []
    for place, (field, annotation) in enumerate(fields.items()):
        plain, *or_none = get_args(annotation) if isinstance(annotation, UnionType) else [annotation]
        kind, is_key = _COLUMN_TYPES.get(plain, sql.JSON(none_as_null=True)), place < key_length
        columns.append(
            sql.Column(field, kind, primary_key=is_key, autoincrement=False, nullable=bool(or_none))
        )
    return sql.Table(name, among, *columns)


head: Final = table_of("head", Head.__annotations__)
ledger: Final = table_of("ledger", Entry.__annotations__)
# Private mail, apart from the ledger so that it can expire and no listing can select it.
readings: Final = table_of(
    "readings", {"report_id": int, "content": bytes, "keys": bytes | None, "traits": bytes | None}
)
versions: Final = table_of("versions", Version.__annotations__)
# The tables themselves, where the database is all that there is: PostgreSQL, and backups.
version_chunks: Final = table_of("version_chunks", {"number": int, "position": int, "content": bytes}, 2)
tallies: Final = table_of("tallies", {"hour": int, "version": str, "name": str, "total": int}, 3)
reported_verdicts: Final = table_of("reported_verdicts", ReportedVerdict.__annotations__, 2)

IN_EVERY_FORMAT: Final = (head, ledger, readings, versions, version_chunks)

sql.Index("ledger_by_actor", ledger.c.actor, ledger.c.kind, ledger.c.at)
sql.Index("ledger_by_kind", ledger.c.kind, ledger.c.revision)
sql.Index("ledger_by_identity", ledger.c.identity)
sql.Index("ledger_by_delivery", ledger.c.delivery, sqlite_where=ledger.c.delivery.is_not(None))
# Spelled out, because Index(postgresql_where=...) loads that dialect and slows every command.
for _name in ("revoked_in", "request_id"):
    _partial_index = f"CREATE INDEX ledger_by_{_name} ON ledger ({_name}) WHERE {_name} IS NOT NULL"
    sql.event.listen(ledger, "after_create", sql.DDL(_partial_index))  # type: ignore[no-untyped-call]
sql.Index("reported_by_verdict", reported_verdicts.c.verdict_id)
sql.Index("reported_by_time", reported_verdicts.c.at)
