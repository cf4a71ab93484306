"""Hold the live model, and keep it equal to what the ledger says.

A change reaches the model only after it is durable. If the store fails, the model stays as it was.
"""

import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Final

from sqlalchemy import Connection, insert

from bayesgate.errors import BadTableError, ConflictError, UnavailableError
from bayesgate.learning.change import Change, LedgerPosition
from bayesgate.learning.drafts import drafted
from bayesgate.learning.lineage import Lineage
from bayesgate.learning.rebuilding import build, lineage_of, load_state, plan_for
from bayesgate.learning.rules import RuleBook
from bayesgate.learning.site import Site
from bayesgate.learning.state import State
from bayesgate.log import log
from bayesgate.model import Model, ModelSettings, load_table
from bayesgate.scoring.classifier import Classifier, ScoringState
from bayesgate.scoring.lookups import Lookups
from bayesgate.scoring.policy import Policy, policy_from
from bayesgate.settings import STARTER_TABLE, Settings
from bayesgate.store import ledger, schema, versions
from bayesgate.store.ledger import Head, Kind, Step
from bayesgate.store.store import is_begun, open_store
from bayesgate.telemetry.statistics import Statistics
from bayesgate.tokens import Tokens
from bayesgate.tracked_dict import TrackedDict

_TURN_WAIT_SECONDS: Final = 60


class Keeper:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = open_store(settings.store, settings.database_url)
        self.statistics = Statistics()
        self.on_change: Callable[[Model, ScoringState, Sequence[TrackedDict]], None] = lambda *_: None
        self.rules = RuleBook()
        self.correspondents = TrackedDict()
        self._turn = threading.RLock()
        self._live: State | None = None
        self._position: LedgerPosition | None = None  # where `_live` stands, as announced
        self._applied = 0  # ahead of `_position` only if catching up failed halfway
        self._policy: tuple[Site, Policy] | None = None

    def begin(self) -> None:
        """Give a new store its first version."""
        with self.store.database.connect() as db:
            if is_begun(db):
                return
        with self.store.database.creating() as db:
            if is_begun(db):
                return
            site = Site(version="v1", activated="v1", base="v1")
            head = Head(schema.STORE_FORMAT, secrets.token_hex(8), 1, 0, 0, site.model_dump_json())
            db.execute(insert(schema.head).values(head._asdict()))
            first = self._first_state()
            change = Change(
                self.store, db, LedgerPosition(head._replace(revision=0), site), "system", lambda: first
            )
            with drafted(self.store.tables.folder, first, None) as draft:
                change.add_version("empty" if self.settings.no_starter else "starter", draft, None)
            change.record(Kind.ADD, detail={"version": "v1"})
            change.commit()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """The live model stands still for whoever has the turn."""
        if not self._turn.acquire(timeout=_TURN_WAIT_SECONDS):
            raise UnavailableError("another change is still running: try again")
        try:
            yield
        finally:
            self._turn.release()

    @contextmanager
    def changing(self, actor: str) -> Iterator[Change]:
        """On leaving, the change is durable and is what the workers score with."""
        with self.turn(), self.store.database.connect() as db:
            before = self._read(ledger.lock_head(db))
            change = Change(self.store, db, before, actor, partial(self._catch_up, db, before))
            yield change
            if after := change.commit():
                self._settle(db, change, after)

    def follow(self) -> tuple[State, LedgerPosition]:
        """Take in what others wrote. Hold `turn` for as long as the state is used."""
        with self.turn(), self.store.database.connect() as db:
            position = self._read(ledger.read_head(db))
            return self._catch_up(db, position), position

    def current(self) -> tuple[State, LedgerPosition]:
        """As `follow`, without asking the database if the model is loaded."""
        return (self._live, self._position) if self._live and self._position else self.follow()

    def policy(self, site: Site) -> Policy:
        known = self._policy
        if known is None or known[0] is not site:
            known = self._policy = site, policy_from(self.settings, site.policy)
        return known[1]

    def scoring(self, state: State, position: LedgerPosition) -> ScoringState:
        head, site = position
        wanted = self.settings.enforce_after
        lacking = [
            f"{wanted - seen} more {label}" for label, seen in state.own_mail().items() if seen < wanted
        ]
        shortfall = (
            f"not enforcing until the model has learned {' and '.join(lacking)} of this site's own mail: "
            "run `bayesgate train --spam JUNK --ham SENT --activate`, or POST /feedback"
        )
        return ScoringState(
            site.version, head.revision, site.prior, self.policy(site), shortfall if lacking else None
        )

    def classifier(self, state: State, position: LedgerPosition) -> Classifier:
        lookups = Lookups(*(each.entries for each in self.lookups(state)))
        return Classifier(state.model.tokenizer, state.model.scorer(), self.scoring(state, position), lookups)

    def lookups(self, state: State) -> Sequence[TrackedDict]:
        return self.rules.index, self.correspondents, state.personal

    def _first_state(self) -> State:
        if self.settings.no_starter:
            return State(Model(ModelSettings.for_scheme("adaptive")), {}, Lineage("v1"))
        with STARTER_TABLE.open("rb") as file:
            return State.from_table(load_table(file, "the starter table"), Lineage("v1"))

    def _read(self, head: Head) -> LedgerPosition:
        known = self._position
        return LedgerPosition(
            head,
            known.site if known and known.head.site == head.site else Site.model_validate_json(head.site),
        )

    def _settle(self, db: Connection, change: Change, after: LedgerPosition) -> None:
        if change.replacement:
            self._announce(db, change.replacement, after)
        elif self._live and change.lessons:
            for step, tokens in change.lessons:
                self._apply(db, self._live, step, after.site, tokens)
            self._announce(db, self._live, after)
        elif self._live:
            self._catch_up(db, after)

    def _catch_up(self, db: Connection, position: LedgerPosition) -> State:
        head, site = position
        if self._live and self._position and self._position.head == head:
            return self._live
        if self._live is None or self._is_overtaken(position):
            self._live = None
            self._live, self._applied = self._load_base(db, position), site.base_revision
            self._position = position._replace(head=head._replace(revision=site.base_revision - 1))
        for step in ledger.steps(db, self._applied + 1, head.revision, as_of=head.revision):
            self._apply(db, self._live, step, site)
        self._announce(db, self._live, position)
        return self._live

    def _is_overtaken(self, position: LedgerPosition) -> bool:
        """Whether replaying cannot get there: after a switch, a restore, or a long absence."""
        head, site = position
        known = self._position
        if known is None or known.head.history != head.history or known.site.switched_in != site.switched_in:
            return True
        return not head.expired_through <= self._applied <= head.revision

    def _load_base(self, db: Connection, position: LedgerPosition) -> State:
        base = versions.find(db, position.site.base)
        try:
            return load_state(db, self.store.tables, base)
        except BadTableError as damage:
            try:
                plan = plan_for(db, position.head, lineage_of(base), avoid=base.id)
            except ConflictError:
                hint = "Run `bayesgate models rollback` or `models activate`, or restore a backup"
                raise BadTableError(f"{damage}. {hint}") from None
            log("rebuilding", damaged=base.id, start=plan.start.id, cause=str(damage))
            return build(db, self.store.tables, plan, as_of=position.head.revision)

    def _apply(
        self, db: Connection, state: State, step: Step, site: Site, tokens: Tokens | None = None
    ) -> None:
        state.apply(step, partial(ledger.reading_of, db), tokens)
        state.lineage = state.lineage.with_step(step.revision, site.switched_in)
        self._applied = step.revision

    def _announce(self, db: Connection, state: State, position: LedgerPosition) -> None:
        self.rules.catch_up(db, position.head, position.site.rules_revision)
        self._live, self._position, self._applied = state, position, position.head.revision
        self.on_change(state.model, self.scoring(state, position), self.lookups(state))
