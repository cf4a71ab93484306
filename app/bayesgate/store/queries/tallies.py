"""Hourly counts for each version, and each report beside the verdict that its message got.

Mistakes are counted from those rows when they are asked for, so a report that is revoked leaves the
figures, and one that is reinstated comes back.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Final

from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, func, insert, select, text

from bayesgate.clock import HOUR
from bayesgate.store.queries.ledger import Span, Status
from bayesgate.store.queries.reports import shown_status
from bayesgate.store.schema import ReportedVerdict, head, ledger, tallies
from bayesgate.store.schema import reported_verdicts as reported

TallyKey = tuple[int, str, str]  # the hour's first second, the version, what was counted


def _stands(rows: Any) -> ColumnElement[bool]:
    withdrawn = ledger.c.revoked_in.is_not(None) | (ledger.c.status == Status.FORGOTTEN.value)
    return ~exists().where(ledger.c.revision == rows.c.report_id, withdrawn)


_later: Final = reported.alias("later")
# A reporter who changes their mind is counted by their last word.
_IS_MISTAKE: Final = (
    reported.c.mistake.is_not(None)
    & _stands(reported)
    & ~exists().where(
        _later.c.verdict_id == reported.c.verdict_id,
        _later.c.reporter == reported.c.reporter,
        _later.c.report_id > reported.c.report_id,
        _stands(_later),
    )
)
_ADD: Final = insert(reported)
# Both databases speak this, though SQLAlchemy builds it only for one at a time.
_ADD_COUNTS: Final = text(
    """INSERT INTO tallies (hour, version, name, total) VALUES (:hour, :version, :name, :total)
    ON CONFLICT (hour, version, name) DO UPDATE SET total = tallies.total + excluded.total"""
)
_ABOUT: Final = select(reported).where(
    reported.c.verdict_id.in_(bindparam("ids", expanding=True)), _stands(reported)
)
_RECENT_MISTAKES: Final = (
    select(reported.c.mistake, func.count(reported.c.verdict_id.distinct()))
    .where(reported.c.at >= bindparam("since"), _IS_MISTAKE)
    .group_by(reported.c.mistake)
)


def add(db: Connection, rows: Sequence[ReportedVerdict]) -> None:
    if rows:
        db.execute(_ADD, [row._asdict() for row in rows])


def standing_about(db: Connection, verdict_ids: Collection[int]) -> list[ReportedVerdict]:
    return [ReportedVerdict(*row) for row in db.execute(_ABOUT, {"ids": list(verdict_ids)})]


def reports_about(db: Connection, verdict_ids: Collection[int], dropped: Sequence[Span]) -> Sequence[Any]:
    """Withdrawn ones too, oldest first."""
    query = select(reported, ledger.c.is_spam, shown_status(dropped)).join_from(
        reported, ledger, ledger.c.revision == reported.c.report_id
    )
    return db.execute(query.where(reported.c.verdict_id.in_(verdict_ids)).order_by(reported.c.at)).all()


def mistakes_reported_since(db: Connection, moment: float) -> dict[str, int]:
    return dict(db.execute(_RECENT_MISTAKES, {"since": moment}).all())


def _counted(db: Connection, which: ColumnElement[bool]) -> Counter[TallyKey]:
    """A report counts when it was made; a mistake in the hour and version of its verdict, and only once."""
    column = reported.c
    counts: Counter[TallyKey] = Counter()
    kinds = (_hour(column.at), column.version, column.held, (column.verdict_id == 0).label("lone"))
    reports = select(*kinds, func.count()).where(which, _stands(reported)).group_by(*kinds)
    for hour, version, held, unmatched, total in db.execute(reports):
        for name, applies in (("reports", True), ("held", held), ("unmatched", unmatched)):
            counts[int(hour) * HOUR, version, name] += total * applies
    places = (_hour(column.given_at), column.given_by, column.mistake)
    mistakes = select(*places, func.count(column.verdict_id.distinct())).where(which, _IS_MISTAKE)
    for hour, version, mistake, total in db.execute(mistakes.group_by(*places)):
        counts[int(hour) * HOUR, version, f"{mistake}s"] += total
    return +counts


def _hour(moment: ColumnElement[float]) -> ColumnElement[float]:
    return func.floor(moment / HOUR).label("hour")


def add_counts(db: Connection, counts: Mapping[TallyKey, int]) -> None:
    # Sorted, so that two nodes lock the same rows in the same order.
    rows = [(*key, total) for key, total in sorted(counts.items())]
    db.execute(_ADD_COUNTS, [dict(zip(tallies.c.keys(), row, strict=True)) for row in rows])


def since(db: Connection, moment: float) -> Counter[TallyKey]:
    rows = db.execute(select(tallies).where(tallies.c.hour >= moment).order_by(tallies.c.hour))
    counts = Counter({(hour, version, name): total for hour, version, name, total in rows})
    recent = _counted(db, reported.c.at >= moment)
    return counts + Counter({key: total for key, total in recent.items() if key[0] >= moment})


def drop_before(db: Connection, moment: float) -> None:
    """Also add in the reports that have left the ledger, which can no longer be withdrawn."""
    has_expired = reported.c.report_id <= select(head.c.expired_through).scalar_subquery()
    settled = has_expired & ~exists().where(ledger.c.revision == reported.c.report_id)
    if counts := _counted(db, settled):
        db.execute(delete(reported).where(settled))
        add_counts(db, counts)
    db.execute(delete(tallies).where(tallies.c.hour < moment))
