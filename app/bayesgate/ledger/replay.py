"""Build any state from the nearest saved one, with just the reports that are not revoked.

Where the text that this needs has expired, ConflictError says what can be done instead.
"""

from collections.abc import Callable, Collection
from functools import partial
from typing import Final, NamedTuple

from sqlalchemy import Connection

from bayesgate.clock import spelled
from bayesgate.errors import BadTableError, ConflictError
from bayesgate.ledger import entries
from bayesgate.ledger.change import Site
from bayesgate.ledger.entries import Lineage, without
from bayesgate.ledger.state import State
from bayesgate.log import log
from bayesgate.scoring.classifier import Classifier
from bayesgate.senders.outgoing import judged_by
from bayesgate.store.queries import ledger, reports, versions
from bayesgate.store.queries.ledger import Head, Kind, Span
from bayesgate.store.queries.versions import OUTDATED, TableStorage, Version

_MOST_JUDGED_ANEW: Final = 10_000


class Plan(NamedTuple):
    lineage: Lineage
    start: Version
    replay: tuple[Span, ...]


def plan_for(
    db: Connection, head: Head, lineage: Lineage, *, prefer: str | None = None, avoid: Collection[str] = ()
) -> Plan:
    """The shortest replay, unless the version to `prefer` is a possible start."""
    in_reach = [
        Plan(lineage, version, replay)
        for version in versions.listed(db)
        if version.id not in avoid
        and (replay := lineage.remainder_after(Lineage.of(version))) is not None
        and all(span.first > head.expired_through for span in replay)
    ]
    in_reach.sort(key=lambda plan: (plan.start.id != prefer, sum(b - a + 1 for a, b, _ in plan.replay)))
    for plan in in_reach:
        if is_up_to_date(db, plan.start):
            return plan
    ways = f"activate {lineage.root}, which holds no reports, or a newly trained version, with keep_feedback"
    if firsts := [plan.replay[0].first for plan in in_reach if plan.replay]:
        since = spelled(ledger.time_of_first_step(db, min(firsts)))
        ways = f"revoke only the reports since {since} or {ways}"
    raise ConflictError(
        "the model cannot be rebuilt with just the reports that stand: the text of the reports to replay has "
        f"expired, or the version to replay them on was deleted. Nothing was changed. Instead, {ways}"
    )


def is_up_to_date(db: Connection, version: Version) -> bool:
    """Whether it lacks no report that was reinstated since it was made, and holds none that was revoked."""
    lineage = Lineage.of(version)
    revoked = reports.revoked_after(db, version.revision) if lineage.spans else ()
    return version.revision != OUTDATED and not any(lineage.holds(*entry) for entry in revoked)


def dropped_spans(db: Connection) -> list[Span]:
    """Where the ledger has reports that the live model lacks, since a switch left them behind."""
    site = Site.model_validate_json(ledger.read_head(db).site)
    until_base = Span(1, site.base_revision, frozenset(reports.LESSON_KINDS))
    gaps = without([until_base], Lineage.of(versions.find(db, site.base)).spans)
    return [gap for gap in gaps if ledger.count_steps(db, [gap], gap.kinds)]


def rebuilt(db: Connection, tables: TableStorage, head: Head, plan: Plan) -> tuple[Plan, State]:
    """Where the start's table is damaged, an earlier one is tried."""
    damaged: dict[str, BadTableError] = {}
    while True:
        try:
            state = State.from_table(tables.load(db, plan.start), plan.lineage)
            break
        except BadTableError as damage:
            damaged[plan.start.id] = damage
            try:
                plan = plan_for(db, head, plan.lineage, avoid=damaged)
            except ConflictError:
                raise next(iter(damaged.values())) from None
    kept_of = partial(entries.kept_of, db)
    for span in plan.replay:
        for step in entries.steps(db, span):
            if span.kinds == {Kind.SAMPLE} and not any(state.room):
                break  # only a report makes room, so a rollback need not read months of samples
            state.apply(step, kept_of)
    return plan, state


def loaded_or_rebuilt(db: Connection, tables: TableStorage, head: Head, base: Version) -> State:
    """The state that the live model rests on."""
    try:
        plan, state = rebuilt(db, tables, head, Plan(Lineage.of(base), base, ()))
    except BadTableError as damage:
        hint = "Run `bayesgate models rollback` or `models activate`, or restore a backup"
        raise BadTableError(f"{damage}. {hint}") from None
    if plan.start != base:
        log("rebuilt", damaged=base.id, start=plan.start.id)
    return state


def judge_outgoing_anew(db: Connection, new_classifier: Callable[[], Classifier]) -> bool:
    """Of the outgoing mail that some model took for spam. Gives whether any entry has changed."""
    from bayesgate.tokens.unspelled import unpack_keys  # here, since few commands need compiled code

    classifier, has_changed = None, False
    for revision, detail in ledger.doubted_correspondence(db, _MOST_JUDGED_ANEW):
        classifier = classifier or new_classifier()
        tokens = unpack_keys(bytes.fromhex(detail["tokens"]), classifier.tokenizer)
        if tokens is not None and (judged := judged_by(classifier.verdict(tokens))) != detail["judged"]:
            ledger.set_detail(db, revision, detail | {"judged": judged})
            has_changed = True
    return has_changed
