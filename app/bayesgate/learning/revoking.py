"""Undo chosen reports, so that the model is that of a store which never received them."""

from typing import Any

from bayesgate.errors import InvalidInputError
from bayesgate.learning.feedback import described
from bayesgate.learning.keeper import Keeper
from bayesgate.learning.rebuilding import build, plan_for
from bayesgate.store import ledger, reports
from bayesgate.store.ledger import Kind
from bayesgate.store.reports import Selection


def revoke(keeper: Keeper, actor: str, which: Selection, *, dry_run: bool = False) -> dict[str, Any]:
    if which == Selection():
        raise InvalidInputError("say which reports to revoke: give reporter, since, until, id or status")
    with keeper.changing(actor) as change:
        lineage, revision = change.live().lineage, change.next_revision
        # A dry run marks them too, to plan by the marks; with no entry, nothing is committed.
        revoked = reports.revoke(change.db, which, revision)
        newly_revoked = (
            step for step, revoked_in in ledger.revoked_steps(change.db) if revoked_in == revision
        )
        plan = plan_for(change.db, change.head, lineage) if any(map(lineage.holds, newly_revoked)) else None
        if revoked and not dry_run:
            if plan:
                cleaned = build(change.db, change.store.tables, plan, as_of=revision)
                change.replace_live(cleaned, change.save("checkpoint", cleaned, plan.start.id))
            change.record(Kind.REVOKE, detail={"revoked": revoked, **described(which)})
    return {
        "revoked": revoked,
        "rebuilt_from": plan.start.id if plan else None,
        "dry_run": dry_run,
        "model_version": change.site.version,
        "revision": change.head.revision,
    }
