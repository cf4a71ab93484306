"""Find and count the reports in the ledger."""

from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Any, Final, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Text,
    and_,
    bindparam,
    case,
    cast,
    exists,
    func,
    select,
    update,
)

from bayesgate.clock import spelled
from bayesgate.names import SELF
from bayesgate.store.queries.ledger import REPORT_KINDS, STEP_KINDS, Entry, Kind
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


def described(which: Selection) -> dict[str, Any]:
    """A selection as the history shows it."""
    times = {
        name: spelled(at) for name, at in (("since", which.since), ("until", which.until)) if at is not None
    }
    fields = {"reporter": which.reporter, "id": which.id, "status": which.status}
    return {name: value for name, value in fields.items() if value is not None} | times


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


_ENTRIES: Final = select(*(ledger.c[name] for name in Entry._fields))
_ABOUT_MESSAGE: Final = _ENTRIES.where(ledger.c.identity == bindparam("identity"))
_BY_REQUEST: Final = _ENTRIES.where(ledger.c.request_id == bindparam("request_id"))


def about(db: Connection, identity: bytes) -> list[Entry]:
    """Every report of one message, oldest first."""
    entries = (Entry(*row) for row in db.execute(_ABOUT_MESSAGE, {"identity": identity}))
    return sorted(entry for entry in entries if entry.kind in REPORT_KINDS)


def by_request(db: Connection, request_id: str) -> Entry | None:
    row = db.execute(_BY_REQUEST, {"request_id": request_id}).first()
    return None if row is None else Entry(*row)


class Use(NamedTuple):
    at: float
    source: str
    reporter: str
    decay: float | None


def uses_since(db: Connection, *, after: int, moment: float) -> Iterator[Use]:
    """Oldest first. Revoked reports count too, or a revoke would hand their sender a new allowance."""
    query = select(ledger.c.at, ledger.c.detail, ledger.c.actor, ledger.c.decay).order_by(ledger.c.revision)
    query = query.where(ledger.c.kind == Kind.REPORT, ledger.c.revision > after, ledger.c.at > moment)
    # Sifted as text: PostgreSQL cannot look into JSON that holds characters which its encoding lacks.
    rows = db.execute(query.where(cast(ledger.c.detail, Text).contains('"by"')))
    return (Use(at, detail["by"], actor, decay) for at, detail, actor, decay in rows if "by" in detail)


Spans = Iterable[tuple[int, int]]

_STANDS: Final = ledger.c.revoked_in.is_(None)
_IS_LESSON: Final = ledger.c.kind.in_((Kind.REPORT, Kind.ACCEPT)) & ledger.c.status.is_distinct_from(
    Status.FORGOTTEN
)


def reports_in(db: Connection, spans: Spans, *, self_learned: bool) -> int:
    """Those that were learned and still stand: either people's, or the self-learned."""
    by_whom = ledger.c.actor == SELF if self_learned else ledger.c.actor != SELF
    return _count(db, spans, _IS_LESSON & _STANDS & by_whom)


def is_only_self_learned(db: Connection, spans: Spans) -> bool:
    """Whether no person changed the model there."""
    return not _count(db, spans, ledger.c.kind.in_(STEP_KINDS) & _STANDS & (ledger.c.actor != SELF))


def needs_no_text(db: Connection, first: int, last: int) -> bool:
    """Whether no record is missing there, and every report has been revoked."""
    reads_text = ledger.c.kind.in_((Kind.REPORT, Kind.ACCEPT, Kind.FORGET)) & _STANDS
    return _count(db, [(first, last)], ~reads_text) == last - first + 1


def last_of(db: Connection, kinds: Iterable[Kind]) -> Entry | None:
    # One look-up in the index for each kind: asked for all at once, a planner may walk the whole ledger.
    newest = select(ledger).order_by(ledger.c.revision.desc()).limit(1)
    rows = (db.execute(newest.where(ledger.c.kind == kind)).first() for kind in kinds)
    return max((Entry(*row) for row in rows if row), default=None)


def _count(db: Connection, spans: Spans, test: ColumnElement[bool]) -> int:
    # As a filter, so that the rows are found by revision.
    query = select(func.count().filter(test))
    return sum(db.scalar(query.where(ledger.c.revision.between(*span))) or 0 for span in spans)
