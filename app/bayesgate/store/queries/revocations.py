"""Mark reports as revoked, take the marks off again, and say which versions that puts out of date."""

from typing import Final, NamedTuple

from sqlalchemy import ColumnElement, Connection, case, exists, func, select, update

from bayesgate.store.queries.ledger import REPORT_KINDS, Kind
from bayesgate.store.queries.reports import Selection, Status
from bayesgate.store.schema import ledger, readings

_IS_REVOKED: Final = ledger.c.revoked_in.is_not(None)


class Tally(NamedTuple):
    reports: int
    held: int  # of those, how many waited unlearned
    correspondents: int  # entries that say whom the reporter wrote to


class Reinstatement(NamedTuple):
    """Versions made from `revoked_in` up to `revision` lack reports that lie from `first` to `last`."""

    revision: int
    revoked_in: int
    first: int
    last: int


def revoke(db: Connection, which: Selection, revision: int) -> Tally:
    """Mark the reports, the entries that accepted any of them, and the reporter's correspondents."""
    held = db.scalar(select(func.count()).where(which.condition(), ledger.c.status == Status.HELD))
    mark = update(ledger).where(~_IS_REVOKED).values(revoked_in=revision)
    db.execute(mark.where(_accepts(which)))
    correspondents = db.execute(mark.where(which.condition([Kind.CORRESPONDENTS]))).rowcount
    marked = mark.where(which.condition()).values(status=Status.REVOKED, former_status=ledger.c.status)
    return Tally(db.execute(marked).rowcount, held or 0, correspondents)


def unrevoked(db: Connection, which: Selection) -> int:
    return db.scalar(select(func.count()).where(which.condition(), ~_IS_REVOKED)) or 0


def textless(db: Connection, which: Selection) -> int:
    """How many of these revoked reports have lost their text."""
    has_text = exists().where(readings.c.report_id == ledger.c.revision)
    return db.scalar(select(func.count()).where(which.condition(), _IS_REVOKED, ~has_text)) or 0


def extent(db: Connection, which: Selection, revision: int) -> Reinstatement | None:
    """What reinstating these at `revision` would touch. None if no report of them is revoked."""
    bounds = select(func.min(ledger.c.revoked_in), func.min(ledger.c.revision), func.max(ledger.c.revision))
    revoked_in, first, last = db.execute(bounds.where(which.condition() | _accepts(which), _IS_REVOKED)).one()
    return None if first is None else Reinstatement(revision, revoked_in, first, last)


def reinstate(db: Connection, which: Selection) -> Tally:
    status = func.coalesce(ledger.c.former_status, _status_by_the_ledger())
    held = db.scalar(select(func.count()).where(which.condition(), _IS_REVOKED, status == Status.HELD))
    unmark = update(ledger).where(_IS_REVOKED).values(revoked_in=None)
    db.execute(unmark.where(_accepts(which)))
    correspondents = db.execute(unmark.where(which.condition([Kind.CORRESPONDENTS]))).rowcount
    unmarked = unmark.where(which.condition()).values(status=status, former_status=None)
    return Tally(db.execute(unmarked).rowcount, held or 0, correspondents)


def reinstatements(db: Connection) -> list[Reinstatement]:
    rows = db.execute(select(ledger.c.revision, ledger.c.detail).where(ledger.c.kind == Kind.REINSTATE))
    return [
        Reinstatement(revision, detail["revoked_in"], detail["first"], detail["last"])
        for revision, detail in rows
        if "first" in detail
    ]


def _accepts(which: Selection) -> ColumnElement[bool]:
    chosen = select(ledger.c.revision).where(which.condition(REPORT_KINDS)).correlate(None)
    return (ledger.c.kind == Kind.ACCEPT) & ledger.c.report_id.in_(chosen)


def _status_by_the_ledger() -> ColumnElement[str]:
    """For reports that were revoked in a store of format 1, which kept no former status."""
    later = ledger.alias("later")

    def followed_by(kind: Kind) -> ColumnElement[bool]:
        return exists().where(
            later.c.identity == ledger.c.identity,
            later.c.report_id == ledger.c.revision,
            later.c.kind == kind,
        )

    return case(
        (followed_by(Kind.FORGET), Status.FORGOTTEN.value),
        (followed_by(Kind.ACCEPT), Status.ACCEPTED.value),
        (ledger.c.kind == Kind.HELD, Status.HELD.value),
        else_=Status.LEARNED.value,
    )
