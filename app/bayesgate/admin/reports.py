"""List reports and their reporters, and accept held reports."""

import sys
from statistics import median_low
from typing import Any, Final

from sqlalchemy import Connection

from bayesgate import operations as op
from bayesgate.clock import spelled
from bayesgate.labels import LABELS, label_of
from bayesgate.ledger.entries import Kept, kept_of
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.previews import Preview
from bayesgate.ledger.replay import dropped_spans
from bayesgate.ledger.revoking import selection_of
from bayesgate.names import SELF, folded_name
from bayesgate.operations import Answer, performs
from bayesgate.store.queries import ledger, reports
from bayesgate.store.queries.ledger import Kind, Status
from bayesgate.store.queries.reports import WITHDRAWN, Selection
from bayesgate.store.schema import Entry

_SHOWN_CHARACTERS: Final = 320


@performs(op.Accept)
def accept(keeper: Keeper, asked: op.Accept) -> Answer:
    """Learn held reports, in the order in which they came."""
    which, dry_run = selection_of(asked)._replace(status=Status.HELD), asked.dry_run
    with keeper.changing(asked.actor) as change:
        if waiting := reports.newest(change.db, which, limit=None):
            ledger.amend(change.db, "status", {entry.revision: Status.ACCEPTED for entry in waiting})
            for entry in reversed(waiting):
                copied = {"identity": entry.identity, "is_spam": entry.is_spam, "decay": entry.decay}
                detail = (entry.detail or {}) | {"reporter": entry.actor}
                change.record(Kind.ACCEPT, report_id=entry.revision, detail=detail, **copied)
            change.record(Kind.RELEASE, detail={"accepted": len(waiting), **reports.described(which)})
        preview = Preview(keeper, change, change.rehearsed()).answer() if dry_run else {}
    return {"accepted": len(waiting), "dry_run": dry_run, "revision": change.head.revision} | preview


@performs(op.ListReports)
def list_reports(keeper: Keeper, asked: op.ListReports) -> Answer:
    """People's reports; or, for the reporter SELF, the samples that were learned."""
    which, before, limit = selection_of(asked), asked.before, asked.limit
    labels = labels_of_samples(keeper) if which.reporter == SELF else {}
    with keeper.store.database.connect() as db:
        if which.reporter == SELF:
            learned = _self_learned(labels, db, which)
            page, total = [each for each in learned if before is None or each.revision < before], len(learned)
        else:
            which = which._replace(dropped=dropped_spans(db))
            page = reports.newest(db, which, before=before, limit=limit + 1)
            total = ledger.count(db, which.condition())
        listed = [_listed(entry, kept_of(db, entry.revision)) for entry in page[:limit]]
    return {"reports": listed, "total": total, "next_before": listed[-1]["id"] if len(page) > limit else None}


def _listed(entry: Entry, kept: Kept | None) -> dict[str, Any]:
    reading = kept.reading if kept and kept.content else None
    return {
        "id": entry.revision,
        "at": spelled(entry.at),
        "reporter": entry.actor,
        "label": label_of(bool(entry.is_spam)),
        "status": entry.status,
        "sender": reading and (reading.address or reading.sender).decode()[:_SHOWN_CHARACTERS],
        "subject": reading and reading.subject.decode()[:_SHOWN_CHARACTERS],
        "delivery": None,
        "decay": entry.decay,
        **(entry.detail or {}),
    }


def labels_of_samples(keeper: Keeper) -> dict[int, bool]:
    """The ledger has none: they are the live state's own conclusions."""
    with keeper.turn():
        keeper.deliveries.collect()
        keeper.enter_samples()
        return keeper.current()[0].self_learned()


def _self_learned(labels: dict[int, bool], db: Connection, which: Selection) -> list[Entry]:
    """Those in the live model, and those that were in it when they were revoked."""
    rows = reports.samples(db, which, unless_revoked_from=min(labels, default=sys.maxsize))
    return [
        Entry(id, at, Kind.SAMPLE, SELF, is_spam=label, status=status, decay=1.0, detail={"delivery": logged})
        for id, at, status, revoked_as, logged in rows
        if (label := labels.get(id, revoked_as)) is not None
    ]


_FIGURES: Final = ("reports", "spam", "ham", "held", "held_spam", "revoked", "revoked_spam")
# More than a busy week's mistakes, and several times as many as the typical reporter gave that label.
_FLOOD: Final = 100
_TIMES_TYPICAL: Final = 4
_MOST_NAMED: Final = 10


@performs(op.ListReporters)
def list_reporters(keeper: Keeper, asked: op.ListReporters) -> Answer:
    """`totals` and `standing_out` cover all reporters, also those past the limit."""
    which, labels = selection_of(asked), labels_of_samples(keeper)
    with keeper.store.database.connect() as db:
        which = which._replace(dropped=dropped_spans(db))
        people, learned = reports.reporters(db, which), _self_learned(labels, db, which)
    rows = sorted(people + ([_figures_of(learned)] if learned else []), key=lambda row: -row[asked.order])
    # A trap reports all day, and whoever asks needs no warning of their own review.
    expected = {folded_name(name) for name in (*keeper.settings.spam_traps.split(","), asked.actor)} - {""}
    return {
        "reporters": [
            row | {name: spelled(row[name]) for name in ("first_at", "last_at")}
            for row in rows[: asked.limit]
        ],
        "totals": {"reporters": len(people)} | {name: sum(row[name] for row in people) for name in _FIGURES},
        "standing_out": _standing_out([row for row in people if row["reporter"] not in expected]),
    }


def _figures_of(learned: list[Entry]) -> dict[str, Any]:
    spam = [each for each in learned if each.is_spam]
    revoked, revoked_spam = (sum(each.status in WITHDRAWN for each in some) for some in (learned, spam))
    figures = len(learned), len(spam), len(learned) - len(spam), 0, 0, revoked, revoked_spam
    times = {"first_at": learned[-1].at, "last_at": learned[0].at}
    return {"reporter": SELF, **dict(zip(_FIGURES, figures, strict=True)), **times}


def _standing_out(people: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A row for each reporter and label that stands out, the largest first."""
    found = []
    for label in LABELS:
        for row in sorted(people, key=lambda row: -_counted(row, label))[:_MOST_NAMED]:
            count, typical = _counted(row, label), _typical(people, row, label)
            held = row["held_spam"] if label == "spam" else row["held"] - row["held_spam"]
            # The unnamed are many people, and a lone reporter has no peers: only the cap singles them out.
            if count >= _FLOOD and (held > 0 if typical is None else count >= _TIMES_TYPICAL * typical):
                counts = {str(each): _counted(row, each) for each in LABELS}
                typicals = {f"typical_{each}": _typical(people, row, each) for each in LABELS}
                found.append({"reporter": row["reporter"], "label": label, **counts, **typicals})
    return sorted(found, key=lambda row: -row[row["label"]])


def _typical(people: list[dict[str, Any]], row: dict[str, Any], label: str) -> int | None:
    peers = [_counted(other, label) for other in people if other is not row and other["reporter"]]
    return median_low(peers) if peers and row["reporter"] else None


def _counted(row: dict[str, Any], label: str) -> int:
    revoked = row["revoked_spam"] if label == "spam" else row["revoked"] - row["revoked_spam"]
    return int(row[label] - revoked)
