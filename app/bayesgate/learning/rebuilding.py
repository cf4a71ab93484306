"""Build any state from the nearest saved one, without the reports that were revoked.

Where the text that this needs has expired, ConflictError says what can be done instead.
"""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from bayesgate.clock import spelled
from bayesgate.errors import ConflictError
from bayesgate.learning.lineage import Lineage, Span
from bayesgate.learning.state import State
from bayesgate.store import ledger, versions
from bayesgate.store.ledger import Head
from bayesgate.store.versions import TableStorage, Version


class Plan(NamedTuple):
    lineage: Lineage
    start: Version
    replay: tuple[Span, ...]


def lineage_of(version: Version) -> Lineage:
    return Lineage.from_json(version.lineage)


def load_state(db: Connection, tables: TableStorage, version: Version) -> State:
    return State.from_table(tables.load(db, version), lineage_of(version))


def plan_for(
    db: Connection, head: Head, lineage: Lineage, *, prefer: str | None = None, avoid: str | None = None
) -> Plan:
    on_the_way = [
        Plan(lineage, version, replay)
        for version in versions.listed(db)
        if version.id != avoid and (replay := lineage.remainder_after(lineage_of(version))) is not None
    ]
    on_the_way.sort(key=lambda plan: (plan.start.id != prefer, _length(plan.replay)))
    in_reach = [plan for plan in on_the_way if all(first > head.expired_through for first, _ in plan.replay)]
    revoked = ledger.revoked_steps(db)
    for plan in in_reach:
        held = lineage_of(plan.start)
        if not any(revoked_in > plan.start.revision and held.holds(step) for step, revoked_in in revoked):
            return plan
    raise ConflictError(_out_of_reach(in_reach, lineage))


def build(db: Connection, tables: TableStorage, plan: Plan, *, as_of: int) -> State:
    state = load_state(db, tables, plan.start)
    reading_of = partial(ledger.reading_of, db)
    for first, last in plan.replay:
        for step in ledger.steps(db, first, last, as_of=as_of):
            state.apply(step, reading_of)
    state.lineage = plan.lineage
    return state


def _length(spans: Iterable[Span]) -> int:
    return sum(last - first + 1 for first, last in spans)


def _out_of_reach(in_reach: list[Plan], lineage: Lineage) -> str:
    ways = [
        f"activate {lineage.root}, which holds no reports, or a newly trained version, with keep_feedback"
    ]
    if replayable := [plan.start.created_at for plan in in_reach if plan.replay]:
        ways.insert(0, f"revoke only the reports since {spelled(min(replayable))}")
    return (
        "the model cannot be rebuilt without the revoked reports: the text of the reports to replay has "
        f"expired, or the version to replay them on was deleted. Nothing was changed. "
        f"Instead, {' or '.join(ways)}"
    )
