"""Undo chosen reports, so that the model is that of a store which never received them; and undo that."""

from typing import Any

from bayesgate.errors import ConflictError, InvalidInputError
from bayesgate.ledger.change import Change
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.replay import Plan, plan_for, rebuilt
from bayesgate.store.queries import ledger, revocations
from bayesgate.store.queries.ledger import Kind
from bayesgate.store.queries.reports import Selection, described
from bayesgate.store.queries.revocations import Reinstatement, Tally


def revoke(keeper: Keeper, actor: str, which: Selection, *, dry_run: bool = False) -> dict[str, Any]:
    if which == Selection():
        raise InvalidInputError("say which reports to revoke: give reporter, since, until, id or status")
    with keeper.changing(actor) as change:
        lineage, revision = change.live().lineage, change.next_revision
        # A dry run marks them too, to plan by the marks; with no entry, nothing is committed.
        tally = revocations.revoke(change.db, which, revision)
        newly_revoked = (
            step for step, revoked_in in ledger.revoked_steps(change.db) if revoked_in == revision
        )
        plan = plan_for(change.db, change.head, lineage) if any(map(lineage.holds, newly_revoked)) else None
        # Every report of the period is marked by now, so the rest of the reporter's lie outside it.
        at_any_time = which._replace(since=None, until=None)
        left_out = revocations.unrevoked(change.db, at_any_time) if which.reporter is not None else None
        counts = _counts("revoked", tally)
        if any(tally) and not dry_run:
            _record(change, Kind.REVOKE, plan, counts | described(which))
    return counts | {"outside_period": left_out} | _answer(change, plan, dry_run)


def reinstate(keeper: Keeper, actor: str, which: Selection, *, dry_run: bool = False) -> dict[str, Any]:
    """The model becomes that of a store in which these reports were never revoked."""
    if which == Selection():
        raise InvalidInputError(
            "say which reports to reinstate: give revoke (its revision), reporter, since, until or id"
        )
    with keeper.changing(actor) as change:
        lineage = change.live().lineage
        if expired := revocations.textless(change.db, which):
            raise ConflictError(
                f"the text of {expired:,} of these reports has expired, so they cannot be reinstated. "
                "Nothing was changed. Give `since` to reinstate the newer ones"
            )
        extent = revocations.extent(change.db, which, change.next_revision)
        tally = revocations.reinstate(change.db, which)
        plan = None
        if extent and lineage.overlaps(extent.first, extent.last):
            plan = plan_for(change.db, change.head, lineage, reinstating=extent)
        counts = _counts("reinstated", tally)
        if any(tally) and not dry_run:
            touched = (
                {"revoked_in": extent.revoked_in, "first": extent.first, "last": extent.last}
                if extent
                else {}
            )
            _record(change, Kind.REINSTATE, plan, counts | described(which) | touched, extent)
    return counts | _answer(change, plan, dry_run)


def _counts(verb: str, tally: Tally) -> dict[str, Any]:
    return {verb: tally.reports, "held": tally.held, "correspondents": tally.correspondents}


def _record(
    change: Change,
    kind: Kind,
    plan: Plan | None,
    detail: dict[str, Any],
    reinstating: Reinstatement | None = None,
) -> None:
    if plan:
        plan, state = rebuilt(change.db, change.store.tables, change.head, plan, reinstating)
        change.replace_live(state, change.save("checkpoint", state, plan.start.id))
    change.site = change.site.changed(revokes_revision=change.record(kind, detail=detail))


def _answer(change: Change, plan: Plan | None, dry_run: bool) -> dict[str, Any]:
    return {
        "rebuilt_from": plan.start.id if plan else None,
        "dry_run": dry_run,
        "model_version": change.site.version,
        "revision": change.head.revision,
    }
