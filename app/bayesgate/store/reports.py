"""Find and count the reports in the ledger."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, case, exists, func, select, update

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
    revoked_in: int | None = None  # the revision of the revoke that took them

    def condition(self, kinds: Sequence[Kind] = REPORT_KINDS) -> ColumnElement[bool]:
        equal = {
            "actor": self.reporter,
            "revision": self.id,
            "status": self.status,
            "revoked_in": self.revoked_in,
        }
        tests: list[ColumnElement[bool]] = [ledger.c.kind.in_(kinds)]
        tests += [ledger.c[column] == value for column, value in equal.items() if value is not None]
        if self.since is not None:
            tests.append(ledger.c.at >= self.since)
        if self.until is not None:
            tests.append(ledger.c.at <= self.until)
        return and_(*tests)


def newest(db: Connection, which: Selection, *, before: int | None = None, limit: int | None) -> list[Entry]:
    query = select(ledger).where(which.condition()).order_by(ledger.c.revision.desc()).limit(limit)
    if before is not None:
        query = query.where(ledger.c.revision < before)
    return [Entry(*row) for row in db.execute(query)]


def good_mail(db: Connection, *, limit: int) -> list[tuple[int, bytes, bytes]]:
    """Id, identity and text of the newest reports of good mail that stand, and that no later one disputes."""
    taken_back = (Status.HELD, Status.FORGOTTEN, Status.REVOKED)
    later = ledger.alias("later")
    disputed = exists().where(
        later.c.identity == ledger.c.identity,
        later.c.revision > ledger.c.revision,
        later.c.is_spam.is_(True),
        later.c.status.not_in(taken_back),
    )
    query = (
        select(ledger.c.revision, ledger.c.identity, readings.c.content)
        .join_from(readings, ledger, readings.c.report_id == ledger.c.revision)
        .where(ledger.c.is_spam.is_(False), ledger.c.status.not_in(taken_back), ~disputed)
    )
    return [tuple(row) for row in db.execute(query.order_by(ledger.c.revision.desc()).limit(limit))]


def count(db: Connection, which: Selection) -> int:
    return int(db.scalar(select(func.count()).where(which.condition())) or 0)


def reporters(db: Connection, which: Selection, *, limit: int | None = None) -> list[dict[str, Any]]:
    """Who reported how much, the busiest first."""

    def counted(name: str, *tests: ColumnElement[bool]) -> ColumnElement[int]:
        return func.count(case((and_(*tests), 1))).label(name)

    is_spam, is_held = ledger.c.is_spam.is_(True), ledger.c.status == Status.HELD
    query = select(
        ledger.c.actor.label("reporter"),
        func.count().label("reports"),
        counted("spam", is_spam),
        counted("ham", ~is_spam),
        counted("held", is_held),
        counted("held_spam", is_held, is_spam),
        counted("revoked", ledger.c.status == Status.REVOKED),
        counted("revoked_spam", ledger.c.status == Status.REVOKED, is_spam),
        func.min(ledger.c.at).label("first_at"),
        func.max(ledger.c.at).label("last_at"),
    )
    query = query.where(which.condition()).group_by(ledger.c.actor)
    query = query.order_by(func.count().desc(), ledger.c.actor).limit(limit)
    return [dict(row) for row in db.execute(query).mappings()]


def set_status(db: Connection, which: Selection, status: Status) -> None:
    db.execute(update(ledger).where(which.condition()).values(status=status))
