"""One move from the live state to a stored version: what it would do, and doing it.

The state being left is saved first, so a switch loses nothing.
"""

from typing import Any, NamedTuple

from bayesgate.errors import BadTableError, ConflictError
from bayesgate.learning.change import Change
from bayesgate.learning.keeper import Keeper
from bayesgate.learning.last_switch import revision_of_last_switch
from bayesgate.learning.lineage import Lineage, Span, without
from bayesgate.learning.rebuilding import lineage_of, plan_for, rebuilt
from bayesgate.learning.site import RollbackTarget
from bayesgate.learning.state import State
from bayesgate.store import ledger, spans, versions
from bayesgate.store.ledger import Kind
from bayesgate.store.versions import Version


class Leaving(NamedTuple):
    state: State | None  # None if its table is damaged: switching away must still work
    lineage: Lineage


def leaving_state(change: Change) -> Leaving:
    try:
        live = change.live()
    except BadTableError:
        base, first = versions.find(change.db, change.site.base), change.site.base_revision + 1
        unsaved = next(ledger.steps(change.db, first, change.head.revision, as_of=change.head.revision), None)
        return Leaving(None, lineage_of(base).followed_by([(first, change.head.revision)] if unsaved else []))
    return Leaving(live, live.lineage)


class Switch:
    """Builds the state that would go live. Nothing changes until `make`."""

    def __init__(self, change: Change, leaving: Leaving, target: Version, keep_feedback: bool) -> None:
        self._change, self._leaving, self._target = change, leaving, target
        self._keep_feedback = keep_feedback
        lineage = lineage_of(target)
        self._carried = self._reports_to_carry(lineage) if keep_feedback else []
        plan = plan_for(change.db, change.head, lineage.followed_by(self._carried), prefer=target.id)
        self._plan, self.state = rebuilt(change.db, change.store.tables, change.head, plan)

    def effects(self, keeper: Keeper) -> dict[str, Any]:
        change, left = self._change, self._leaving
        scoring = keeper.scoring(self.state, change.before)
        was_enforcing = left.state is None or keeper.scoring(left.state, change.before).shortfall is None
        dropped = without(left.lineage.spans, self._plan.lineage.spans)
        return {
            "model_version": self._target.id,
            "previous_version": change.site.version,
            "last_switch": revision_of_last_switch(change.db),
            "enforcing": scoring.shortfall is None,
            "stops_filtering": was_enforcing and scoring.shortfall is not None,
            "notice": scoring.shortfall,
            "threshold": scoring.threshold.probability,
            "threshold_rests_on": scoring.threshold.rests_on,
            "reports_kept": spans.reports_in(change.db, self._carried, self_learned=False),
            "reports_dropped": spans.reports_in(change.db, dropped, self_learned=False),
            "self_learned_dropped": spans.reports_in(change.db, dropped, self_learned=True),
        }

    def save_what_is_left(self) -> str | None:
        """The id of a version that holds the state being left, and that pruning will spare."""
        change, left = self._change, self._leaving
        if left.state is None:
            return None
        if left.lineage.last_step > change.site.base_revision:
            return change.save("left", left.state, change.site.version).id
        base = versions.find(change.db, change.site.base)
        if base.kind == "checkpoint":
            versions.set_kind(change.db, base, "left")
        return base.id

    def make(self, kind: Kind, place: RollbackTarget, detail: dict[str, Any]) -> int:
        change, plan, previous = self._change, self._plan, self._change.site.version
        # What had to be replayed is saved, so that other nodes and later starts only load it.
        is_stored = plan.start.id == place.version and not plan.replay
        base = plan.start if is_stored else change.save("checkpoint", self.state, place.version)
        change.replace_live(self.state, base)
        change.site = change.site.changed(
            version=place.version,
            activated=place.activated,
            rolled_back_in_place=kind == Kind.ROLLBACK and place.version == previous,
        )
        facts = {"from": previous, "to": place.version, "keep_feedback": self._keep_feedback}
        return change.record(kind, detail=facts | detail)

    def _reports_to_carry(self, target: Lineage) -> list[Span]:
        """Not the expired ones, which have no text to replay, and no decay, which may be what is undone."""
        change = self._change
        decays = [(revision, revision) for revision in ledger.revisions_of(change.db, Kind.DECAY)]
        return without(
            self._leaving.lineage.spans, [(0, change.head.expired_through), *target.spans, *decays]
        )


def require_enforcing(effects: dict[str, Any]) -> None:
    if effects["stops_filtering"]:
        raise ConflictError(
            f"with {effects['model_version']}, filtering would stop: {effects['notice']}", effects
        )
