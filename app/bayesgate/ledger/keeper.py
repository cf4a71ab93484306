"""Hold the live model, and keep it equal to what the ledger says.

A change reaches the model only after it is durable. If the store fails, the model stays as it was.
"""

from __future__ import annotations

import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Final

from sqlalchemy import Connection

from bayesgate.errors import BayesgateError, NotFoundError, UnavailableError
from bayesgate.feedback.caps import Quotas
from bayesgate.ledger import entries
from bayesgate.ledger.change import Change, LedgerPosition, Site, drafted
from bayesgate.ledger.entries import Lineage, Step
from bayesgate.ledger.replay import judge_outgoing_anew, loaded_or_rebuilt
from bayesgate.ledger.sampling import Sampler
from bayesgate.ledger.state import State
from bayesgate.log import log
from bayesgate.mail import Reading
from bayesgate.names import SELF
from bayesgate.paths import STARTER_TABLE
from bayesgate.scoring.classifier import Classifier
from bayesgate.scoring.policy import Policy, policy_from
from bayesgate.scoring.state import Lookups, ScoringState, shortfall_of, thresholds_for
from bayesgate.scoring.threshold import Threshold
from bayesgate.senders.outgoing import Correspondents
from bayesgate.senders.rules import RuleBook
from bayesgate.settings import Settings
from bayesgate.store import schema
from bayesgate.store.queries import ledger, versions
from bayesgate.store.queries.ledger import Head, Kind, Span
from bayesgate.store.store import Store
from bayesgate.telemetry.delivery_log import DeliveryLog
from bayesgate.telemetry.statistics import Statistics
from bayesgate.tracked_dict import TrackedDict

if TYPE_CHECKING:
    from bayesgate.model import Model
    from bayesgate.tokens import Tokens

_TURN_WAIT_SECONDS: Final = 60


class Keeper:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings.store, settings.database_url)
        self.deliveries = DeliveryLog(settings, self.store, self._keys_of)
        self.statistics = Statistics()
        self.on_change: Callable[[Model, ScoringState, Sequence[TrackedDict]], None] = lambda *_: None
        self.rules = RuleBook()
        self.correspondents = Correspondents()
        self.quotas = Quotas(settings)
        self.retracting_paid_at = 0.0  # when retractions will be back within their share of the time
        self._sampler = Sampler(settings)
        self._turn = threading.RLock()
        self._live: State | None = None
        self._position: LedgerPosition | None = None  # where `_live` stands, as announced
        self._seen: Head | None = None  # the newest head whose entries the model may hold
        self._applied = 0  # ahead of `_position` only if catching up failed halfway
        self._thresholds: tuple[object, tuple[Threshold, float | None]] | None = None

    def begin(self, *, create: bool = True) -> None:
        """Check the store and upgrade it. Where there never was one, begin it, or raise NotFoundError."""
        try:
            self.store.open()
        except NotFoundError:
            if not create:
                raise
            _begin_store(self.store, no_starter=self.settings.no_starter)
        if create:
            self.store.fill_reserve()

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
        """On leaving, the change is durable and is what the workers score with.

        Mail that was answered before it was asked for precedes it in the ledger, at any load.
        """
        with self.turn():
            if self.deliveries.take_records:
                self.deliveries.collect()
            self.enter_samples()
            with self._transaction(actor) as change:
                yield change

    def enter_samples(self) -> None:
        """A store in trouble loses them, and other jobs name the cause."""
        if waiting := self.deliveries.picked:
            with suppress(BayesgateError), self.turn():
                picked = [waiting.popleft() for _ in range(len(waiting))]
                with self._transaction(SELF) as change:
                    self._sampler.enter(change, self.policy(change.site), picked)

    @contextmanager
    def _transaction(self, actor: str) -> Iterator[Change]:
        with self.store.database.connect() as db:
            before = LedgerPosition.of(ledger.lock_head(db))
            change = Change(self.store, db, before, actor, partial(self._catch_up, db, before))
            yield change
            if state := change.replacement:
                position = LedgerPosition(change.head, change.site)
                if judge_outgoing_anew(db, partial(self.classifier, state, position)):
                    change.site = change.site.changed(revokes_revision=change.head.revision)
            if after := change.commit():
                self._settle(db, change, after)

    def follow(self) -> tuple[State, LedgerPosition]:
        """Take in what others wrote. Hold `turn` for as long as the state is used."""
        with self.turn(), self.store.database.connect() as db:
            position = LedgerPosition.of(ledger.read_head(db))
            return self._catch_up(db, position), position

    def current(self) -> tuple[State, LedgerPosition]:
        """As `follow`, without asking the database if the model is loaded."""
        return (self._live, self._position) if self._live and self._position else self.follow()

    def policy(self, site: Site) -> Policy:
        return policy_from(self.settings, site.policy)

    def scoring(self, state: State, position: LedgerPosition) -> ScoringState:
        head, site = position
        policy, shortfall = self.policy(site), shortfall_of(state.own_mail(), self.settings.enforce_after)
        basis = policy, state.good_scores, state.good_scores.changes, shortfall is None
        known = self._thresholds
        if known is None or known[0] != basis:
            good, prior = state.good_scores, state.model.totals.prior
            found = thresholds_for(policy, good.scores, good.unscored, prior, enforcing=shortfall is None)
            known = self._thresholds = basis, found
        return ScoringState(
            site.version, head.revision, site.prior, policy, shortfall, *known[1], site.sampling
        )

    def classifier(self, state: State, position: LedgerPosition) -> Classifier:
        lookups = Lookups(*(each.entries for each in self.lookups(state)))
        return Classifier(state.model.tokenizer, state.model.scorer(), self.scoring(state, position), lookups)

    def lookups(self, state: State) -> Sequence[TrackedDict]:
        return self.rules.index, self.correspondents.index, state.personal

    def _keys_of(self, reading: Reading) -> bytes | None:
        """Never waits for a change."""
        from bayesgate.tokens.unspelled import pack_keys  # here, since few commands need compiled code

        live = self._live
        return pack_keys(reading, [live.model.tokenizer]) if live else None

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
        if self._seen and not ledger.continues(db, self._seen, head):
            if self._seen.history == head.history:
                log("ledger_rewound", from_revision=self._seen.revision, to_revision=head.revision)
            self._live = self._position = None
            self.rules, self.correspondents = RuleBook(), Correspondents()
            self.quotas = Quotas(self.settings)
        self._seen = head
        if self._live is None or self._is_overtaken(position):
            self._live = None
            self._live = loaded_or_rebuilt(db, self.store.tables, head, versions.find(db, site.base))
            self._applied = site.base_revision
            self._position = position._replace(head=head._replace(revision=site.base_revision - 1))
        for step in entries.steps(db, Span(self._applied + 1, head.revision)):
            self._apply(db, self._live, step, site)
        self._announce(db, self._live, position)
        return self._live

    def _is_overtaken(self, position: LedgerPosition) -> bool:
        """Whether replaying cannot get there: after a switch or a long absence."""
        head, site = position
        known = self._position
        if known is None or known.site.switched_in != site.switched_in:
            return True
        return not head.expired_through <= self._applied <= head.revision

    def _apply(
        self, db: Connection, state: State, step: Step, site: Site, tokens: Tokens | None = None
    ) -> None:
        state.apply(step, partial(entries.kept_of, db), tokens)
        state.lineage = state.lineage.with_step(step.revision, site.switched_in)
        self._applied = step.revision

    def _announce(self, db: Connection, state: State, position: LedgerPosition) -> None:
        self.rules.catch_up(db, position.head, position.site.rules_revision)
        self.correspondents.catch_up(
            db, position.site.correspondents_revision, position.site.revokes_revision
        )
        self._live, self._position, self._applied = state, position, position.head.revision
        self._seen = position.head
        self.on_change(state.model, self.scoring(state, position), self.lookups(state))


def _begin_store(store: Store, *, no_starter: bool) -> None:
    # Imported only now: opening a store that exists needs no compiled code.
    from bayesgate.model import Model, ModelSettings, load_table

    if no_starter:
        first = State(Model(ModelSettings.for_scheme("adaptive")), {}, Lineage("v1"))
    else:
        with STARTER_TABLE.open("rb") as file:
            first = State.from_table(load_table(file, "the starter table"), Lineage("v1"))
    site = Site(version="v1", activated="v1", base="v1")
    head = Head(schema.STORE_FORMAT, secrets.token_hex(8), 0, 0, 0, site.model_dump_json())
    with drafted(store.tables.folder, first, None) as draft, store.beginning() as db:
        if db is not None:
            ledger.insert_head(db, head)
            change = Change(store, db, LedgerPosition(head, site), "system", lambda: first)
            change.add_version("empty" if no_starter else "starter", draft, None)
            change.record(Kind.ADD, detail={"version": "v1"})
            change.commit()
