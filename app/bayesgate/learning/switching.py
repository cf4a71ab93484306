"""Activate a version, or roll back. The state being left is saved first, so neither loses anything."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from bayesgate.errors import BadTableError, ConflictError
from bayesgate.learning.activation_check import try_on_recent_ham
from bayesgate.learning.change import Change
from bayesgate.learning.keeper import Keeper
from bayesgate.learning.lineage import Lineage, Span, without
from bayesgate.learning.rebuilding import Plan, build, lineage_of, plan_for
from bayesgate.learning.site import RollbackTarget
from bayesgate.learning.state import State
from bayesgate.store import ledger, versions
from bayesgate.store.ledger import Kind
from bayesgate.store.versions import Version


class _Leaving(NamedTuple):
    state: State | None  # None if its table is damaged: switching away must still work
    lineage: Lineage


def activate(
    keeper: Keeper,
    actor: str,
    version_id: str,
    *,
    keep_feedback: bool = False,
    dry_run: bool = False,
    force: bool = False,
) -> dict[str, Any]:
    with keeper.changing(actor) as change:
        target, leaving = versions.find(change.db, version_id), _leaving(change)
        plan = _plan(change, target, leaving, keep_feedback=False)
        state = _build(change, plan)
        trial = try_on_recent_ham(keeper, change, leaving.state, state) if leaving.state else None
        if trial and trial["worse"] and not (force or dry_run):
            raise ConflictError(
                f"{target.id} would flag {trial['candidate_flags']} of {trial['ham_reports']} messages "
                f"recently reported as good, where the live model flags {trial['live_flags']}; "
                "force activates it anyway",
                {"check": trial},
            )
        if keep_feedback and not dry_run:
            plan = _plan(change, target, leaving, keep_feedback=True)
            state = _build(change, plan)
        previous = change.site.version
        if not dry_run:
            if left := _keep(change, leaving):
                change.site = change.site.pushing(left)
            detail = {"keep_feedback": keep_feedback, "force": force, "left_as": left}
            _switch(change, Kind.ACTIVATE, RollbackTarget(target.id, target.id), plan, state, detail)
    return {**_answer(change, target.id, previous, dry_run), "check": trial}


def roll_back(
    keeper: Keeper,
    actor: str,
    *,
    keep_feedback: bool = False,
    dry_run: bool = False,
    expected_version: str | None = None,
    expected_target: str | None = None,
) -> dict[str, Any]:
    with keeper.changing(actor) as change:
        previous = change.site.version
        _check_expected(change, expected_version)
        leaving = _leaving(change)
        place, rest, plan, state = _first_that_differs(change, leaving, keep_feedback)
        if expected_target not in (None, place.version):
            raise ConflictError(f"a rollback would now land on {place.version}, not on the expected target")
        if not dry_run:
            detail = {"keep_feedback": keep_feedback, "left_as": _keep(change, leaving)}
            change.site = change.site.changed(stack=rest)
            _switch(change, Kind.ROLLBACK, place, plan, state, detail)
    return _answer(change, place.version, previous, dry_run)


def _check_expected(change: Change, expected_version: str | None) -> None:
    site = change.site
    if expected_version not in (None, site.version):
        raise ConflictError(f"{site.version} is live, not the expected version; nothing was rolled back")
    if expected_version and site.rolled_back_in_place:
        raise ConflictError(
            f"the last switch already rolled {site.version} back, to itself without its reports; "
            "to go back further, give expected_target in place of expected_version"
        )


def _places_back(change: Change) -> Iterator[tuple[RollbackTarget, tuple[RollbackTarget, ...]]]:
    """Each place that a rollback may land on, nearest first, with the stack that would remain."""
    stack, activated = change.site.stack, change.site.activated
    for depth in reversed(range(len(stack))):
        yield stack[depth], stack[:depth]
    yield RollbackTarget(activated, activated), ()


def _first_that_differs(
    change: Change, leaving: _Leaving, keep_feedback: bool
) -> tuple[RollbackTarget, tuple[RollbackTarget, ...], Plan, State]:
    stored = {version.id: version for version in versions.listed(change.db)}
    for place, rest in _places_back(change):
        if place.version not in stored or lineage_of(stored[place.version]) == leaving.lineage:
            continue
        plan = _plan(change, stored[place.version], leaving, keep_feedback)
        state = _build(change, plan)
        if not (leaving.state and state.model.same_as(leaving.state.model)):
            return place, rest, plan, state
    raise ConflictError(f"there is no earlier state to roll back to: {change.site.version} stays live")


def _leaving(change: Change) -> _Leaving:
    try:
        live = change.live()
    except BadTableError:
        base, first = versions.find(change.db, change.site.base), change.site.base_revision + 1
        unsaved = next(ledger.steps(change.db, first, change.head.revision, as_of=change.head.revision), None)
        return _Leaving(
            None, lineage_of(base).followed_by([(first, change.head.revision)] if unsaved else [])
        )
    return _Leaving(live, live.lineage)


def _plan(change: Change, target: Version, leaving: _Leaving, keep_feedback: bool) -> Plan:
    lineage = lineage_of(target)
    if keep_feedback:
        lineage = lineage.followed_by(_reports_to_carry(change, leaving.lineage, lineage))
    return plan_for(change.db, change.head, lineage, prefer=target.id)


def _reports_to_carry(change: Change, left: Lineage, target: Lineage) -> list[Span]:
    """Not the expired ones, which have no text to replay, and no decay, which may be what is being undone."""
    decays = [(revision, revision) for revision in ledger.revisions_of(change.db, Kind.DECAY)]
    return without(left.spans, [(0, change.head.expired_through), *target.spans, *decays])


def _build(change: Change, plan: Plan) -> State:
    return build(change.db, change.store.tables, plan, as_of=change.head.revision)


def _keep(change: Change, leaving: _Leaving) -> str | None:
    """The id of a version that holds the state being left, and that pruning will spare."""
    if leaving.state is None:
        return None
    if leaving.lineage.last_step > change.site.base_revision:
        return change.save("left", leaving.state, change.site.version).id
    base = versions.find(change.db, change.site.base)
    if base.kind == "checkpoint":
        versions.set_kind(change.db, base, "left")
    return base.id


def _switch(
    change: Change, kind: Kind, place: RollbackTarget, plan: Plan, state: State, detail: dict[str, Any]
) -> None:
    previous = change.site.version
    # What had to be replayed is saved, so that other nodes and later starts only load it.
    is_stored = plan.start.id == place.version and not plan.replay
    change.replace_live(state, plan.start if is_stored else change.save("checkpoint", state, place.version))
    change.site = change.site.changed(
        version=place.version,
        activated=place.activated,
        rolled_back_in_place=kind == Kind.ROLLBACK and place.version == previous,
    )
    change.record(kind, detail={"from": previous, "to": place.version, **detail})


def _answer(change: Change, version: str, previous: str, dry_run: bool) -> dict[str, Any]:
    return {
        "model_version": version,
        "previous_version": previous,
        "dry_run": dry_run,
        "revision": change.head.revision,
    }
