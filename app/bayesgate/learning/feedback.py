"""List reports, accept held ones, and forget single ones."""

from datetime import datetime
from functools import partial
from typing import Any

from bayesgate.clock import seconds_of, spelled
from bayesgate.errors import ConflictError, NotFoundError
from bayesgate.labels import label_of
from bayesgate.learning.change import Change
from bayesgate.learning.keeper import Keeper
from bayesgate.learning.state import REMEMBERED_MESSAGES
from bayesgate.mail import Reading, identity, unpack
from bayesgate.names import folded_name
from bayesgate.store import earlier_reports, ledger, reports
from bayesgate.store.ledger import Entry, Kind
from bayesgate.store.reports import Selection as Selection
from bayesgate.store.reports import Status as Status


def selecting(
    reporter: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    id: int | None = None,
    status: str | None = None,
) -> Selection:
    return Selection(reporter and folded_name(reporter), seconds_of(since), seconds_of(until), id, status)


def forget(keeper: Keeper, actor: str, report_id: int) -> dict[str, Any]:
    with keeper.changing(actor) as change:
        found = reports.newest(change.db, Selection(id=report_id), limit=1)
        if not found:
            raise NotFoundError(f"there is no report {report_id}")
        if not _forget(change, found[0]):
            raise ConflictError(
                f"the live model cannot forget report {report_id}: it was forgotten, revoked or rolled back, "
                f"its text has expired, or {REMEMBERED_MESSAGES:,} messages were learned since. "
                "An old report can still be revoked by its id"
            )
    return {"id": report_id, "status": Status.FORGOTTEN, "revision": change.head.revision}


def retract(keeper: Keeper, reading: Reading, reporter: str) -> bool:
    """Forget one reporter's reports of a message. Other reporters' votes stay."""
    with keeper.changing(reporter) as change:
        about = earlier_reports.about(change.db, identity(reading))
        forgotten = [
            _forget(change, each) for each in about if each.actor == reporter and not each.revoked_in
        ]
    return any(forgotten)


def _forget(change: Change, entry: Entry) -> bool:
    live, detail = change.live(), {"id": entry.revision}
    if entry.status != Status.HELD:
        reading_of = partial(ledger.reading_of, change.db)
        if entry.revision not in live.votes_on(entry.identity) or not (content := reading_of(entry.revision)):
            return False
        if live.counted_tokens(live.taught[entry.identity or b""], reading_of, unpack(content)) is None:
            raise ConflictError(
                f"report {entry.revision} cannot be forgotten exactly: its message was counted by another "
                "version of the tokenizer, or from a copy that has expired. Revoke it by its id"
            )
        detail |= {name: value for name, value in (entry.detail or {}).items() if name == "for"}
    reports.set_status(change.db, Selection(id=entry.revision), Status.FORGOTTEN)
    change.record(Kind.FORGET, report_id=entry.revision, identity=entry.identity, detail=detail)
    return True


def accept(keeper: Keeper, actor: str, which: Selection, *, dry_run: bool = False) -> dict[str, Any]:
    """Learn held reports, in the order in which they came."""
    which = which._replace(status=Status.HELD)
    with keeper.changing(actor) as change:
        waiting = reports.newest(change.db, which, limit=None)
        if waiting and not dry_run:
            reports.set_status(change.db, which, Status.ACCEPTED)
            for entry in reversed(waiting):
                copied = {"identity": entry.identity, "is_spam": entry.is_spam, "decay": entry.decay}
                detail = (entry.detail or {}) | {"reporter": entry.actor}
                change.record(Kind.ACCEPT, report_id=entry.revision, detail=detail, **copied)
            change.record(Kind.RELEASE, detail={"accepted": len(waiting), **described(which)})
    return {"accepted": len(waiting), "dry_run": dry_run, "revision": change.head.revision}


def described(which: Selection) -> dict[str, Any]:
    """A selection as the history shows it."""
    times = {
        name: spelled(at) for name, at in (("since", which.since), ("until", which.until)) if at is not None
    }
    fields = {"reporter": which.reporter, "id": which.id, "status": which.status}
    return {name: value for name, value in fields.items() if value is not None} | times


def list_reports(
    keeper: Keeper, which: Selection, *, before: int | None = None, limit: int = 100
) -> dict[str, Any]:
    with keeper.store.database.connect() as db:
        page = reports.newest(db, which, before=before, limit=limit + 1)
        total = reports.count(db, which)
    listed = [
        {
            "id": entry.revision,
            "at": spelled(entry.at),
            "reporter": entry.actor,
            "label": label_of(entry.is_spam),
            "status": entry.status,
            "decay": entry.decay,
            **(entry.detail or {}),
        }
        for entry in page[:limit]
    ]
    return {"reports": listed, "total": total, "next_before": listed[-1]["id"] if len(page) > limit else None}
