"""Find, mark and expire the reports in the ledger."""

from enum import StrEnum
from typing import Any, Final, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, bindparam, case, delete, exists, func, select, update

from bayesgate.store.ledger import REPORT_KINDS, Entry, Kind
from bayesgate.store.schema import ledger, readings


class Status(StrEnum):
    LEARNED = "learned"
    DUPLICATE = "duplicate"
    RELABELLED = "relabelled"
    HELD = "held"
    ACCEPTED = "accepted"
    FORGOTTEN = "forgotten"
    REVOKED = "revoked"


class Selection(NamedTuple):
    """Which reports. None leaves a field free; the reporter "" means those that name none."""

    reporter: str | None = None
    since: float | None = None
    until: float | None = None
    id: int | None = None
    status: str | None = None

    def condition(self) -> ColumnElement[bool]:
        tests: list[ColumnElement[bool]] = [ledger.c.kind.in_(REPORT_KINDS)]
        for column, value in (("actor", self.reporter), ("revision", self.id), ("status", self.status)):
            if value is not None:
                tests.append(ledger.c[column] == value)
        if self.since is not None:
            tests.append(ledger.c.at >= self.since)
        if self.until is not None:
            tests.append(ledger.c.at <= self.until)
        return and_(*tests)


_ABOUT_MESSAGE: Final = select(ledger).where(ledger.c.identity == bindparam("identity"))
_BY_REQUEST: Final = select(ledger).where(ledger.c.request_id == bindparam("request_id"))
_TAUGHT_SINCE: Final = select(func.count()).select_from(
    select(ledger.c.revision)
    .where(ledger.c.actor == bindparam("reporter"), ledger.c.kind == Kind.REPORT.value)
    .where(ledger.c.at > bindparam("since"))
    .limit(bindparam("enough"))
    .subquery()
)


def by_reporter(db: Connection, identity: bytes, reporter: str) -> list[Entry]:
    """One reporter's unrevoked reports of one message, oldest first."""
    # The reporter is sifted here, since a planner that picked its index would read all their reports.
    entries = (Entry(*row) for row in db.execute(_ABOUT_MESSAGE, {"identity": identity}))
    return sorted(e for e in entries if e.actor == reporter and e.kind in REPORT_KINDS and not e.revoked_in)


def by_request(db: Connection, request_id: str) -> Entry | None:
    row = db.execute(_BY_REQUEST, {"request_id": request_id}).first()
    return Entry(*row) if row else None


def taught_since(db: Connection, reporter: str, since: float, *, enough: int) -> int:
    return int(db.scalar(_TAUGHT_SINCE, {"reporter": reporter, "since": since, "enough": enough}) or 0)


def newest(db: Connection, which: Selection, *, before: int | None = None, limit: int | None) -> list[Entry]:
    query = select(ledger).where(which.condition()).order_by(ledger.c.revision.desc()).limit(limit)
    if before is not None:
        query = query.where(ledger.c.revision < before)
    return [Entry(*row) for row in db.execute(query)]


def standing(db: Connection, *, is_spam: bool, limit: int) -> list[tuple[int, bytes, bool, bytes]]:
    """Id, identity, label and text of the newest reports that were learned and not taken back."""
    query = (
        select(ledger.c.revision, ledger.c.identity, ledger.c.is_spam, readings.c.content)
        .join_from(readings, ledger, readings.c.report_id == ledger.c.revision)
        .where(ledger.c.is_spam == is_spam)
        .where(ledger.c.status.not_in((Status.HELD, Status.FORGOTTEN, Status.REVOKED)))
    )
    return [tuple(row) for row in db.execute(query.order_by(ledger.c.revision.desc()).limit(limit))]


def count(db: Connection, which: Selection) -> int:
    return int(db.scalar(select(func.count()).where(which.condition())) or 0)


def reporters(db: Connection, which: Selection, *, limit: int) -> list[dict[str, Any]]:
    """Who reported how much, the busiest first."""

    def counted(name: str, test: ColumnElement[bool]) -> ColumnElement[int]:
        return func.count(case((test, 1))).label(name)

    query = select(
        ledger.c.actor.label("reporter"),
        func.count().label("reports"),
        counted("spam", ledger.c.is_spam.is_(True)),
        counted("ham", ledger.c.is_spam.is_(False)),
        counted("held", ledger.c.status == Status.HELD),
        counted("revoked", ledger.c.status == Status.REVOKED),
        func.min(ledger.c.at).label("first_at"),
        func.max(ledger.c.at).label("last_at"),
    )
    query = query.where(which.condition()).group_by(ledger.c.actor)
    return [dict(row) for row in db.execute(query.order_by(func.count().desc()).limit(limit)).mappings()]


def set_status(db: Connection, which: Selection, status: Status) -> None:
    db.execute(update(ledger).where(which.condition()).values(status=status))


def revoke(db: Connection, which: Selection, revision: int) -> int:
    """Mark the reports, and the entries that accepted any of them. Gives how many were new."""
    mark = update(ledger).where(ledger.c.revoked_in.is_(None)).values(revoked_in=revision)
    chosen = select(ledger.c.revision).where(which.condition()).correlate(None)
    db.execute(mark.where(ledger.c.kind == Kind.ACCEPT, ledger.c.report_id.in_(chosen)))
    return db.execute(mark.where(which.condition()).values(status=Status.REVOKED)).rowcount


def last_due(db: Connection, *, after: int, made_before: float, up_to: int) -> int:
    """The newest report past `after` that is older than a time, or at most at revision `up_to`."""
    young = select(ledger.c.revision).where(ledger.c.revision > max(after, up_to), ledger.c.at >= made_before)
    first_young = db.scalar(young.order_by(ledger.c.revision).limit(1))
    due = select(func.max(ledger.c.revision)).where(ledger.c.kind.in_(REPORT_KINDS))
    if first_young is not None:
        due = due.where(ledger.c.revision < first_young)
    return max(after, db.scalar(due) or 0)


def drop_text(db: Connection, through: int) -> None:
    """Text stays while a newer entry is about the same message: replaying that one may need it."""
    newer = ledger.alias("newer")
    still_needed = exists().where(
        ledger.c.revision == readings.c.report_id,
        newer.c.identity == ledger.c.identity,
        newer.c.revision > through,
    )
    db.execute(delete(readings).where(readings.c.report_id <= through, ~still_needed))
    db.execute(
        update(ledger)
        .where(ledger.c.kind == Kind.HELD, ledger.c.status == Status.HELD, ledger.c.revision <= through)
        .values(status=Status.FORGOTTEN)
    )


def drop_records(db: Connection, through: int) -> None:
    """Revoked ones stay, so that a version which holds them is never taken for a clean one."""
    db.execute(
        delete(ledger).where(
            ledger.c.revision <= through,
            ledger.c.report_id.is_not(None),
            ledger.c.revoked_in.is_(None),
            ~exists().where(readings.c.report_id == ledger.c.revision),
        )
    )
