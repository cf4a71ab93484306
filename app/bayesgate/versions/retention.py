"""Checkpoints and retention, which bound start-up time, disk, and how long private mail is kept."""

from collections.abc import Iterator
from typing import Final

from bayesgate.clock import DAY, HOUR, now
from bayesgate.ledger.change import Change, LedgerPosition
from bayesgate.ledger.drafts import drafted
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.state import State
from bayesgate.settings import Settings
from bayesgate.store import upkeep
from bayesgate.store.queries import expiry, ledger, tallies, versions
from bayesgate.store.queries.ledger import Kind
from bayesgate.store.queries.versions import Version

_ACTOR: Final = "system"
_NEWEST_CHECKPOINTS: Final = 3
# Older checkpoints are thinned to one for each week, and one for each fifth of the retained reports.
_WEEK: Final = 7 * DAY
_SLICES_OF_RETENTION: Final = 5
_TALLIES_KEPT_FOR: Final = 400 * DAY


def is_checkpoint_due(keeper: Keeper) -> bool:
    live, (head, site) = keeper.current()
    if live.lineage.last_step <= site.base_revision:
        return False
    if head.revision - site.base_revision >= keeper.settings.checkpoint_reports:
        return True
    with keeper.store.database.connect() as db:
        unsaved_since = ledger.first_time_after(db, site.base_revision)
    # A date far in the future comes from a wrong clock, and must not put the checkpoint off.
    return abs(now() - unsaved_since) >= keeper.settings.checkpoint_hours * HOUR


def frozen(keeper: Keeper) -> tuple[State, LedgerPosition]:
    """A copy of the live state, to write out while reports go on."""
    with keeper.turn():
        live, position = keeper.current()
        return live.copy(), position


def checkpoint(keeper: Keeper) -> None:
    state, (head, site) = frozen(keeper)
    with drafted(keeper.store.tables.folder, state, site.version) as draft, keeper.changing(_ACTOR) as change:
        if change.site.base_revision != site.base_revision or not ledger.continues(
            change.db, head, change.head
        ):
            return  # a switch, a restore or another node's checkpoint came first
        saved = change.add_version("checkpoint", draft, state.lineage, as_of=head.revision)
        change.site = change.site.changed(base=saved.id, base_revision=head.revision)
        change.record(Kind.CHECKPOINT, detail={"version": saved.id})


def tidy(keeper: Keeper) -> None:
    settings = keeper.settings
    with keeper.changing(_ACTOR) as change:
        _expire(change, settings)
        for version in list(_spent(versions.listed(change.db), change, settings)):
            change.remove_version(version)
        tallies.drop_before(change.db, now() - _TALLIES_KEPT_FOR)
        change.unlogged = True
    keeper.store.database.forget_deleted()
    upkeep.tidy_folder(keeper.store, retention_days=settings.retention_days)


def _expire(change: Change, settings: Settings) -> None:
    head, base_revision = change.head, change.site.base_revision
    through = expiry.last_due(
        change.db,
        after=head.expired_through,
        made_before=now() - settings.retention_days * DAY,
        up_to=head.revision - settings.retention_reports,
        now=now(),
    )
    if change.live().lineage.last_step > base_revision:
        through = min(through, base_revision)  # the next start replays the rest
    change.head = head._replace(expired_through=max(through, head.expired_through))
    expiry.drop_text(change.db, change.head.expired_through)
    expiry.drop_records(change.db, min(through, head.revision - 2 * settings.retention_reports))


def _spent(stored: list[Version], change: Change, settings: Settings) -> Iterator[Version]:
    """The automatic versions that nothing needs any more."""
    site = change.site
    needed = {site.version, site.base, site.activated, *(name for place in site.stack for name in place)}
    checkpoints = [version for version in stored if version.kind == "checkpoint"]
    needed.update(version.id for version in checkpoints[-_NEWEST_CHECKPOINTS:])
    slice_length = max(1, settings.retention_reports // _SLICES_OF_RETENTION)
    oldest_of_period = {
        (version.created_at // _WEEK, version.revision // slice_length): version.id
        for version in reversed(checkpoints)
        if version.revision >= change.head.expired_through  # else no revoke can start from it
    }
    needed.update(oldest_of_period.values())
    for version in stored:
        is_old = now() - version.created_at > settings.retention_days * DAY
        if version.id not in needed and (version.kind == "checkpoint" or (version.kind == "left" and is_old)):
            yield version
