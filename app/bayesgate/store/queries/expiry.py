"""Expire the text of old reports and the keys of old samples, and later their records."""

from sqlalchemy import Connection, delete, exists, func, select, update

from bayesgate.store.queries.ledger import REPORT_KINDS, SAMPLE_KINDS, Kind
from bayesgate.store.queries.reports import Status
from bayesgate.store.schema import ledger, readings


def last_surplus(db: Connection, keep: int) -> int:
    """The newest report that is not among the newest `keep`, or 0."""
    newest = select(ledger.c.revision).where(ledger.c.kind.in_(REPORT_KINDS))
    return db.scalar(newest.order_by(ledger.c.revision.desc()).offset(keep).limit(1)) or 0


def last_due(db: Connection, *, after: int, made_before: float, up_to: int, now: float) -> int:
    """The newest report or sample past `after` that is older than a time, or at most at revision `up_to`."""
    last = _last_old(db, max(after, up_to), made_before, now)
    due = select(func.max(ledger.c.revision)).where(ledger.c.kind.in_((*REPORT_KINDS, *SAMPLE_KINDS)))
    return max(after, db.scalar(due.where(ledger.c.revision <= last)) or 0)


def _last_old(db: Connection, after: int, made_before: float, now: float) -> int:
    """Where old entries end and young ones begin.

    A wrong clock may have dated some too early or too late, so this is the place that most dates agree
    with. A date in the future says nothing.
    """
    newer = ledger.c.revision > after
    last_old = db.scalar(select(func.max(ledger.c.revision)).where(newer, ledger.c.at < made_before)) or 0
    dated = select(ledger.c.revision, ledger.c.at).where(
        newer, ledger.c.revision <= last_old, ledger.c.at <= now
    )
    best, best_lead, lead = after, 0, 0
    for revision, at in db.execute(dated.order_by(ledger.c.revision)):
        lead += 1 if at < made_before else -1
        if lead > best_lead:
            best, best_lead = revision, lead
    return best


def drop_text(db: Connection, through: int) -> None:
    """Text stays while a newer entry is about the same message: replaying that one may need it."""
    newer = ledger.alias("newer")
    still_needed = exists().where(
        ledger.c.revision == readings.c.report_id,
        newer.c.identity == ledger.c.identity,
        newer.c.revision > through,
        newer.c.kind.not_in(SAMPLE_KINDS),
    )
    db.execute(delete(readings).where(readings.c.report_id <= through, ~still_needed))
    db.execute(
        update(ledger)
        .where(ledger.c.kind == Kind.HELD, ledger.c.status == Status.HELD, ledger.c.revision <= through)
        .values(status=Status.FORGOTTEN)
    )


def drop_records(db: Connection, *, reports_through: int, samples_through: int) -> None:
    """Revoked ones stay, so that a version which holds them is never taken for a clean one."""
    db.execute(
        delete(ledger).where(
            ledger.c.revision <= samples_through,
            (ledger.c.revision <= reports_through) | ledger.c.kind.in_(SAMPLE_KINDS),
            ledger.c.report_id.is_not(None),
            ledger.c.revoked_in.is_(None),
            ~exists().where(readings.c.report_id == ledger.c.revision),
        )
    )
