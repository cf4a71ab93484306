"""Take reports, hold back those that may not teach yet, and forget single ones."""

from datetime import datetime
from typing import Any, Final, NamedTuple

from app.errors import ConflictError, NotFoundError
from app.mail import Reading, identity, pack
from app.service.change import Change
from app.service.judge import Label, label_of
from app.service.keeper import Keeper
from app.service.moments import DAY, now, seconds_of, spelled
from app.service.state import REMEMBERED_MESSAGES
from app.store import ledger, reports
from app.store.ledger import Entry, Kind, Step
from app.store.reports import Selection, Status

MAX_REPORTER_LENGTH: Final = 320  # the longest mail address


class Report(NamedTuple):
    reading: Reading
    label: Label
    reporter: str = ""
    decay: float | None = None
    trusted: bool = False  # sent with the admin token, which has no cap
    request_id: str | None = None


_HELD_BECAUSE: Final = {
    "learning": "learning is off; the report is kept for the operator to accept or revoke",
    "cap": "the daily cap is reached; the report is kept for the operator to accept or revoke",
}


def reporter_name(given: str) -> str:
    """A gateway passes on whatever its user is called; the ledger takes printable text."""
    return "".join(c if c.isprintable() else "\ufffd" for c in given.strip()[:MAX_REPORTER_LENGTH])


def selecting(
    reporter: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    id: int | None = None,
    status: str | None = None,
) -> Selection:
    return Selection(reporter and reporter_name(reporter), seconds_of(since), seconds_of(until), id, status)


def report(keeper: Keeper, sent: Report) -> dict[str, Any]:
    with keeper.turn():
        with keeper.changing(sent.reporter) as change:
            live = change.live()
            tokens = live.model.tokenizer.tokenize(sent.reading)
            before = keeper.judge(live, change.before).verdict(tokens)
            outcome = _record(keeper, change, sent, before["spam_probability"])
        after = keeper.judge(*keeper.current()).verdict(tokens)
    if after["revision"] > before["revision"]:
        keeper.tally.count_report(before["model_version"], sent.label, outcome["status"], before["label"])
    return {
        **outcome,
        "label": sent.label,
        "spam_probability_before": before["spam_probability"],
        "spam_probability_after": after["spam_probability"],
        "enforcing": after["enforcing"],
        "model_version": after["model_version"],
        "revision": after["revision"],
    }


def _record(keeper: Keeper, change: Change, sent: Report, probability: float) -> dict[str, Any]:
    message, is_spam = identity(sent.reading), sent.label == "spam"
    effect = change.live().effect_of(message, is_spam)
    held_because = _reason_to_hold(keeper, change, sent)
    if first := _sent_before(change, sent, message, effect == Status.DUPLICATE, bool(held_because)):
        return {
            "id": first.revision,
            "status": Status.HELD if first.status == Status.HELD else Status.DUPLICATE,
        }
    report_id, content = change.next_revision, pack(sent.reading)
    decay = sent.decay or keeper.policy(change.site).decay
    change.record(
        Kind.HELD if held_because else Kind.REPORT,
        report_id=report_id,
        identity=message,
        is_spam=is_spam,
        decay=decay,
        status=Status.HELD if held_because else effect,
        request_id=sent.request_id,
        detail={"model_version": change.site.version, "spam_probability_before": probability},
    )
    ledger.keep_reading(change.db, report_id, content)
    if held_because:
        return {"id": report_id, "status": Status.HELD, "notice": _HELD_BECAUSE[held_because]}
    change.only_step = Step(report_id, Kind.REPORT, report_id, message, is_spam, decay, content)
    return {"id": report_id, "status": effect}


def _reason_to_hold(keeper: Keeper, change: Change, sent: Report) -> str | None:
    if not keeper.policy(change.site).learning:
        return "learning"
    if sent.trusted:
        return None
    cap = keeper.settings.reporter_daily_cap if sent.reporter else keeper.settings.anonymous_daily_cap
    return "cap" if reports.taught_since(change.db, sent.reporter, now() - DAY, enough=cap) >= cap else None


def _sent_before(
    change: Change, sent: Report, message: bytes, is_known: bool, would_wait: bool
) -> Entry | None:
    """The entry that this report merely repeats, so that a retry adds nothing to the ledger."""
    is_spam = sent.label == "spam"
    if sent.request_id and (first := reports.by_request(change.db, sent.request_id)):
        if (first.identity, first.is_spam, first.actor) != (message, is_spam, sent.reporter):
            raise ConflictError(f"this request_id was used for another report, number {first.revision}")
        return first
    if not (is_known or would_wait):
        return None
    votes = change.live().votes_on(message) if is_known else {}
    for last in reports.by_reporter(change.db, message, sent.reporter)[-1:]:
        if last.is_spam == is_spam and (
            last.revision in votes or (would_wait and last.status == Status.HELD)
        ):
            return last
    return None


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
        forgotten = [
            _forget(change, entry) for entry in reports.by_reporter(change.db, identity(reading), reporter)
        ]
    return any(forgotten)


def _forget(change: Change, entry: Entry) -> bool:
    counts = entry.revision in change.live().votes_on(entry.identity)
    if not (entry.status == Status.HELD or (counts and ledger.reading_of(change.db, entry.revision))):
        return False
    reports.set_status(change.db, Selection(id=entry.revision), Status.FORGOTTEN)
    change.record(
        Kind.FORGET, report_id=entry.revision, identity=entry.identity, detail={"id": entry.revision}
    )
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
                change.record(Kind.ACCEPT, report_id=entry.revision, **copied)
            change.record(Kind.RELEASE, detail={"accepted": len(waiting), **described(which)})
    return {"accepted": len(waiting), "dry_run": dry_run, "revision": change.head.revision}


def described(which: Selection) -> dict[str, Any]:
    """A selection as the history shows it."""
    times = {
        name: spelled(at) for name, at in (("since", which.since), ("until", which.until)) if at is not None
    }
    return {
        name: value for name, value in (("reporter", which.reporter), ("id", which.id)) if value is not None
    } | times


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


def list_reporters(keeper: Keeper, which: Selection, *, limit: int = 100) -> dict[str, Any]:
    with keeper.store.database.connect() as db:
        rows = reports.reporters(db, which, limit=limit)
    return {
        "reporters": [row | {name: spelled(row[name]) for name in ("first_at", "last_at")} for row in rows]
    }
