"""What lies in stretches of the ledger, each given by its first and last revision."""

from collections.abc import Iterable
from typing import Final

from sqlalchemy import ColumnElement, Connection, func, select

from bayesgate.names import SELF
from bayesgate.store.ledger import STEP_KINDS, Entry, Kind
from bayesgate.store.reports import Status
from bayesgate.store.schema import ledger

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
