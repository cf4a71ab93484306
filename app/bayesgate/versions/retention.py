"""Checkpoints and retention, which bound start-up time, disk, and how long private mail is kept."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Final

from bayesgate.clock import DAY, HOUR, now
from bayesgate.errors import BadTableError, ConflictError, DiskFullError
from bayesgate.ledger.change import Change, drafted
from bayesgate.ledger.entries import Lineage
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.replay import is_up_to_date, rebuilt, starts_for
from bayesgate.settings import Settings
from bayesgate.store.queries import ledger, tallies, versions
from bayesgate.store.queries.ledger import LESSON_KINDS, REPORT_KINDS, Kind
from bayesgate.store.schema import Version

_ACTOR: Final = "system"
_NEWEST_CHECKPOINTS: Final = 3
# Older checkpoints are thinned to one for each week, and one for each fifth of the retained reports.
_WEEK: Final = 7 * DAY
_SLICES_OF_RETENTION: Final = 5
_TALLIES_KEPT_FOR: Final = 400 * DAY
# Expiring writes a table, so it waits until something is overdue by this time, or by this share of reports.
_OVERDUE: Final = HOUR
_SURPLUS: Final = 0.01


def is_checkpoint_due(keeper: Keeper) -> bool:
    live, (head, site) = keeper.current()
    if live.lineage.last_step <= site.base_revision:
        return False
    if head.revision - site.base_revision >= keeper.settings.checkpoint_reports:
        return True
    with keeper.store.database.connect() as db:
        unsaved_since = ledger.time_of_first_step(db, site.base_revision + 1)
    # A date far in the future comes from a wrong clock, and must not put the checkpoint off.
    return abs(now() - unsaved_since) >= keeper.settings.checkpoint_hours * HOUR


def checkpoint(keeper: Keeper) -> None:
    with keeper.turn():
        live, (head, site) = keeper.current()
        state = live.copy()  # to write out while reports go on
    drafting = drafted(keeper.store.tables.folder, state, "checkpoint", site.version)
    with drafting as draft, keeper.changing(_ACTOR) as change:
        is_same_ledger = ledger.continues(change.db, head, change.head)
        if change.site.base_revision != site.base_revision or not is_same_ledger:
            return  # a switch, a restore or another node's checkpoint came first
        saved = change.add_version(draft, revision=head.revision)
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
    keeper.store.tidy(retention_days=settings.retention_days)


def _expire(change: Change, settings: Settings) -> None:
    db, head, base_revision = change.db, change.head, change.site.base_revision

    def last_due(seconds: float, reports: float) -> int:
        up_to = ledger.last_surplus(db, LESSON_KINDS, int(reports))
        last = ledger.last_due(
            db, after=head.expired_through, made_before=now() - seconds, up_to=up_to, now=now()
        )
        # The next start replays what came after the base.
        return min(last, base_revision) if change.live().lineage.last_step > base_revision else last

    seconds, reports = settings.retention_days * DAY, settings.retention_reports
    if last_due(seconds + min(_OVERDUE, seconds), reports * (1 + _SURPLUS)) > head.expired_through:
        through = last_due(seconds, reports)
        change.site = change.site.changed(horizons=tuple(_horizons(change, through)))
        change.head = change.head._replace(expired_through=through)
    through = change.head.expired_through
    # Held reports have no cap, so they are counted apart: else one user's flood would expire everybody's.
    ledger.drop_text(db, through, held_through=ledger.last_surplus(db, [Kind.HELD], reports))
    reports_through = ledger.last_surplus(db, REPORT_KINDS, 2 * reports)
    # The newest entry stays, since other nodes check the chain by it.
    ledger.drop_records(db, reports_through=reports_through, samples_through=min(through, head.revision - 1))


def _horizons(change: Change, through: int) -> Iterator[str]:
    """Save the live state, and the one a rollback leads to, as far as `through`.

    A revoke can then start there, and so reaches every report whose text is left.
    """
    db, tables = change.db, change.store.tables
    previous = [versions.find(db, place.version) for place in change.site.stack[-1:]]
    for whole in (change.live().lineage, *map(Lineage.of, previous)):
        with suppress(BadTableError, ConflictError, DiskFullError):  # text must expire all the same
            start = next(starts_for(db, lineage := whole.through(through)))
            if Lineage.of(start) != lineage:
                with drafted(tables.folder, rebuilt(db, tables, lineage)[1], "checkpoint", start.id) as draft:
                    start = change.add_version(draft, revision=change.head.revision)
            yield start.id


def _spent(stored: list[Version], change: Change, settings: Settings) -> Iterator[Version]:
    """The automatic versions that nothing needs any more."""
    site = change.site
    needed = {site.version, site.base, site.activated, *site.horizons, *chain(*site.stack)}
    checkpoints = [version for version in stored if version.kind == "checkpoint"]
    needed.update(version.id for version in checkpoints[-_NEWEST_CHECKPOINTS:])
    slice_length = max(1, settings.retention_reports // _SLICES_OF_RETENTION)
    # No replay can start from one that holds a revoked report, so it must not displace one that does not.
    oldest_of_period = {
        (each.created_at // _WEEK, each.revision // slice_length, is_up_to_date(change.db, each)): each.id
        for each in reversed(checkpoints)
        if Lineage.of(each).last_step > change.head.expired_through  # else the horizon is nearer
    }
    needed.update(oldest_of_period.values())
    for version in stored:
        is_old = now() - version.created_at > settings.retention_days * DAY
        if version.id not in needed and (version.kind == "checkpoint" or (version.kind == "left" and is_old)):
            yield version
