"""Build any state from the nearest saved one, with just the reports that are not revoked.

Where the text that this needs has expired, ConflictError says what can be done instead.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Final

from sqlalchemy import Connection

from bayesgate.clock import spelled
from bayesgate.errors import BadTableError, ConflictError
from bayesgate.ledger import entries
from bayesgate.ledger.change import LedgerPosition
from bayesgate.ledger.entries import Lineage, without
from bayesgate.ledger.state import State
from bayesgate.log import log
from bayesgate.scoring.classifier import Classifier
from bayesgate.senders.outgoing import judged_by
from bayesgate.store.queries import ledger, reports, versions
from bayesgate.store.queries.ledger import LESSON_KINDS, Kind, Span
from bayesgate.store.queries.versions import OUTDATED, TableStorage
from bayesgate.store.schema import Version

_MOST_JUDGED_ANEW: Final = 10_000


def starts_for(db: Connection, lineage: Lineage, prefer: str | None = None) -> Iterator[Version]:
    """The versions on which a replay gives this state: the one to `prefer`, then the nearest first.

    Raises ConflictError when there is no further one.
    """
    expired, in_reach = ledger.read_head(db).expired_through, []
    for version in versions.listed(db):
        replay = lineage.remainder_after(Lineage.of(version))
        if replay is not None and all(span.first > expired for span in replay):
            in_reach.append((version, replay))
    in_reach.sort(key=lambda each: (each[0].id != prefer, sum(b - a + 1 for a, b, _ in each[1])))
    yield from (version for version, _ in in_reach if is_up_to_date(db, version))
    ways = f"activate {lineage.root}, which holds no reports, or a newly trained version, with keep_feedback"
    if firsts := [replay[0].first for _, replay in in_reach if replay]:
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
    site = LedgerPosition.of(ledger.read_head(db)).site
    until_base = Span(1, site.base_revision, frozenset(LESSON_KINDS))
    gaps = without([until_base], Lineage.of(versions.find(db, site.base)).spans)
    return [gap for gap in gaps if ledger.count_steps(db, [gap], gap.kinds)]


def rebuilt(
    db: Connection, tables: TableStorage, lineage: Lineage, prefer: str | None = None
) -> tuple[Version, State]:
    """Also gives the version that it started from. Where a table is damaged, an earlier one is tried."""
    damage = None
    try:
        for start in starts_for(db, lineage, prefer):
            try:
                state = State.from_table(tables.load(db, start), lineage)
                break
            except BadTableError as found:
                damage = damage or found
    except ConflictError as refusal:
        raise damage or refusal from None
    kept_of = partial(entries.kept_of, db)
    for span in lineage.remainder_after(Lineage.of(start)) or ():
        has_only_samples = span.kinds == {Kind.SAMPLE}
        for step in entries.steps(db, span, state.model.tokenizer):
            if has_only_samples and not any(state.room):
                break  # only a report makes room, so a rollback need not read months of samples
            state.apply(step, kept_of)
    return start, state


def loaded_or_rebuilt(db: Connection, tables: TableStorage, base: Version) -> State:
    """The state that the live model rests on."""
    try:
        return State.from_table(tables.load(db, base), Lineage.of(base))
    except BadTableError as damage:
        with suppress(BadTableError, ConflictError):
            start, state = rebuilt(db, tables, Lineage.of(base))
            log("rebuilt", damaged=base.id, start=start.id)
            return state
        hint = "Run `bayesgate models rollback` or `models activate`, or restore a backup"
        raise BadTableError(f"{damage}. {hint}") from None


def judge_outgoing_anew(db: Connection, classifier: Classifier) -> bool:
    """Of the outgoing mail that some model took for spam. Gives whether any entry has changed."""
    changed = {}
    for entry in ledger.doubted_correspondence(db, _MOST_JUDGED_ANEW):
        detail = entry.detail or {}
        tokens = classifier.tokenizer.unpack_keys(bytes.fromhex(detail["tokens"]))
        if tokens is not None and (judged := judged_by(classifier.verdict(tokens))) != detail["judged"]:
            changed[entry.revision] = detail | {"judged": judged}
    ledger.amend(db, "detail", changed)
    return bool(changed)
