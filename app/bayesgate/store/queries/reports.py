"""Find and count the reports in the ledger, mark them as revoked, and take the marks off again."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Final, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    and_,
    bindparam,
    case,
    exists,
    func,
    or_,
    select,
    update,
)

from bayesgate.clock import spelled
from bayesgate.names import ERASED, SELF
from bayesgate.store.queries.ledger import REPORT_KINDS, Entry, Kind, Span
from bayesgate.store.queries.ledger import Status as Status
from bayesgate.store.schema import ledger, readings

LESSON_KINDS: Final = (Kind.REPORT, Kind.ACCEPT)  # the steps in which a report is learned

_IS_REVOKED: Final = ledger.c.revoked_in.is_not(None)


class Selection(NamedTuple):
    """Which reports. None leaves a field free.

    The reporter "" means those that name none. An address also means its bare login, as it does in scoring.
    """

    reporter: str | None = None
    since: float | None = None
    until: float | None = None
    id: int | None = None
    status: str | None = None
    revoked_in: int | None = None  # the revision of the revoke that took them
    dropped: Sequence[Span] = ()  # for `shown_status`

    def condition(self, kinds: Sequence[Kind] = REPORT_KINDS) -> ColumnElement[bool]:
        equal = {"revision": self.id, "revoked_in": self.revoked_in}
        tests: list[ColumnElement[bool]] = [ledger.c.kind.in_(kinds)]
        tests += [ledger.c[column] == value for column, value in equal.items() if value is not None]
        if self.status is not None:
            tests.append(shown_status(self.dropped) == self.status)
        if self.reporter is not None:
            tests.append(
                ledger.c.actor.in_({self.reporter, self.reporter.partition("@")[0] or self.reporter})
            )
        if self.since is not None:
            tests.append(ledger.c.at >= self.since)
        if self.until is not None:
            tests.append(ledger.c.at <= self.until)
        return and_(*tests)


def shown_status(dropped: Sequence[Span]) -> ColumnElement[Any]:
    """`dropped` holds the steps that the live model lacks. A switch may bring their reports back."""
    if not dropped:
        return ledger.c.status
    step = ledger.alias("step")
    lacking = select(step.c.report_id).where(
        step.c.kind.in_(LESSON_KINDS),
        or_(*(step.c.revision.between(first, last) for first, last, _ in dropped)),
    )
    stands = ledger.c.status.not_in((Status.FORGOTTEN, Status.REVOKED))
    return case((stands & ledger.c.revision.in_(lacking), Status.DROPPED.value), else_=ledger.c.status).label(
        "status"
    )


def described(which: Selection) -> dict[str, Any]:
    """A selection as the history shows it."""
    times = {
        name: spelled(at) for name, at in (("since", which.since), ("until", which.until)) if at is not None
    }
    fields = {"reporter": which.reporter, "id": which.id, "status": which.status}
    return {name: value for name, value in fields.items() if value is not None} | times


def newest(db: Connection, which: Selection, *, before: int | None = None, limit: int | None) -> list[Entry]:
    shown = (shown_status(which.dropped) if column is ledger.c.status else column for column in ledger.c)
    query = select(*shown).where(which.condition()).order_by(ledger.c.revision.desc()).limit(limit)
    if before is not None:
        query = query.where(ledger.c.revision < before)
    return [Entry(*row) for row in db.execute(query)]


def undisputed(db: Connection, is_spam: bool, *, since: float, limit: int) -> Sequence[Row[Any]]:
    """The newest reports with this label that stand and that no later one disputes, with what is kept."""
    taken_back = (Status.HELD, Status.FORGOTTEN, Status.REVOKED)
    later = ledger.alias("later")
    disputed = exists().where(
        later.c.identity == ledger.c.identity,
        later.c.revision > ledger.c.revision,
        later.c.is_spam.is_(not is_spam),
        later.c.status.not_in(taken_back),
    )
    query = (
        select(ledger.c.revision, ledger.c.identity, ledger.c.actor, ledger.c.detail)
        .add_columns(readings.c.content, readings.c["keys"])
        .join_from(readings, ledger, readings.c.report_id == ledger.c.revision)
        .where(Selection(since=since).condition(), ledger.c.is_spam.is_(is_spam))
        .where(ledger.c.status.not_in(taken_back), ~disputed)
    )
    return db.execute(query.order_by(ledger.c.revision.desc()).limit(limit)).all()


def count(db: Connection, which: Selection) -> int:
    return int(db.scalar(select(func.count()).where(which.condition())) or 0)


def reporters(db: Connection, which: Selection) -> list[dict[str, Any]]:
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
        counted("revoked", ledger.c.status.in_((Status.REVOKED, Status.FORGOTTEN))),
        counted("revoked_spam", ledger.c.status.in_((Status.REVOKED, Status.FORGOTTEN)), is_spam),
        func.min(ledger.c.at).label("first_at"),
        func.max(ledger.c.at).label("last_at"),
    )
    query = query.where(which.condition()).group_by(ledger.c.actor)
    query = query.order_by(func.count().desc(), ledger.c.actor)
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


def entry_at(db: Connection, revision: int) -> Entry | None:
    row = db.execute(_ENTRIES.where(ledger.c.revision == revision)).first()
    return None if row is None else Entry(*row)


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
    return (
        Use(at, detail["by"], actor, decay)
        for at, detail, actor, decay in db.execute(query)
        if "by" in detail
    )


def samples(db: Connection, which: Selection, *, unless_revoked_from: int) -> Sequence[Any]:
    """Newest first. A label is given only for a revoked one: that by which it had been learned."""
    column = ledger.c
    query = select(
        column.revision, column.at, column.status, case((_IS_REVOKED, column.is_spam)), column.delivery
    )
    query = query.where(
        which.condition([Kind.SAMPLE]), (column.revision >= unless_revoked_from) | _IS_REVOKED
    )
    return db.execute(query.order_by(column.revision.desc())).all()


def samples_of(db: Connection, deliveries: Collection[int]) -> dict[int, Entry]:
    """By delivery, for those that were picked."""
    return {
        row.delivery: Entry(*row) for row in db.execute(_ENTRIES.where(ledger.c.delivery.in_(deliveries)))
    }


def label_samples(db: Connection, labels: Mapping[int, bool | None]) -> None:
    if labels:
        labelling = (
            update(ledger).where(ledger.c.revision == bindparam("id")).values(is_spam=bindparam("label"))
        )
        db.execute(labelling, [{"id": id, "label": is_spam} for id, is_spam in labels.items()])


class Marked(NamedTuple):
    revision: int
    kind: str
    is_spam: bool | None
    status: str | None  # while it stands


def mark(db: Connection, which: Selection, status: Status, *, revoked_in: int | None) -> list[Marked]:
    """With no `revoked_in` only the status changes, and the entries are still replayed."""
    former = func.coalesce(ledger.c.former_status, ledger.c.status)
    marking = update(ledger).values(revoked_in=revoked_in, status=status, former_status=former)
    marking = marking.returning(ledger.c.revision, ledger.c.kind, ledger.c.is_spam, ledger.c.former_status)
    return [
        Marked(*row)
        for test in _with_all_theirs(which, ~_IS_REVOKED)
        for row in db.execute(marking.where(test))
    ]


def reinstate(db: Connection, which: Selection) -> tuple[int, list[Marked]]:
    """Also gives the earliest revoke that had taken any of them."""
    tests = _with_all_theirs(which, _can_return(which))
    earliest = db.scalar(select(func.min(ledger.c.revoked_in)).where(tests[0] | tests[1])) or 0
    unmarking = update(ledger).values(revoked_in=None, status=ledger.c.former_status, former_status=None)
    unmarking = unmarking.returning(ledger.c.revision, ledger.c.kind, ledger.c.is_spam, ledger.c.status)
    marked = [Marked(*row) for test in tests for row in db.execute(unmarking.where(test))]
    return earliest, marked


def revoked_after(db: Connection, revision: int) -> Iterator[tuple[int, str]]:
    """The revision and kind of each entry that a later revoke took."""
    query = select(ledger.c.revision, ledger.c.kind).where(ledger.c.revoked_in > revision)
    return ((revision, kind) for revision, kind in db.execute(query).all())


def unrevoked(db: Connection, which: Selection) -> int:
    return db.scalar(select(func.count()).where(which.condition(), ~_IS_REVOKED)) or 0


def textless(db: Connection, which: Selection) -> int:
    """How many of the revoked reports and samples that are to return have lost their text or keys."""
    is_kept = exists().where(readings.c.report_id == ledger.c.revision)
    return db.scalar(select(func.count()).where(_messages(which), _can_return(which), ~is_kept)) or 0


def _can_return(which: Selection) -> ColumnElement[bool]:
    """A forgotten report returns only if it is asked for by its id, or by its revoke. An erased one never."""
    can_return = _IS_REVOKED & (ledger.c.actor != ERASED)
    if which.id is None and which.revoked_in is None:
        return can_return & ledger.c.status.is_distinct_from(Status.FORGOTTEN)
    return can_return


def _messages(which: Selection) -> ColumnElement[bool]:
    """A period alone takes no samples: the mail did come, and the rebuilt model judges it afresh."""
    has_samples = which.reporter == SELF or which.id is not None or which.revoked_in is not None
    return which.condition((*REPORT_KINDS, Kind.SAMPLE) if has_samples else REPORT_KINDS)


def _with_all_theirs(which: Selection, test: ColumnElement[bool]) -> tuple[ColumnElement[bool], ...]:
    """The entries that accepted the chosen reports; then those, and their reporter's correspondents."""
    chosen = select(ledger.c.revision).where(which.condition(), test).correlate(None)
    accepts = (ledger.c.kind == Kind.ACCEPT) & ledger.c.report_id.in_(chosen)
    written = which.condition([Kind.CORRESPONDENTS])
    if which.reporter:  # their identity is the address under which the login wrote
        by_anybody = which._replace(reporter=None).condition([Kind.CORRESPONDENTS])
        written |= by_anybody & (ledger.c.identity == which.reporter.encode())
    return accepts, (_messages(which) | written) & test
