"""Activate a version, or roll back. The state being left is saved first, so a switch loses nothing."""

from contextlib import suppress
from typing import Final, NamedTuple

from sqlalchemy import Connection

from bayesgate import operations as op
from bayesgate.clock import spelled
from bayesgate.errors import BadTableError, ConflictError, DiskFullError
from bayesgate.ledger.change import Change, RollbackTarget
from bayesgate.ledger.entries import Lineage, without
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.previews import Preview, thresholds_of
from bayesgate.ledger.replay import plan_for, rebuilt
from bayesgate.ledger.state import State
from bayesgate.names import SELF
from bayesgate.operations import Answer, performs
from bayesgate.store.queries import ledger, versions
from bayesgate.store.queries.ledger import STEP_KINDS, Entry, Kind, Span
from bayesgate.store.queries.reports import LESSON_KINDS
from bayesgate.store.queries.versions import Version
from bayesgate.versions.trial import try_candidate, warnings_of

# Which steps of the state being left are replayed on the next. Never a decay, which may be what is undone.
_NOTHING: Final[frozenset[str]] = frozenset()
_SAMPLES: Final[frozenset[str]] = frozenset([Kind.SAMPLE])
_FEEDBACK: Final = STEP_KINDS - {Kind.DECAY}


def last_switch(db: Connection) -> Entry | None:
    return ledger.last_of(db, (Kind.ACTIVATE, Kind.ROLLBACK, Kind.SAVE))


def revision_of_last_switch(db: Connection) -> int:
    """0 if there has been none."""
    last = last_switch(db)
    return last.revision if last else 0


def _require_last_switch(db: Connection, expected: int | None) -> None:
    last = last_switch(db)
    if expected in (None, last.revision if last else 0):
        return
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


def _leaving(change: Change) -> Leaving:
    try:
        live = change.live()
    except BadTableError:
        base, first = versions.find(change.db, change.site.base), change.site.base_revision + 1
        since = [Span(first, change.head.revision)]
        unsaved = since if ledger.count_steps(change.db, since, STEP_KINDS) else []
        return Leaving(None, Lineage.of(base).followed_by(unsaved))
    return Leaving(live, live.lineage)


class _Candidate:
    """Builds the state that would go live. Nothing changes until `make`."""

    def __init__(self, change: Change, leaving: Leaving, target: Version, carry: frozenset[str]) -> None:
        self._change, self._leaving, self._target = change, leaving, target
        self._keep_feedback = Kind.REPORT in carry
        lineage, head = Lineage.of(target), change.head
        left_behind = [Span(0, head.expired_through), Span(0, head.revision, STEP_KINDS - carry)]
        self._carried = without(leaving.lineage.spans, [*left_behind, *lineage.spans])
        plan = plan_for(change.db, change.head, lineage.followed_by(self._carried), prefer=target.id)
        self._plan, self.state = rebuilt(change.db, change.store.tables, change.head, plan)

    def effects(self, keeper: Keeper) -> Answer:
        change, left = self._change, self._leaving
        scoring = keeper.scoring(self.state, change.before)
        preview = Preview(keeper, change, self.state) if left.state else None
        stops = [f"filtering would stop: {scoring.shortfall}"] if scoring.shortfall else []
        unforeseen = {"stops_filtering": bool(stops), "warnings": stops, "recent_mail": None}
        foreseen: Answer = preview.answer() if preview else unforeseen
        check = try_candidate(change.db, preview)
        foreseen["warnings"] += warnings_of(check)
        dropped = without(left.lineage.spans, self._plan.lineage.spans)
        self_learned = left.state.self_learned().items() if left.state else set()
        return {
            "model_version": self._target.id,
            "previous_version": change.site.version,
            "last_switch": revision_of_last_switch(change.db),
            "enforcing": scoring.shortfall is None,
            "notice": scoring.shortfall,
            **thresholds_of(scoring),
            "reports_kept": ledger.count_steps(change.db, self._carried, LESSON_KINDS),
            "reports_dropped": ledger.count_steps(change.db, dropped, LESSON_KINDS),
            "self_learned_dropped": len(self_learned - self.state.self_learned().items()),
            "check": check,
            **foreseen,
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

    def make(self, kind: Kind, place: RollbackTarget, **detail: object) -> int:
        change, plan, previous = self._change, self._plan, self._change.site.version
        # What had to be replayed is saved, so that other nodes and later starts only load it.
        is_stored = plan.start.id == place.version and not plan.replay
        base = plan.start if is_stored else change.save("checkpoint", self.state, place.version)
        change.replace_live(self.state, base)
        change.site = change.site.changed(version=place.version, activated=place.activated)
        facts = {"from": previous, "to": place.version, "keep_feedback": self._keep_feedback}
        return change.record(kind, detail=facts | detail)


def _require_enforcing(effects: Answer) -> None:
    if effects["stops_filtering"]:
        raise ConflictError(f"with {effects['model_version']}, {effects['warnings'][0]}", effects)


@performs(op.TryVersion)
def try_version(keeper: Keeper, asked: op.TryVersion) -> Answer:
    return activate(keeper, op.Activate(**asked.given(), dry_run=True))


@performs(op.Activate)
def activate(keeper: Keeper, asked: op.Activate) -> Answer:
    with keeper.changing(asked.actor) as change:
        _require_last_switch(change.db, asked.expected_switch)
        target, leaving = versions.find(change.db, asked.version), _leaving(change)
        switch = _Candidate(change, leaving, target, _FEEDBACK if asked.keep_feedback else _NOTHING)
        answer = switch.effects(keeper)
        if not (asked.force or asked.dry_run):
            if (check := answer["check"])["worse"]:
                trial = f"models trial {target.id}" + " --keep-feedback" * asked.keep_feedback
                raise ConflictError(
                    f"{target.id} failed its trial. {check['summary']} The command `{trial}` lists "
                    "them, and force activates it anyway",
                    {"check": check, "recent_mail": answer["recent_mail"]},
                )
            if asked.keep_enforcing:
                _require_enforcing(answer)
        if not asked.dry_run:
            if left := switch.save_what_is_left():
                change.site = change.site.pushing(left)
            answer["left_as"] = left
            place = RollbackTarget(target.id, target.id)
            answer["last_switch"] = switch.make(Kind.ACTIVATE, place, force=asked.force, left_as=left)
    return answer | {"dry_run": asked.dry_run, "revision": change.head.revision}


@performs(op.RollBack)
def roll_back(keeper: Keeper, asked: op.RollBack) -> Answer:
    """The mail since did come, so its samples are judged afresh, with or without the reports."""
    with keeper.changing(asked.actor) as change:
        _require_last_switch(change.db, asked.expected_switch)
        leaving = _leaving(change)
        target, switch, passed_over = _one_step_back(change, leaving, asked.keep_feedback)
        if asked.expected_target not in (None, target.version):
            raise ConflictError(f"a rollback would now land on {target.version}, not on the expected target")
        answer = switch.effects(keeper) | {"passed_over": passed_over}
        if not asked.dry_run:
            if asked.keep_enforcing:
                _require_enforcing(answer)
            left = None
            with suppress(DiskFullError):  # the brake must work even then; the reports stay in the ledger
                left = switch.save_what_is_left()
            answer["left_as"] = left
            try:
                answer["last_switch"] = switch.make(Kind.ROLLBACK, target, left_as=left)
            except DiskFullError:
                if asked.keep_feedback:
                    raise
                # Without the samples since, no new table has to be written.
                switch = _Candidate(change, leaving, versions.find(change.db, target.version), _NOTHING)
                answer |= switch.effects(keeper)
                answer["last_switch"] = switch.make(Kind.ROLLBACK, target, left_as=left)
    return answer | {"dry_run": asked.dry_run, "revision": change.head.revision}


def _one_step_back(
    change: Change, leaving: Leaving, keep_feedback: bool
) -> tuple[RollbackTarget, _Candidate, list[dict[str, str]]]:
    """The nearest place that really differs, taken off the stack; and nearer ones that cannot be built."""
    stored = {version.id: version for version in versions.listed(change.db)}
    unusable: dict[str, str] = {}
    site = change.site
    for place in (*reversed(site.stack), RollbackTarget(site.activated, site.activated)):
        change.site = change.site.changed(stack=change.site.stack[:-1])
        version = stored.get(place.version)
        if version is None or version.id in unusable or _is_no_step_back(change, leaving, version):
            continue
        try:
            switch = _Candidate(change, leaving, version, _FEEDBACK if keep_feedback else _SAMPLES)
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
    since = leaving.lineage.remainder_after(Lineage.of(version))
    if since is None:
        return False
    # A damaged state is left for any other that can be loaded.
    return not ledger.count_steps(change.db, since, STEP_KINDS - _SAMPLES) if leaving.state else not since
