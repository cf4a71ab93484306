"""The numbered steps from each format of the database to the next. They run in the caller's transaction.

A new format only adds tables, indexes, and columns that may be null. So a backup of any format fits into
today's tables, and an earlier release can read its own rows there again after a downgrade.
"""

import secrets
from collections.abc import Callable, Mapping
from typing import Final

from sqlalchemy import Connection, bindparam, inspect, select, update
from sqlalchemy.schema import CreateColumn

from bayesgate.names import folded_name
from bayesgate.store.queries.ledger import REPORT_KINDS
from bayesgate.store.schema import STORE_FORMAT, head, ledger, metadata


def complete_schema(db: Connection) -> None:
    """Create the tables, columns and indexes that the database lacks."""
    # The head first, as every reader does: two orders of locking could deadlock.
    for table in sorted(metadata.tables.values(), key=lambda table: table is not head):
        if not (present := columns_in(db, table.name)):
            table.create(db)
            continue
        for column in table.columns:
            if column.name not in present:
                added = CreateColumn(column).compile(dialect=db.dialect)
                db.exec_driver_sql(f"ALTER TABLE {table.name} ADD COLUMN {added}")
        for index in table.indexes:
            index.create(db, checkfirst=True)


def columns_in(db: Connection, table: str) -> set[str]:
    """Empty if there is no such table."""
    catalog = inspect(db)
    return {column["name"] for column in catalog.get_columns(table)} if catalog.has_table(table) else set()


def migrate_rows(db: Connection, stored_format: int) -> None:
    for number in range(stored_format + 1, STORE_FORMAT + 1):
        _MIGRATIONS[number](db)
    db.execute(update(head).values(format=STORE_FORMAT))


def _to_format_2(db: Connection) -> None:
    """Start the chain at the newest entry, and give each reporter one spelling."""
    chain = secrets.randbits(63)
    db.execute(update(head).values(chain=chain))
    newest = select(head.c.revision).scalar_subquery()
    db.execute(update(ledger).where(ledger.c.revision == newest).values(chain=chain))

    is_report = ledger.c.kind.in_(REPORT_KINDS)
    names = db.scalars(select(ledger.c.actor).where(is_report).distinct())
    renamed = [{"old": name, "new": folded_name(name)} for name in names if folded_name(name) != name]
    for rename in renamed:
        spelled_so = ledger.c.actor == bindparam("old")
        db.execute(update(ledger).where(is_report, spelled_so).values(actor=bindparam("new")), rename)


_MIGRATIONS: Final[Mapping[int, Callable[[Connection], None]]] = {2: _to_format_2}
