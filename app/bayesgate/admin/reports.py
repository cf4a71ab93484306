"""List reports and their reporters, accept held reports, and forget single ones."""

from datetime import datetime
from functools import partial
from statistics import median_low
from typing import Any, Final, Literal

from bayesgate.clock import seconds_of, spelled
from bayesgate.errors import ConflictError, NotFoundError
from bayesgate.labels import label_of
from bayesgate.ledger.change import Change
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.state import REMEMBERED_MESSAGES
from bayesgate.mail import Reading, identity, unpack
from bayesgate.names import SELF, folded_name
from bayesgate.store.queries import ledger, reports
from bayesgate.store.queries.ledger import Entry, Kind
from bayesgate.store.queries.reports import Selection as Selection
from bayesgate.store.queries.reports import Status as Status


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
        about = reports.about(change.db, identity(reading))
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
            change.record(Kind.RELEASE, detail={"accepted": len(waiting), **reports.described(which)})
    return {"accepted": len(waiting), "dry_run": dry_run, "revision": change.head.revision}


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


Order = Literal["reports", "spam"]

_FIGURES: Final = ("reports", "spam", "ham", "held", "held_spam", "revoked", "revoked_spam")
# More than a busy week's mistakes, and several times what the typical reporter junked.
_FLOOD: Final = 100
_TIMES_TYPICAL: Final = 4
_MOST_NAMED: Final = 10


def list_reporters(
    keeper: Keeper, which: Selection, *, order: Order = "reports", limit: int = 100
) -> dict[str, Any]:
    """`totals` and `standing_out` cover all reporters, also those past the limit."""
    with keeper.store.database.connect() as db:
        rows = reports.reporters(db, which)
    rows.sort(key=lambda row: -row[order])
    people = [row for row in rows if row["reporter"] != SELF]
    return {
        "reporters": [
            row | {name: spelled(row[name]) for name in ("first_at", "last_at")} for row in rows[:limit]
        ],
        "totals": {"reporters": len(people)} | {name: sum(row[name] for row in people) for name in _FIGURES},
        "standing_out": _standing_out(
            people,
            traps={folded_name(name) for name in keeper.settings.spam_traps.split(",") if name.strip()},
        ),
    }


def _standing_out(people: list[dict[str, Any]], traps: set[str]) -> list[dict[str, Any]]:
    people = sorted((row for row in people if row["reporter"] not in traps), key=_junked, reverse=True)
    found = []
    for row in people[:_MOST_NAMED]:
        peers = [_junked(other) for other in people if other is not row and other["reporter"]]
        # The unnamed are many people, and a lone reporter has no peers: only the cap singles them out.
        typical = median_low(peers) if peers and row["reporter"] else None
        is_unusual = row["held_spam"] > 0 if typical is None else _junked(row) >= _TIMES_TYPICAL * typical
        if _junked(row) >= _FLOOD and is_unusual:
            found.append({"reporter": row["reporter"], "spam": _junked(row), "typical_spam": typical})
    return found


def _junked(row: dict[str, Any]) -> int:
    return int(row["spam"] - row["revoked_spam"])
