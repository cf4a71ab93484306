"""The numbered steps from each format of the database to the next. They run in the caller's transaction.

A new format only adds tables, indexes, and columns that may be null. So a backup of any format fits into
today's tables, and an earlier release can read its own rows there again after a downgrade.
"""

import json
import secrets

from sqlalchemy import ColumnElement, Connection, case, exists, inspect, select, update
from sqlalchemy.schema import CreateColumn

from bayesgate.errors import BayesgateError, DamagedStoreError
from bayesgate.mail import unpack
from bayesgate.names import SELF, folded_name
from bayesgate.store.queries import versions
from bayesgate.store.queries.ledger import LOST_HEAD, REPORT_KINDS, Kind, Status, check_format
from bayesgate.store.queries.versions import TableStorage
from bayesgate.store.schema import STORE_FORMAT, head, ledger, metadata, readings


def format_of(db: Connection) -> int | None:
    """None if the database holds no store. One from a later release is refused."""
    catalog = inspect(db)
    # Asked for first: a store that another process begins meanwhile then has its head too.
    has_ledger = catalog.has_table(ledger.name)
    found: int | None = db.scalar(select(head.c.format)) if catalog.has_table(head.name) else None
    if found is None and has_ledger:
        raise DamagedStoreError(LOST_HEAD)
    if found and found > STORE_FORMAT:
        check_format(found)
    return found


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


def migrate_rows(db: Connection, tables: TableStorage) -> None:
    convert_excerpts(db, tables)
    for step in (_to_format_2, _to_format_3)[db.execute(select(head.c.format)).one()[0] - 1 :]:
        step(db)
    db.execute(update(head).values(format=STORE_FORMAT))


def _to_format_2(db: Connection) -> None:
    """Start the chain at the newest entry, and give each reporter one spelling."""
    chain = secrets.randbits(63)
    db.execute(update(head).values(chain=chain))
    newest = select(head.c.revision).scalar_subquery()
    db.execute(update(ledger).where(ledger.c.revision == newest).values(chain=chain))

    is_report = ledger.c.kind.in_(REPORT_KINDS)
    names = db.scalars(select(ledger.c.actor).where(is_report).distinct())
    for name in [name for name in names if folded_name(name) != name]:
        db.execute(update(ledger).where(is_report, ledger.c.actor == name).values(actor=folded_name(name)))


def _to_format_3(db: Connection) -> None:
    """Mark the versions that past reinstatements outdated, and give revoked reports a former status."""
    reinstatements = select(ledger.c.revision, ledger.c.detail).where(ledger.c.kind == Kind.REINSTATE)
    for revision, detail in db.execute(reinstatements).all():
        if "first" in detail:
            versions.outdate(db, range(detail["revoked_in"], revision), detail["first"], detail["last"])

    later = ledger.alias("later")

    def followed_by(kind: Kind) -> ColumnElement[bool]:
        is_about_it = (later.c.identity == ledger.c.identity) & (later.c.report_id == ledger.c.revision)
        return exists().where(is_about_it, later.c.kind == kind)

    former = case(
        (followed_by(Kind.FORGET), Status.FORGOTTEN.value),
        (followed_by(Kind.ACCEPT), Status.ACCEPTED.value),
        (ledger.c.kind == Kind.HELD, Status.HELD.value),
        else_=Status.LEARNED.value,
    )
    revoked_in_format_1 = (ledger.c.status == Status.REVOKED) & ledger.c.former_status.is_(None)
    db.execute(update(ledger).where(revoked_in_format_1).values(former_status=former))


def convert_excerpts(db: Connection, tables: TableStorage) -> None:
    """Format 2 stored self-learned mail as labelled reports with text. They become samples: keys only."""
    query = select(ledger).where(ledger.c.kind == Kind.REPORT, ledger.c.actor == SELF)
    if not (entries := db.execute(query).all()):
        return
    from bayesgate.tokens import Tokenizer, TokenSettings  # here, since other upgrades need no compiled code

    try:
        base = versions.find(db, json.loads(db.scalar(select(head.c.site)) or "")["base"])
        tokenizer = Tokenizer(tables.token_settings(db, base))
    except BayesgateError:  # a damaged table must not stop the upgrade, after which it can be left
        tokenizer = Tokenizer(TokenSettings())
    for entry in entries:
        its_own = readings.c.report_id == entry.revision
        if content := db.scalar(select(readings.c.content).where(its_own)):
            keys = tokenizer.pack_keys(unpack(content))
            db.execute(update(readings).where(its_own).values(content=b"", keys=keys))
        terms = {"stands_for": entry.detail.get("stands_for", 1), "enforce_after": 0}
        sample = {"kind": Kind.SAMPLE, "detail": terms}
        if entry.status == Status.FORGOTTEN:
            sample["kind"] = Kind.TEST_SAMPLE
        label = entry.is_spam if entry.revoked_in else None
        db.execute(update(ledger).where(ledger.c.revision == entry.revision).values(**sample, is_spam=label))
