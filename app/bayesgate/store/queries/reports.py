"""Find and count the reports in the ledger, mark them as revoked, and take the marks off again."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Final, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, bindparam, case, exists, func, or_, select, update

from bayesgate.clock import spelled
from bayesgate.names import ERASED, SELF
from bayesgate.store.queries import ledger as entries
from bayesgate.store.queries.ledger import LESSON_KINDS, REPORT_KINDS, Kind, Span, Status, Test
from bayesgate.store.schema import Entry, ledger, readings

WITHDRAWN: Final = (Status.FORGOTTEN, Status.REVOKED)

_IS_REVOKED: Final = ledger.c.revoked_in.is_not(None)
_HAS_TEXT: Final = exists().where(readings.c.report_id == ledger.c.revision)
_BY_REQUEST: Final = select(ledger).where(ledger.c.request_id == bindparam("request_id"))
_ABOUT: Final = select(ledger).where(ledger.c.identity.in_(bindparam("identities", expanding=True)))


class Selection(NamedTuple):
    """Which reports. None leaves a field free.

    The reporter "" means those that name none. An address also means its +tags and its bare login.
    """

    reporter: str | None = None
    since: float | None = None
    until: float | None = None
    id: int | None = None
    status: str | None = None
    revoked_in: int | None = None  # the revision of the revoke that took them
    dropped: Sequence[Span] = ()  # for `shown_status`

    def condition(self, kinds: Sequence[Kind] = REPORT_KINDS) -> Test:
        reporter, since, until, id, status, revoked_in, dropped = self
        tests: list[Any] = [
            reporter is None or _is_by(reporter),
            since is None or ledger.c.at >= since,
            until is None or ledger.c.at <= until,
            id is None or ledger.c.revision == id,
            status is None or shown_status(dropped) == status,
            revoked_in is None or ledger.c.revoked_in == revoked_in,
        ]
        return and_(ledger.c.kind.in_(kinds), *tests)


def _is_by(reporter: str) -> Test:
    actor, (login, at, domain) = ledger.c.actor, reporter.partition("@")
    tagged = actor.startswith(f"{login}+", autoescape=True) & actor.endswith(at + domain, autoescape=True)
    return actor.in_({reporter, login}) | tagged if login and at else actor == reporter


def shown_status(dropped: Sequence[Span]) -> ColumnElement[Any]:
    """`dropped` holds the steps that the live model lacks. A switch may bring their reports back."""
    if not dropped:
        return ledger.c.status
    step = ledger.alias("step")
    in_a_gap = or_(*(step.c.revision.between(first, last) for first, last, _ in dropped))
    lacking = select(step.c.report_id).where(step.c.kind.in_(LESSON_KINDS), in_a_gap)
    is_dropped = ledger.c.status.not_in(WITHDRAWN) & ledger.c.revision.in_(lacking)
    return case((is_dropped, Status.DROPPED.value), else_=ledger.c.status).label("status")


def described(which: Selection) -> dict[str, Any]:
    """A selection as the history shows it."""
    named = {"reporter": which.reporter, "id": which.id, "status": which.status}
    times = {"since": which.since, "until": which.until}
    fields = named | {name: spelled(at) for name, at in times.items() if at is not None}
    return {name: value for name, value in fields.items() if value is not None}


def newest(db: Connection, which: Selection, *, before: int | None = None, limit: int | None) -> list[Entry]:
    tests = which.condition(), entries.older_than(before)
    return entries.newest(db, *tests, limit=limit, status=shown_status(which.dropped))


def undisputed(db: Connection, is_spam: bool, *, since: float, limit: int) -> Sequence[Any]:
    """The newest reports with this label that stand and that no later one disputes, with what is kept."""
    later, unheard = ledger.alias("later"), (Status.HELD, *WITHDRAWN)
    disputed = exists().where(
        later.c.identity == ledger.c.identity,
        later.c.revision > ledger.c.revision,
        later.c.is_spam.is_(not is_spam),
        later.c.status.not_in(unheard),
    )
    query = entries.WITH_KEPT.where(Selection(since=since).condition(), ledger.c.is_spam.is_(is_spam))
    query = query.where(ledger.c.status.not_in(unheard), readings.c.content.is_not(None), ~disputed)
    return db.execute(query.order_by(ledger.c.revision.desc()).limit(limit)).all()


def reporters(db: Connection, which: Selection) -> list[dict[str, Any]]:
    """Who reported how much, the busiest first."""
    is_spam, is_held = ledger.c.is_spam.is_(True), ledger.c.status == Status.HELD
    is_revoked = ledger.c.status.in_(WITHDRAWN)
    tests = {"spam": is_spam, "ham": ~is_spam, "held": is_held, "held_spam": is_held & is_spam}
    tests |= {"revoked": is_revoked, "revoked_spam": is_revoked & is_spam}
    query = select(
        ledger.c.actor.label("reporter"),
        func.count().label("reports"),
        *(func.count().filter(test).label(name) for name, test in tests.items()),
        func.min(ledger.c.at).label("first_at"),
        func.max(ledger.c.at).label("last_at"),
    )
    query = query.where(which.condition()).group_by(ledger.c.actor)
    query = query.order_by(func.count().desc(), ledger.c.actor)
    return [dict(row) for row in db.execute(query).mappings()]


def about(db: Connection, identities: Collection[bytes]) -> list[Entry]:
    """Every report of these messages, newest first."""
    found = (Entry(*row) for row in db.execute(_ABOUT, {"identities": list(identities)}))
    return sorted((entry for entry in found if entry.kind in REPORT_KINDS), reverse=True)


def with_id(db: Connection, id: int) -> Entry | None:
    """A report or a sample."""
    return next(entries.oldest(db, _messages(Selection(id=id))), None)


def by_request(db: Connection, request_id: str) -> Entry | None:
    row = db.execute(_BY_REQUEST, {"request_id": request_id}).first()
    return None if row is None else Entry(*row)


def learned_since(db: Connection, *, after: int, moment: float) -> Iterator[Entry]:
    """Oldest first, and also those that were revoked since."""
    return entries.oldest(db, ledger.c.kind == Kind.REPORT, ledger.c.revision > after, ledger.c.at > moment)


def samples(db: Connection, which: Selection, *, unless_revoked_from: int) -> Sequence[Any]:
    """Newest first. A label is given only for a revoked one: that by which it had been learned."""
    label, is_wanted = case((_IS_REVOKED, ledger.c.is_spam)), ledger.c.revision >= unless_revoked_from
    query = select(ledger.c.revision, ledger.c.at, ledger.c.status, label, ledger.c.delivery)
    query = query.where(which.condition([Kind.SAMPLE]), is_wanted | _IS_REVOKED)
    return db.execute(query.order_by(ledger.c.revision.desc())).all()


def samples_of(db: Connection, deliveries: Collection[int]) -> dict[int | None, Entry]:
    """By delivery, for those that were picked."""
    return {each.delivery: each for each in entries.oldest(db, ledger.c.delivery.in_(deliveries))}


def mark(db: Connection, which: Selection, status: Status, *, revoked_in: int | None) -> list[Entry]:
    """With no `revoked_in` only the status changes, and the entries are still replayed."""
    tests = _with_all_theirs(which, ~_IS_REVOKED)
    former = func.coalesce(ledger.c.former_status, ledger.c.status)
    return _updated(db, tests, revoked_in=revoked_in, status=status, former_status=former)


def reinstate(db: Connection, which: Selection) -> tuple[int, list[Entry]]:
    """Also gives the earliest revoke that had taken any of them."""
    tests = _with_all_theirs(which, _can_return(which))
    earliest = db.scalar(select(func.min(ledger.c.revoked_in)).where(or_(*tests))) or 0
    return earliest, _updated(db, tests, revoked_in=None, status=ledger.c.former_status, former_status=None)


def _updated(db: Connection, tests: Sequence[Test], **values: Any) -> list[Entry]:
    marking = update(ledger).values(values).returning(ledger)
    return [Entry._make(row) for test in tests for row in db.execute(marking.where(test))]


def revoked_after(db: Connection, revision: int) -> Sequence[Any]:
    """The revision and kind of each entry that a later revoke took."""
    return db.execute(select(ledger.c.revision, ledger.c.kind).where(ledger.c.revoked_in > revision)).all()


def unrevoked(db: Connection, which: Selection) -> int:
    return entries.count(db, which.condition(), ~_IS_REVOKED)


def textless(db: Connection, which: Selection) -> int:
    """How many of the revoked reports and samples that are to return have lost their text or keys."""
    return entries.count(db, _messages(which), _can_return(which), ~_HAS_TEXT)


def _can_return(which: Selection) -> Test:
    """A forgotten report returns only if it is asked for by its id, or by its revoke. An erased one never."""
    can_return = _IS_REVOKED & (ledger.c.actor != ERASED)
    if which.id is None and which.revoked_in is None:
        return can_return & ledger.c.status.is_distinct_from(Status.FORGOTTEN)
    return can_return


def _messages(which: Selection) -> Test:
    """A period alone takes no samples: the mail did come, and the rebuilt model judges it afresh."""
    has_samples = which.reporter == SELF or which.id is not None or which.revoked_in is not None
    return which.condition((*REPORT_KINDS, Kind.SAMPLE) if has_samples else REPORT_KINDS)


def _with_all_theirs(which: Selection, test: Test) -> tuple[Test, ...]:
    """The entries that accepted the chosen reports; then those, and their reporter's correspondents."""
    chosen = select(ledger.c.revision).where(which.condition(), test).correlate(None)
    accepts = (ledger.c.kind == Kind.ACCEPT) & ledger.c.report_id.in_(chosen)
    written = which.condition([Kind.CORRESPONDENTS])
    if which.reporter:  # their identity is the address under which the login wrote
        by_anybody = which._replace(reporter=None).condition([Kind.CORRESPONDENTS])
        written |= by_anybody & (ledger.c.identity == which.reporter.encode())
    return accepts, (_messages(which) | written) & test
