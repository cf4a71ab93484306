"""Activate a version, or roll back. The state being left is saved first, so a switch loses nothing."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import Connection

from bayesgate.clock import spelled
from bayesgate.errors import BadTableError, ConflictError, DiskFullError
from bayesgate.ledger.change import Change, RollbackTarget
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.lineage import Lineage, Span, without
from bayesgate.ledger.replay import lineage_of, plan_for, rebuilt
from bayesgate.ledger.state import State
from bayesgate.names import SELF
from bayesgate.store.queries import ledger, reports, versions
from bayesgate.store.queries.ledger import Entry, Kind
from bayesgate.store.queries.versions import Version
from bayesgate.versions.trial import try_on_recent_ham


def last_switch(db: Connection) -> Entry | None:
    return reports.last_of(db, (Kind.ACTIVATE, Kind.ROLLBACK, Kind.SAVE))


def revision_of_last_switch(db: Connection) -> int:
    """0 if there has been none."""
    last = last_switch(db)
    return last.revision if last else 0


def require_last_switch(db: Connection, expected: int | None) -> None:
    if expected is None or expected == revision_of_last_switch(db):
        return
    last = last_switch(db)
    if last is None:
        raise ConflictError("nothing was changed: this store has had no switch yet", {"last_switch": 0})
    detail = last.detail or {}
    deed = {
        Kind.ACTIVATE: "already activated {to} in place of {from}",
        Kind.ROLLBACK: "already rolled back from {from} to {to}",
        Kind.SAVE: "saved {version} in the meantime",
    }[Kind(last.kind)].format_map(detail)
    raise ConflictError(
        f"nothing was changed: {last.actor} {deed}, at {spelled(int(last.at))} (revision {last.revision})",
        {"last_switch": last.revision},
    )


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
            "reports_kept": reports.reports_in(change.db, self._carried, self_learned=False),
            "reports_dropped": reports.reports_in(change.db, dropped, self_learned=False),
            "self_learned_dropped": reports.reports_in(change.db, dropped, self_learned=True),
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


class _Place(NamedTuple):
    target: RollbackTarget
    rest: tuple[RollbackTarget, ...]  # the stack that would remain


def activate(
    keeper: Keeper,
    actor: str,
    version_id: str,
    *,
    keep_feedback: bool = False,
    keep_enforcing: bool = False,
    dry_run: bool = False,
    force: bool = False,
    expected_switch: int | None = None,
) -> dict[str, Any]:
    with keeper.changing(actor) as change:
        require_last_switch(change.db, expected_switch)
        target, leaving = versions.find(change.db, version_id), leaving_state(change)
        switch = Switch(change, leaving, target, keep_feedback)
        trial = try_on_recent_ham(keeper, change, leaving.state, switch.state)
        answer = switch.effects(keeper) | {"check": trial}
        if not (force or dry_run):
            _require_no_worse(target, trial)
            if keep_enforcing:
                require_enforcing(answer)
        if not dry_run:
            if left := switch.save_what_is_left():
                change.site = change.site.pushing(left)
            answer["left_as"] = left
            place = RollbackTarget(target.id, target.id)
            answer["last_switch"] = switch.make(Kind.ACTIVATE, place, {"force": force, "left_as": left})
    return answer | {"dry_run": dry_run, "revision": change.head.revision}


def roll_back(
    keeper: Keeper,
    actor: str,
    *,
    keep_feedback: bool = False,
    keep_enforcing: bool = False,
    dry_run: bool = False,
    expected_switch: int | None = None,
    expected_version: str | None = None,
    expected_target: str | None = None,
) -> dict[str, Any]:
    with keeper.changing(actor) as change:
        require_last_switch(change.db, expected_switch)
        _require_live(change, expected_version)
        (target, rest), switch, passed_over = _one_step_back(change, leaving_state(change), keep_feedback)
        if expected_target not in (None, target.version):
            raise ConflictError(f"a rollback would now land on {target.version}, not on the expected target")
        answer = switch.effects(keeper) | {"passed_over": passed_over}
        if not dry_run:
            if keep_enforcing:
                require_enforcing(answer)
            left = None
            with suppress(DiskFullError):  # the brake must work even then; the reports stay in the ledger
                left = switch.save_what_is_left()
            answer["left_as"] = left
            change.site = change.site.changed(stack=rest)
            answer["last_switch"] = switch.make(Kind.ROLLBACK, target, {"left_as": left})
    return answer | {"dry_run": dry_run, "revision": change.head.revision}


def _require_no_worse(target: Version, trial: dict[str, Any]) -> None:
    if trial["worse"]:
        raise ConflictError(
            f"{target.id} would flag {trial['candidate_flags']} of {trial['ham_reports']} recent good "
            f"messages, where the live model flags {trial['live_flags']}; force activates it anyway",
            {"check": trial},
        )


def _require_live(change: Change, expected_version: str | None) -> None:
    site = change.site
    if expected_version not in (None, site.version):
        raise ConflictError(f"{site.version} is live, not the expected version; nothing was rolled back")
    if expected_version and site.rolled_back_in_place:
        raise ConflictError(
            f"the last switch already rolled {site.version} back, to itself without its reports; "
            "to go back further, give expected_switch in place of expected_version"
        )


def _places_back(change: Change) -> Iterator[_Place]:
    """Each place that a rollback may land on, nearest first."""
    stack, activated = change.site.stack, change.site.activated
    for depth in reversed(range(len(stack))):
        yield _Place(stack[depth], stack[:depth])
    yield _Place(RollbackTarget(activated, activated), ())


def _one_step_back(
    change: Change, leaving: Leaving, keep_feedback: bool
) -> tuple[_Place, Switch, list[dict[str, str]]]:
    """The nearest place that really differs, and the nearer versions that can no longer be built."""
    stored = {version.id: version for version in versions.listed(change.db)}
    unusable: dict[str, str] = {}
    for place in _places_back(change):
        version = stored.get(place.target.version)
        if version is None or version.id in unusable or _is_no_step_back(change, leaving, version):
            continue
        try:
            switch = Switch(change, leaving, version, keep_feedback)
        except BadTableError as damage:
            unusable[version.id] = str(damage)
        except ConflictError:
            unusable[version.id] = "a revoke changed its reports, and the text to rebuild it has expired"
        else:
            if not (leaving.state and switch.state.same_as(leaving.state)):
                return place, switch, [{"version": name, "cause": cause} for name, cause in unusable.items()]
    causes = "".join(f". {name} cannot be used: {cause}" for name, cause in unusable.items())
    hint = causes or f". To undo self-learning, revoke the reporter {SELF}"
    raise ConflictError(f"there is no earlier state to roll back to: {change.site.version} stays live{hint}")


def _is_no_step_back(change: Change, leaving: Leaving, version: Version) -> bool:
    """Self-learning goes on all day, and is never the change that the operator means to undo."""
    since = leaving.lineage.remainder_after(lineage_of(version))
    if since is None:
        return False
    # A damaged state is left for any other that can be loaded.
    return reports.is_only_self_learned(change.db, since) if leaving.state else not since
