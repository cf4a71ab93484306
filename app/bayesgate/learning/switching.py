"""Activate a version, or roll back. With `keep_enforcing`, a switch that would stop filtering is refused."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from bayesgate.errors import BadTableError, ConflictError
from bayesgate.learning.activation_check import try_on_recent_ham
from bayesgate.learning.change import Change
from bayesgate.learning.keeper import Keeper
from bayesgate.learning.last_switch import require_last_switch
from bayesgate.learning.rebuilding import lineage_of
from bayesgate.learning.site import RollbackTarget
from bayesgate.learning.switch import Leaving, Switch, leaving_state, require_enforcing
from bayesgate.names import SELF
from bayesgate.store import spans, versions
from bayesgate.store.errors import DiskFullError
from bayesgate.store.ledger import Kind
from bayesgate.store.versions import Version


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
    return spans.is_only_self_learned(change.db, since) if leaving.state else not since
