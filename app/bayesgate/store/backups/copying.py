"""Copy a store's rows and tables into another database, and name what could not be read.

The copy keeps the format of its source. It is made in the caller's transaction.
"""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Final, NamedTuple

from sqlalchemy import Connection, Select, Table, delete, exc, insert, select, tuple_

from bayesgate.store import migrations, schema
from bayesgate.store.queries import versions
from bayesgate.store.queries.versions import TableStorage

_ROWS_AT_ONCE: Final = 500
# What SQLite raises for a damaged page, and the decoders for a damaged value.
_UNREADABLE: Final = (exc.DatabaseError, ValueError)
_KEYED_BY_REVISION: Final = (schema.ledger, schema.readings)


class Side(NamedTuple):
    db: Connection
    tables: TableStorage


@dataclass
class Copied:
    format: int
    revision: int
    versions: list[versions.Version]
    left_out: list[str] = field(default_factory=list)

    def summary(self) -> dict[str, Any]:
        return {"revision": self.revision, "versions": len(self.versions), "left_out": self.left_out}


def copy_store(source: Side, target: Side, *, unsound: dict[int, str]) -> Copied:
    """Replace what `target` holds. `unsound` says, by a version's number, why its table is left out.

    Such a version stays listed, so that the copy can rebuild it or step past it as the source could.
    """
    head = dict(source.db.execute(_selecting(source.db, schema.head)).mappings().one())
    copied = Copied(head["format"], head["revision"], versions.listed(source.db), list(unsound.values()))
    migrations.complete_schema(target.db)
    lost: set[int] = set()
    for table in schema.metadata.sorted_tables:
        target.db.execute(delete(table))
        if table not in (schema.head, schema.version_chunks):
            _copy_rows(source.db, target.db, table, copied, lost)
    # Revisions start over from here, so nodes must not take them for the ones that they know.
    target.db.execute(insert(schema.head).values(head | {"history": secrets.token_hex(8)}))
    if lost:
        _leave_out_reports(target.db, lost, copied)
    for version in copied.versions:
        chunks = source.tables.chunks(source.db, version)
        if version.number not in unsound and (first := next(chunks, None)):
            target.tables.stage(target.db, version, chain([first], chunks))
    return copied


def _selecting(origin: Connection, table: Table) -> Select[Any]:
    """A source of an older format lacks some columns."""
    present = migrations.columns_in(origin, table.name)
    return select(*(column for column in table.columns if column.name in present))


def _copy_rows(origin: Connection, db: Connection, table: Table, copied: Copied, lost: set[int]) -> None:
    query = _selecting(origin, table)
    if not query.selected_columns:
        return
    if table in _KEYED_BY_REVISION:
        pages = _readable_pages(origin, table, query, copied.revision, lost)
    else:
        pages = _pages(origin, table, query, copied)
    for page in pages:
        db.execute(insert(table), page)


def _pages(origin: Connection, table: Table, query: Select[Any], copied: Copied) -> Iterator[list[Any]]:
    key = list(table.primary_key)
    rest = query = query.order_by(*key).limit(_ROWS_AT_ONCE)
    try:
        while page := [dict(row) for row in origin.execute(rest).mappings()]:
            yield page
            rest = query.where(tuple_(*key) > tuple(page[-1][column.name] for column in key))
    except _UNREADABLE as error:
        _require_damage(error)
        copied.left_out.append(f"some rows of the table `{table.name}` cannot be read")


def _readable_pages(
    origin: Connection, table: Table, query: Select[Any], last: int, lost: set[int]
) -> Iterator[list[Any]]:
    """Around a damaged page, rows are fetched one by one. The keys that fail are added to `lost`."""
    (key,) = table.primary_key

    def rows(first: int, last: int) -> list[Any]:
        try:
            return [dict(row) for row in origin.execute(query.where(key.between(first, last))).mappings()]
        except _UNREADABLE as error:
            _require_damage(error)
        if first == last:
            lost.add(first)
            return []
        return [row for revision in range(first, last + 1) for row in rows(revision, revision)]

    for first in range(1, last + 1, _ROWS_AT_ONCE):
        if page := rows(first, min(last, first + _ROWS_AT_ONCE - 1)):
            yield page


def _require_damage(error: Exception) -> None:
    """A database that is away or busy is no reason to leave anything out."""
    cause = getattr(error, "orig", error)
    if not (
        isinstance(cause, ValueError) or getattr(cause, "sqlite_errorname", "").startswith("SQLITE_CORRUPT")
    ):
        raise error


def _leave_out_reports(db: Connection, lost: set[int], copied: Copied) -> None:
    """A replay needs both a report's entry and its text, so what is left of one goes too."""
    ledger, readings = schema.ledger, schema.readings
    expired = select(schema.head.c.expired_through).scalar_subquery()
    in_order = sorted(lost)
    for start in range(0, len(in_order), _ROWS_AT_ONCE):
        some = in_order[start : start + _ROWS_AT_ONCE]
        db.execute(delete(readings).where(readings.c.report_id.in_(some)))
        is_replayed = (ledger.c.revision > expired) & ledger.c.revoked_in.is_(None)
        db.execute(delete(ledger).where(ledger.c.report_id.in_(some), is_replayed))
    copied.left_out.append(
        f"{len(lost)} entries of the ledger, from revision {min(lost)} to {max(lost)}, cannot be read"
    )
