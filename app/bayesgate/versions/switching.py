"""Activate a version, or roll back. The state being left is saved first, so a switch loses nothing."""

from contextlib import suppress
from typing import Final

from bayesgate import operations as op
from bayesgate.clock import spelled
from bayesgate.errors import BadTableError, ConflictError, DiskFullError
from bayesgate.ledger.change import Change, RollbackTarget
from bayesgate.ledger.entries import Lineage, without
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.previews import Preview, thresholds_of
from bayesgate.ledger.replay import rebuilt
from bayesgate.ledger.state import State
from bayesgate.names import SELF
from bayesgate.operations import Answer, performs
from bayesgate.store.queries import ledger, versions
from bayesgate.store.queries.ledger import LESSON_KINDS, STEP_KINDS, Kind, Span
from bayesgate.store.schema import Version
from bayesgate.versions.trial import try_candidate, warnings_of

# Which steps of the state being left are replayed on the next. Never a decay, which may be what is undone.
_NOTHING: Final[frozenset[str]] = frozenset()
_SAMPLES: Final[frozenset[str]] = frozenset([Kind.SAMPLE])
_FEEDBACK: Final = STEP_KINDS - {Kind.DECAY}

_DEEDS: Final[dict[str, str]] = {
    Kind.ACTIVATE: "already activated {to} in place of {from}",
    Kind.ROLLBACK: "already rolled back from {from} to {to}",
    Kind.SAVE: "saved {version} in the meantime",
}


class _Switch:
    """Leaves the live state for the one that it was last aimed at. Nothing changes until `make`."""

    def __init__(self, keeper: Keeper, change: Change, asked: op.Switch) -> None:
        self._keeper, self._change, self._asked = keeper, change, asked
        db, site, last = change.db, change.site, ledger.last_switch(change.db)
        self._last_switch = last.revision if last else 0
        if asked.expected_switch not in (None, self._last_switch):
            cause = "this store has had no switch yet"
            if last:
                deed = _DEEDS[last.kind].format_map(last.detail or {})
                cause = f"{last.actor} {deed}, at {spelled(int(last.at))} (revision {last.revision})"
            raise ConflictError(f"nothing was changed: {cause}", {"last_switch": self._last_switch})
        self._live: State | None = None  # if its table is damaged, switching away must still work
        try:
            self._live = change.live()
            self._left = self._live.lineage
        except BadTableError:
            since = [Span(site.base_revision + 1, change.head.revision)]
            unsaved = since if ledger.count_steps(db, since, STEP_KINDS) else []
            self._left = Lineage.of(versions.find(db, site.base)).followed_by(unsaved)

    def aim_at(self, target: Version, carry: frozenset[str]) -> None:
        """Build the state that would go live."""
        change, head, lineage = self._change, self._change.head, Lineage.of(target)
        expired, uncarried = Span(0, head.expired_through), Span(0, head.revision, STEP_KINDS - carry)
        self._target, self._carried = target, without(self._left.spans, [expired, uncarried, *lineage.spans])
        lineage = lineage.followed_by(self._carried)
        self._start, self._state = rebuilt(change.db, change.store.tables, lineage, prefer=target.id)

    def aim_one_step_back(self) -> tuple[RollbackTarget, list[dict[str, str]]]:
        """The nearest place that really differs, taken off the stack; and nearer ones that are unusable."""
        change, site = self._change, self._change.site
        stored = {version.id: version for version in versions.listed(change.db)}
        unusable: dict[str, str] = {}
        for place in (*reversed(site.stack), RollbackTarget(site.activated, site.activated)):
            change.site = change.site.changed(stack=change.site.stack[:-1])
            version = stored.get(place.version)
            if version is None or version.id in unusable or self._is_no_step_back(version):
                continue
            try:
                self.aim_at(version, _FEEDBACK if self._asked.keep_feedback else _SAMPLES)
            except BadTableError as damage:
                unusable[version.id] = str(damage)
            except ConflictError:
                unusable[version.id] = "a revoke changed its reports, and the text to rebuild it has expired"
            else:
                if not (self._live and self._state.same_as(self._live)):
                    return place, [{"version": name, "cause": cause} for name, cause in unusable.items()]
        causes = "".join(f". {name} cannot be used: {cause}" for name, cause in unusable.items())
        hint = causes or f". To undo self-learning, revoke the reporter {SELF}"
        raise ConflictError(f"there is no earlier state to roll back to: {site.version} stays live{hint}")

    def _is_no_step_back(self, version: Version) -> bool:
        """Self-learning goes on all day, and is never the change that the operator means to undo."""
        since = self._left.remainder_after(Lineage.of(version))
        if since is None or self._live is None:  # a damaged state is left for any other that can be loaded
            return since == ()
        return not ledger.count_steps(self._change.db, since, STEP_KINDS - _SAMPLES)

    def effects(self) -> Answer:
        change, state = self._change, self._state
        scoring = self._keeper.classifier(state, change.before).scoring
        preview = Preview(self._keeper, change, state) if self._live else None
        stops = [f"filtering would stop: {scoring.shortfall}"] if scoring.shortfall else []
        unforeseen = {"stops_filtering": bool(stops), "warnings": stops, "recent_mail": None}
        foreseen: Answer = preview.answer() if preview else unforeseen
        check = try_candidate(change.db, preview)
        foreseen["warnings"] += warnings_of(check)
        dropped = without(self._left.spans, state.lineage.spans)
        self_learned = self._live.self_learned().items() if self._live else set()
        return {
            "model_version": self._target.id,
            "previous_version": change.site.version,
            "last_switch": self._last_switch,
            "enforcing": scoring.shortfall is None,
            "notice": scoring.shortfall,
            **thresholds_of(scoring),
            "reports_kept": ledger.count_steps(change.db, self._carried, LESSON_KINDS),
            "reports_dropped": ledger.count_steps(change.db, dropped, LESSON_KINDS),
            "self_learned_dropped": len(self_learned - state.self_learned().items()),
            "check": check,
            **foreseen,
            "dry_run": self._asked.dry_run,
            "revision": change.head.revision,
        }

    def save_what_is_left(self) -> str | None:
        """The id of a version that holds the state being left, and that pruning will spare."""
        change = self._change
        if self._live is None:
            return None
        if self._left.last_step > change.site.base_revision:
            return change.save("left", self._live, change.site.version).id
        base = versions.find(change.db, change.site.base)
        if base.kind == "checkpoint":
            versions.amend(change.db, base, kind="left")
        return base.id

    def make(self, kind: Kind, place: RollbackTarget, left_as: str | None, **detail: object) -> Answer:
        change, state = self._change, self._state
        facts = {"from": change.site.version, "to": place.version, "keep_feedback": self._asked.keep_feedback}
        # What had to be replayed is saved, so that other nodes and later starts only load it.
        is_stored = self._start == self._target and not self._carried
        base = self._start if is_stored else change.save("checkpoint", state, place.version)
        change.replace_live(state, base)
        change.site = change.site.changed(version=place.version, activated=place.activated)
        revision = change.record(kind, detail=facts | detail | {"left_as": left_as})
        return {"left_as": left_as, "last_switch": revision, "revision": revision}


def _require_enforcing(asked: op.Switch, effects: Answer) -> None:
    if asked.keep_enforcing and effects["stops_filtering"]:
        raise ConflictError(f"with {effects['model_version']}, {effects['warnings'][0]}", effects)


@performs(op.TryVersion)
def try_version(keeper: Keeper, asked: op.TryVersion) -> Answer:
    return activate(keeper, op.Activate(**asked.given(), dry_run=True))


@performs(op.Activate)
def activate(keeper: Keeper, asked: op.Activate) -> Answer:
    with keeper.changing(asked.actor) as change:
        switch, target = _Switch(keeper, change, asked), versions.find(change.db, asked.version)
        switch.aim_at(target, _FEEDBACK if asked.keep_feedback else _NOTHING)
        answer = switch.effects()
        if asked.dry_run:
            return answer
        if not asked.force:
            if (check := answer["check"])["worse"]:
                trial = f"models trial {target.id}" + " --keep-feedback" * asked.keep_feedback
                raise ConflictError(
                    f"{target.id} failed its trial. {check['summary']} The command `{trial}` lists "
                    "them, and force activates it anyway",
                    {"check": check, "recent_mail": answer["recent_mail"]},
                )
            _require_enforcing(asked, answer)
        if left := switch.save_what_is_left():
            change.site = change.site.pushing(left)
        place = RollbackTarget(target.id, target.id)
        return answer | switch.make(Kind.ACTIVATE, place, left, force=asked.force)


@performs(op.RollBack)
def roll_back(keeper: Keeper, asked: op.RollBack) -> Answer:
    """The mail since did come, so its samples are judged afresh, with or without the reports."""
    with keeper.changing(asked.actor) as change:
        switch, left = _Switch(keeper, change, asked), None
        place, passed_over = switch.aim_one_step_back()
        if asked.expected_target not in (None, place.version):
            raise ConflictError(f"a rollback would now land on {place.version}, not on the expected target")
        answer = switch.effects() | {"passed_over": passed_over}
        if asked.dry_run:
            return answer
        _require_enforcing(asked, answer)
        with suppress(DiskFullError):  # the brake must work even then; the reports stay in the ledger
            left = switch.save_what_is_left()
        try:
            return answer | switch.make(Kind.ROLLBACK, place, left)
        except DiskFullError:
            if asked.keep_feedback:
                raise
        # Without the samples since, no new table has to be written.
        switch.aim_at(versions.find(change.db, place.version), _NOTHING)
        return answer | switch.effects() | switch.make(Kind.ROLLBACK, place, left)
