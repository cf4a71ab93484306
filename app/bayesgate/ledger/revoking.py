"""Undo chosen reports, so that the model is that of a store which never received them; and undo that.

Forgetting is the revoke of one report, and retracting is that of a reporter's own.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from bayesgate import operations as op
from bayesgate.clock import seconds_of
from bayesgate.errors import ConflictError, InvalidInputError, NotFoundError
from bayesgate.ledger.change import Change
from bayesgate.ledger.entries import Lineage
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.previews import Preview
from bayesgate.ledger.replay import dropped_spans, rebuilt, starts_for
from bayesgate.log import log
from bayesgate.mail import Reading, identity
from bayesgate.names import folded_name
from bayesgate.operations import Answer, performs
from bayesgate.store.queries import ledger, reports, versions
from bayesgate.store.queries.ledger import Kind, Status
from bayesgate.store.queries.reports import WITHDRAWN, Selection, described
from bayesgate.store.schema import Entry


def selection_of(asked: op.WhichReports) -> Selection:
    reporter = asked.reporter and folded_name(asked.reporter)
    return Selection(reporter, seconds_of(asked.since), seconds_of(asked.until), asked.id, asked.status)


@performs(op.Revoke)
def revoke(keeper: Keeper, asked: op.Revoke) -> Answer:
    if (which := selection_of(asked)) == Selection():
        raise InvalidInputError("say which reports to revoke: give reporter, since, until, id or status")
    with keeper.changing(asked.actor) as change:
        marked = _mark(change, which, Status.REVOKED)
        # Every report of the period is marked by now, so the rest of the reporter's lie outside it.
        at_any_time = which._replace(since=None, until=None)
        left_out = reports.unrevoked(change.db, at_any_time) if which.reporter is not None else None
        answer = _rebuild(change, Kind.REVOKE, marked, described(which), keeper, asked.dry_run)
    return answer | {"outside_period": left_out}


@performs(op.Reinstate)
def reinstate(keeper: Keeper, asked: op.Reinstate) -> Answer:
    """The model becomes that of a store in which these reports were never revoked."""
    if (which := selection_of(asked)._replace(revoked_in=asked.revoke)) == Selection():
        raise InvalidInputError(
            "say which reports to reinstate: give revoke (its revision), reporter, since, until or id"
        )
    with keeper.changing(asked.actor) as change:
        change.live()  # before the marks change, by which it would be loaded
        if expired := reports.textless(change.db, which):
            raise ConflictError(
                f"the text of {expired:,} of these reports has expired, so they cannot be reinstated. "
                "Nothing was changed. Give `since` to reinstate the newer ones"
            )
        revoked_in, marked = reports.reinstate(change.db, which)
        if restored := [each.revision for each in marked if each.kind != Kind.CORRESPONDENTS]:
            made_without = range(revoked_in, change.next_revision + 1)
            versions.outdate(change.db, made_without, min(restored), max(restored))
        return _rebuild(change, Kind.REINSTATE, marked, described(which), keeper, asked.dry_run)


@performs(op.Forget)
def forget(keeper: Keeper, asked: op.Forget) -> Answer:
    report_id, which = asked.id, Selection(id=asked.id)
    with keeper.changing(asked.actor) as change:
        if not (found := reports.with_id(change.db, report_id)):
            raise NotFoundError(f"there is no report {report_id}")
        if found.status in WITHDRAWN:
            raise ConflictError(f"report {report_id} is already {found.status}")
        _rebuild(change, Kind.REVOKE, _mark(change, which, Status.FORGOTTEN), described(which))
    return {"id": report_id, "status": Status.FORGOTTEN, "revision": change.head.revision}


def retract(keeper: Keeper, reading: Reading, reporter: str) -> bool:
    """Forget one reporter's reports of a message. Other reporters' votes stay."""
    with keeper.changing(reporter) as change:
        about = reversed(reports.about(change.db, [identity(reading)]))
        own = [each.revision for each in about if each.actor == reporter and _can_go(change, each)]
        for report_id in own:
            reports.mark(change.db, Selection(id=report_id), Status.FORGOTTEN, revoked_in=None)
            change.site = change.site.changed(retracted=(*change.site.retracted, report_id))
            change.unlogged = True
    revoke_retracted(keeper)
    return bool(own)


def revoke_retracted(keeper: Keeper) -> None:
    """Take the retracted reports out of the model, unless that has lately had its share of the time."""
    with keeper.turn():
        if not keeper.current()[1].site.retracted or keeper.retracting.is_spent():
            return
        began = time.monotonic()
        try:
            with keeper.changing("system") as change:
                ids = _take_retracted(change)
                marked = [each for id in ids for each in _mark(change, Selection(id=id), Status.FORGOTTEN)]
                _rebuild(change, Kind.REVOKE, marked, {"retracted": ids})
        except ConflictError as refusal:  # what the rebuild needs went while they waited
            with keeper.changing("system") as change:
                log("retractions_failed", reports=_take_retracted(change), cause=str(refusal))
        finally:
            keeper.retracting.spend(time.monotonic() - began)


def _take_retracted(change: Change) -> list[int]:
    ids, change.unlogged = list(change.site.retracted), True
    change.site = change.site.changed(retracted=())
    return ids


def _can_go(change: Change, report: Entry) -> bool:
    """Whether it stands, and the live model can be rebuilt without it."""
    if report.status not in WITHDRAWN and report.revision > change.head.expired_through:
        with suppress(ConflictError):
            starts = map(Lineage.of, starts_for(change.db, change.live().lineage))
            return not all(start.holds(report.revision, report.kind) for start in starts)
    return False


def _mark(change: Change, which: Selection, status: Status) -> list[Entry]:
    """A sample keeps the label that it was learned by, to show what was taken out."""
    live = change.live()
    if which.status:
        which = which._replace(dropped=dropped_spans(change.db))
    marked = reports.mark(change.db, which, status, revoked_in=change.next_revision)
    learned = live.self_learned() if any(each.kind == Kind.SAMPLE for each in marked) else {}
    labels = {each.revision: learned.get(each.revision) for each in marked if each.kind == Kind.SAMPLE}
    ledger.amend(change.db, "is_spam", labels)
    return [each._replace(is_spam=labels.get(each.revision, each.is_spam)) for each in marked]


def _rebuild(
    change: Change,
    kind: Kind,
    marked: Sequence[Entry],
    detail: dict[str, Any],
    previewing: Keeper | None = None,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Build the state that the changed marks call for. A dry run records nothing, so nothing is committed."""
    lineage, start, state = change.live().lineage, None, None
    messages = sum(each.kind != Kind.ACCEPT and each.is_spam is not None for each in marked)
    counts = {
        "revoked" if kind == Kind.REVOKE else "reinstated": messages,
        "held": sum(Status.HELD in (each.status, each.former_status) for each in marked),
        "correspondents": sum(each.kind == Kind.CORRESPONDENTS for each in marked),
    }
    if any(lineage.holds(each.revision, each.kind) for each in marked):
        start, state = rebuilt(change.db, change.store.tables, lineage)
    effects = Preview(previewing, change, state).answer() if previewing else {}
    if start and state and not dry_run:
        change.replace_live(state, change.save("checkpoint", state, start.id))
    if marked and not dry_run:
        revision = change.record(kind, detail=counts | detail)
        if counts["correspondents"]:  # reading them all again takes seconds on a large site
            change.site = change.site.changed(revokes_revision=revision)
    effects |= {"rebuilt_from": start.id if start else None, "dry_run": dry_run}
    return counts | effects | {"model_version": change.site.version, "revision": change.head.revision}
