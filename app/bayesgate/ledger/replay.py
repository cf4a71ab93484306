"""Build any state from the nearest saved one, with just the reports that are not revoked.

Where the text that this needs has expired, ConflictError says what can be done instead.
"""

from collections.abc import Collection, Iterable
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from bayesgate.clock import spelled
from bayesgate.errors import BadTableError, ConflictError
from bayesgate.ledger.lineage import Lineage, Span
from bayesgate.ledger.state import State
from bayesgate.log import log
from bayesgate.store.queries import ledger, reports, revocations, versions
from bayesgate.store.queries.ledger import Head
from bayesgate.store.queries.revocations import Reinstatement
from bayesgate.store.queries.versions import TableStorage, Version


class Plan(NamedTuple):
    lineage: Lineage
    start: Version
    replay: tuple[Span, ...]


def lineage_of(version: Version) -> Lineage:
    return Lineage.from_json(version.lineage)


def load_state(db: Connection, tables: TableStorage, version: Version) -> State:
    return State.from_table(tables.load(db, version), lineage_of(version))


def plan_for(
    db: Connection,
    head: Head,
    lineage: Lineage,
    *,
    prefer: str | None = None,
    damaged: Collection[str] = (),
    reinstating: Reinstatement | None = None,
) -> Plan:
    """`reinstating` is one that is under way, and so not in the ledger yet."""
    on_the_way = [
        Plan(lineage, version, replay)
        for version in versions.listed(db)
        if version.id not in damaged and (replay := lineage.remainder_after(lineage_of(version))) is not None
    ]
    on_the_way.sort(key=lambda plan: (plan.start.id != prefer, _length(plan.replay)))
    revoked = ledger.revoked_steps(db)
    reinstated = revocations.reinstatements(db) + ([reinstating] if reinstating else [])
    for plan in on_the_way:
        if _is_up_to_date(plan.start, revoked, reinstated) and _is_in_reach(db, head, plan):
            return plan
    raise ConflictError(_out_of_reach([plan for plan in on_the_way if _is_in_reach(db, head, plan)], lineage))


def _is_up_to_date(version: Version, revoked: list[tuple[int, int]], reinstated: list[Reinstatement]) -> bool:
    """Whether it holds no report that was revoked since, and lacks none that was reinstated since."""
    held, made = lineage_of(version), version.revision
    return not (
        any(revoked_in > made and held.holds(step) for step, revoked_in in revoked)
        or any(
            each.revoked_in <= made < each.revision and held.overlaps(each.first, each.last)
            for each in reinstated
        )
    )


def _is_in_reach(db: Connection, head: Head, plan: Plan) -> bool:
    expired = head.expired_through
    return all(
        first > expired or reports.needs_no_text(db, first, min(last, expired)) for first, last in plan.replay
    )


def build(db: Connection, tables: TableStorage, plan: Plan, *, as_of: int) -> State:
    state = load_state(db, tables, plan.start)
    reading_of = partial(ledger.reading_of, db)
    for first, last in plan.replay:
        for step in ledger.steps(db, first, last, as_of=as_of):
            state.apply(step, reading_of)
    state.lineage = plan.lineage
    return state


def rebuilt(
    db: Connection, tables: TableStorage, head: Head, plan: Plan, reinstating: Reinstatement | None = None
) -> tuple[Plan, State]:
    """With the marks as they now are. Where the start's table is damaged, an earlier one is tried."""
    damaged: dict[str, BadTableError] = {}
    while True:
        try:
            return plan, build(db, tables, plan, as_of=head.revision + 1)
        except BadTableError as damage:
            damaged[plan.start.id] = damage
            try:
                plan = plan_for(db, head, plan.lineage, damaged=damaged, reinstating=reinstating)
            except ConflictError:
                raise next(iter(damaged.values())) from None


def loaded_or_rebuilt(db: Connection, tables: TableStorage, head: Head, base: Version) -> State:
    """The state that the live model rests on."""
    try:
        plan, state = rebuilt(db, tables, head, Plan(lineage_of(base), base, ()))
    except BadTableError as damage:
        hint = "Run `bayesgate models rollback` or `models activate`, or restore a backup"
        raise BadTableError(f"{damage}. {hint}") from None
    if plan.start != base:
        log("rebuilt", damaged=base.id, start=plan.start.id)
    return state


def _length(replay: Iterable[Span]) -> int:
    return sum(last - first + 1 for first, last in replay)


def _out_of_reach(in_reach: list[Plan], lineage: Lineage) -> str:
    ways = [
        f"activate {lineage.root}, which holds no reports, or a newly trained version, with keep_feedback"
    ]
    if replayable := [plan.start.created_at for plan in in_reach if plan.replay]:
        ways.insert(0, f"revoke only the reports since {spelled(min(replayable))}")
    return (
        "the model cannot be rebuilt with just the reports that stand: the text of the reports to replay has "
        f"expired, or the version to replay them on was deleted. Nothing was changed. "
        f"Instead, {' or '.join(ways)}"
    )
