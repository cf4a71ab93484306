"""Hold the live model, and keep it equal to what the ledger says.

A change reaches the model only after it is durable. If the store fails, the model stays as it was.
"""

from __future__ import annotations

import secrets
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Final

from sqlalchemy import Connection

from bayesgate import model
from bayesgate.clock import RateLimit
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
from bayesgate.scoring.classifier import Classifier
from bayesgate.scoring.state import Lookups, ScoringState, shortfall_of
from bayesgate.senders.outgoing import Correspondents
from bayesgate.senders.rules import RuleBook
from bayesgate.settings import Policy, Settings
from bayesgate.store.queries import ledger, versions
from bayesgate.store.queries.ledger import Kind, Span
from bayesgate.store.schema import STORE_FORMAT, Head
from bayesgate.store.store import Store
from bayesgate.telemetry.delivery_log import DeliveryLog
from bayesgate.telemetry.statistics import Statistics
from bayesgate.tracked_dict import TrackedDict

_TURN_WAIT_SECONDS: Final = 60
# Any mail user can retract, and reports wait for a rebuild. So retractions may take this share of the
# keeper's time, and this much of it at once. Beyond that they wait, and share one rebuild.
_RETRACTING_SHARE: Final = 0.05
_RETRACTING_BURST_SECONDS: Final = 3.0


class Keeper:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings.store, settings.database_url)
        self.deliveries = DeliveryLog(settings, self.store, self._keys_of)
        self.statistics = Statistics(self.store.database)
        self.on_change: Callable[[model.Model, ScoringState, Sequence[TrackedDict]], None] = lambda *_: None
        self.rules = RuleBook()
        self.correspondents = Correspondents()
        self.quotas = Quotas(settings)
        self.retracting = RateLimit(_RETRACTING_SHARE, _RETRACTING_BURST_SECONDS)
        self.live_classifier: Classifier  # as last announced; hold `turn` for as long as it is used
        self._sampler = Sampler(settings)
        self._turn = threading.RLock()
        self._live: State | None = None
        self._announced: LedgerPosition | None = None
        # These two are ahead of `_announced` only if catching up failed halfway.
        self._seen: LedgerPosition | None = None  # the newest whose entries the model may hold
        self._applied = 0  # the revision up to which it does

    def begin(self, *, create: bool = True) -> None:
        """Check the store and upgrade it. Where there never was one, begin it, or raise NotFoundError."""
        try:
            self.store.open()
        except NotFoundError:
            if not create:
                raise
            _begin_store(self.store, no_starter=self.settings.no_starter)
        if create:
            self.store.reserve.fill(self.store.tables.folder)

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
            state, position = change.replacement, LedgerPosition(change.head, change.site)
            if state and judge_outgoing_anew(db, self.classifier(state, position)):
                change.site = change.site.changed(revokes_revision=change.head.revision)
            after, state = change.commit(), state or self._live
            if after and state and (change.replacement or change.lessons):
                self._advance(db, state, after, change.lessons)
            elif after and state:
                self._catch_up(db, after)

    def follow(self) -> tuple[State, LedgerPosition]:
        """Take in what others wrote. Hold `turn` for as long as the state is used."""
        with self.turn(), self.store.database.connect() as db:
            position = LedgerPosition.of(ledger.read_head(db))
            return self._catch_up(db, position), position

    def current(self) -> tuple[State, LedgerPosition]:
        """As `follow`, without asking the database if the model is loaded."""
        return (self._live, self._announced) if self._live and self._announced else self.follow()

    def policy(self, site: Site) -> Policy:
        return self.settings.policy(site.policy)

    def classifier(self, state: State, position: LedgerPosition) -> Classifier:
        revision, site = position.head.revision, position.site
        policy, shortfall = self.policy(site), shortfall_of(state.own_mail(), self.settings.enforce_after)
        bars = state.good_scores.thresholds(policy, state.model.totals.prior, enforcing=shortfall is None)
        scoring = ScoringState(site.version, revision, site.prior, policy, shortfall, *bars, site.sampling)
        lookups = Lookups(*(each.entries for each in self.lookups(state)))
        return Classifier(state.model.tokenizer, state.model.scorer(), scoring, lookups)

    def lookups(self, state: State) -> Sequence[TrackedDict]:
        return self.rules.index, self.correspondents.index, state.personal

    def _keys_of(self, reading: Reading) -> bytes | None:
        """Never waits for a change."""
        live = self._live
        return live.model.tokenizer.pack_keys(reading) if live else None

    def _catch_up(self, db: Connection, position: LedgerPosition) -> State:
        (head, site), seen = position, self._seen
        if self._live and self._announced and self._announced.head == head:
            return self._live
        if seen and not ledger.continues(db, seen.head, head):
            if seen.head.history == head.history:
                log("ledger_rewound", from_revision=seen.head.revision, to_revision=head.revision)
            self._live = None
            self.rules, self.correspondents, self.quotas = RuleBook(), Correspondents(), Quotas(self.settings)
        elif seen and (seen.site.switched_in != site.switched_in or self._applied < head.expired_through):
            self._live = None  # after a switch or a long absence, replaying cannot get there
        self._seen = position
        if self._live is None:
            self._announced, self._applied = None, site.base_revision
            self._live = loaded_or_rebuilt(db, self.store.tables, versions.find(db, site.base))
        steps = entries.steps(db, Span(self._applied + 1, head.revision), self._live.model.tokenizer)
        return self._advance(db, self._live, position, steps)

    def _advance(
        self, db: Connection, state: State, position: LedgerPosition, steps: Iterable[Step]
    ) -> State:
        """Apply the steps that lie before `position`, and announce it."""
        (head, site), kept_of = position, partial(entries.kept_of, db)
        self._live, self._seen = state, position
        for step in steps:
            state.apply(step, kept_of)
            state.lineage = state.lineage.with_step(step.revision, site.switched_in)
            self._applied = step.revision
        self._applied = head.revision
        self.rules.catch_up(db, head, site.rules_revision)
        self.correspondents.catch_up(db, site.correspondents_revision, site.revokes_revision)
        self.live_classifier, self._announced = self.classifier(state, position), position
        self.on_change(state.model, self.live_classifier.scoring, self.lookups(state))
        return state


def _begin_store(store: Store, *, no_starter: bool) -> None:
    empty = State(model.Model(model.ModelSettings.for_scheme("adaptive")), {}, Lineage("v1"))
    kind, first = ("empty", empty) if no_starter else ("starter", State.starter("v1"))
    site = Site(version="v1", activated="v1", base="v1")
    head = Head(STORE_FORMAT, secrets.token_hex(8), 0, 0, 0, site.model_dump_json())
    with drafted(store.tables.folder, first, kind, None) as draft, store.beginning() as db:
        if db is not None:
            ledger.insert_head(db, head)
            change = Change(store, db, LedgerPosition(head, site), "system", lambda: first)
            change.add_version(draft)
            change.record(Kind.ADD, detail={"version": "v1"})
            change.commit()
