"""A model together with the reports that it holds, and what each step of the ledger does to them.

Nothing here reads a clock or a setting, so the same steps give the same state on every node.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Final

from bayesgate.feedback.good_scores import GoodScores
from bayesgate.feedback.lessons import Taught, fingerprint_of, teach, teach_only
from bayesgate.feedback.self_learning import Room, judged
from bayesgate.feedback.standing import Dissent
from bayesgate.feedback.votes import Source, Tally, Vote, tally
from bayesgate.labels import HAM, LABELS, SPAM, side_of
from bayesgate.ledger.entries import Decayed, Kept, Lineage, Reported, Sampled, Step, Unlearned
from bayesgate.mail import Reading, pack
from bayesgate.senders import history
from bayesgate.senders.authors import Traits, is_mass_mail
from bayesgate.store.queries.reports import Status
from bayesgate.tracked_dict import TrackedDict

if TYPE_CHECKING:
    from bayesgate.model import Model, TableFile
    from bayesgate.tokens import Tokens

# These bound memory. Changing one changes what a replay gives, so they are not settings.
REMEMBERED_MESSAGES: Final = 50_000
_VOTES_PER_MESSAGE: Final = 1_000

KeptOf = Callable[[int], Kept | None]


@dataclass
class State:
    model: Model
    provenance: dict[str, Any]
    lineage: Lineage
    taught: dict[bytes, Taught] = field(default_factory=dict)
    reported: list[int] = field(default_factory=lambda: [0, 0])  # by people, remembered or not; spam first
    personal: TrackedDict = field(default_factory=TrackedDict)
    dissent: Dissent = field(default_factory=Dissent)
    good_scores: GoodScores = field(default_factory=GoodScores)
    room: Room = field(default_factory=Room)

    def __post_init__(self) -> None:
        if not (self.good_scores or self.dissent.lessons or self.provenance.get("starter")):
            self.good_scores = GoodScores.trained(self.provenance.get("good_scores", ()))

    @classmethod
    def from_table(cls, table: TableFile, lineage: Lineage) -> State:
        stored = table.state or {}
        return cls(
            table.model,
            table.provenance,
            lineage,
            {bytes.fromhex(key): Taught.from_json(*rest) for key, *rest in stored.get("taught", ())},
            list(reversed(stored.get("reported", (0, 0)))),
            history.from_json(stored.get("personal", ())),
            Dissent.from_json(*stored.get("dissent", ())),
            GoodScores(*stored.get("good_scores", ())),
            Room(*stored.get("room", ())),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "reported": self.reported[::-1],  # the file format has ham first
            "taught": [(identity.hex(), *message.to_json()) for identity, message in self.taught.items()],
            "personal": history.to_json(self.personal),
            "dissent": self.dissent.to_json(),
            "good_scores": self.good_scores.to_json(),
            "room": list(self.room),
        }

    def copy(self) -> State:
        return replace(
            self,
            model=self.model.copy(),
            taught=dict(self.taught),
            reported=list(self.reported),
            personal=self.personal.copy(),
            good_scores=GoodScores(*self.good_scores.to_json()),
        )

    def same_as(self, other: State) -> bool:
        """Whether the two give the same verdicts."""
        from bayesgate.model.inspection import same

        agree = history.opinions(self.personal) == history.opinions(other.personal)
        return agree and same(self.model, other.model)

    def own_mail(self) -> dict[str, int]:
        """How much of the mail that this site received was taught, by training or by people's reports."""
        trained = {} if self.provenance.get("starter") else self.provenance.get("trained", {})
        counts = [trained.get(LABELS[side], 0) + self.reported[side] for side in (SPAM, HAM)]
        counts[HAM] -= self.provenance.get("sent", 0)
        return dict(zip(LABELS, counts, strict=True))

    def self_learned(self) -> dict[int, bool]:
        """Of the remembered samples that are in the counts, by revision, whether each is there as spam."""
        return {each.learned_from: each.is_spam for each in self.taught.values() if not each.by_people}

    def votes_on(self, identity: bytes) -> tuple[Vote, ...]:
        return message.votes if (message := self.taught.get(identity)) else ()

    def effect_of(self, identity: bytes, vote: Vote) -> Status:
        if not (votes := self.votes_on(identity)):
            return Status.LEARNED
        if self.taught[identity].is_spam == vote.is_spam:
            return Status.DUPLICATE
        return Status.RELABELLED if tally((*votes, vote)).is_spam == vote.is_spam else Status.LEARNED

    def model_without(self, identities: Iterable[bytes], kept_of: KeptOf) -> Model:
        """A copy of the counts less these messages, as far as they are remembered and can be subtracted."""
        model = self.model.copy()
        for message in filter(None, map(self.taught.get, dict.fromkeys(identities))):
            if (tokens := self._counted_tokens(message, kept_of(message.learned_from))) is not None:
                message.subtract(model, tokens)
        return model

    def apply(self, step: Step, kept_of: KeptOf, tokens: Tokens | None = None) -> None:
        """Every look-up comes before any change, so a step that fails can be tried again."""
        if isinstance(step, Decayed):
            self.model.decay(step.factor)
        elif isinstance(step, Sampled):
            self._judge(step)
        elif (tokens := step.kept.tokens(self.model) if tokens is None else tokens) is not None:
            self._count_votes(step, kept_of, tokens)

    def _judge(self, sample: Sampled) -> None:
        if not any(self.room) or sample.identity in self.taught:
            return
        if min(self.own_mail().values()) < sample.enforce_after:
            return  # a model that does not know the site yet would only harden its mistakes
        tokens = sample.kept.tokens(self.model)
        if tokens is None or not (judgement := judged(self.model, tokens, self.room)):
            return
        is_spam, chosen = judgement
        self.room = self.room.after_sample(is_spam)
        if not is_spam:
            self.good_scores.add_deliveries(sample.revision, sample.stands_for)
        self.dissent = self.dissent.after_lesson(None, is_spam, None)
        self._remember(sample.identity, teach_only(self.model, tokens, is_spam, chosen, sample.revision))

    def _count_votes(self, step: Reported | Unlearned, kept_of: KeptOf, tokens: Tokens) -> None:
        """Replace the message's lesson, if it has one, by the one that its votes now call for, if any."""
        message, earlier = self.taught.get(step.identity), self.votes_on(step.identity)
        if isinstance(step, Reported):
            votes = (*earlier, step.vote)[-_VOTES_PER_MESSAGE:]
        else:
            votes = tuple(vote for vote in earlier if vote.report_id != step.report_id)
        reading = step.kept.reading
        if message and (votes == earlier or (votes and message.answers(votes))):
            self.taught[step.identity] = message._replace(votes=votes)
            self._mend(step, reading, tokens)
            return
        counted = None
        if message:
            counted = self._counted_tokens(message, kept_of(message.learned_from) or _as_read(message, step))
            if counted is None and isinstance(step, Reported):
                votes = votes[-1:]  # the message is as good as no longer remembered
        settled = tally(votes) if votes else None
        # Copies differ in their headers, and the one to learn is that of the newest vote for the label.
        other = (
            kept_of(settled.newest.report_id)
            if settled and settled.newest.report_id != step.report_id
            else None
        )
        to_learn = (other and other.tokens(self.model)) or tokens

        self._unlearn(step.identity, counted)
        if isinstance(step, Reported):
            self.model.decay(step.decay)
        self._mend(step, reading, tokens)
        if settled:
            self._learn(step, reading, to_learn, votes, settled)

    def _counted_tokens(self, message: Taught, copy: Kept | None) -> Tokens | None:
        """None unless this copy gives the very tokens that were counted."""
        tokens = copy.tokens(self.model) if copy and self.model.can_unlearn(message.lesson) else None
        return tokens if tokens is not None and message.was_counted_on(tokens) else None

    def _mend(self, step: Reported | Unlearned, reading: Reading, tokens: Tokens) -> None:
        people = step.reporter.mends
        if isinstance(step, Unlearned):
            history.forget(self.personal, people, reading, step.report_id)
        elif people:
            log_odds = self.model.log_odds(tokens) if step.is_spam else 0.0
            traits = Traits.unpack(step.kept.traits) if step.kept.traits else None
            history.note(self.personal, people, reading, step.report_id, step.is_spam, log_odds, traits)

    def _unlearn(self, identity: bytes, tokens: Tokens | None) -> None:
        """Without its tokens a lesson stays in the counts, where a new label can only outweigh it."""
        if message := self.taught.pop(identity, None):
            if tokens is not None:
                message.subtract(self.model, tokens)
            self.reported[side_of(message.is_spam)] -= message.by_people
            self.good_scores.remove(message.learned_from)

    def _learn(
        self,
        step: Reported | Unlearned,
        reading: Reading,
        tokens: Tokens,
        votes: tuple[Vote, ...],
        settled: Tally,
    ) -> None:
        is_spam, is_borne_out, vote = settled.is_spam, settled.is_borne_out, settled.newest
        user, limit = vote.voter if vote.source == Source.USER else None, None
        if not (is_borne_out and is_spam):
            log_odds = self.model.log_odds(tokens)
            if not is_borne_out:
                limit = self.dissent.limit(
                    vote.voter,
                    tokens,
                    is_spam,
                    log_odds,
                    is_mass_mail=is_mass_mail(reading),
                    has_neighbours=step.reporter.has_neighbours,
                )
            if not (is_spam or limit):
                self.good_scores.add(vote.report_id, log_odds)
        lesson = teach(self.model, tokens, is_spam, limit)
        contradicting = tokens if limit and limit.is_contradiction else None
        self.dissent = self.dissent.after_lesson(user, is_spam, contradicting)
        self.reported[side_of(is_spam)] += 1
        if not limit:
            self.room = self.room.after_report(is_spam)
        message = Taught(vote.report_id, lesson, votes, is_spam, not limit, True, fingerprint_of(tokens))
        self._remember(step.identity, message)

    def _remember(self, identity: bytes, message: Taught) -> None:
        self.taught[identity] = message
        for oldest in history.overflow(self.taught, REMEMBERED_MESSAGES, lambda each: not each.by_people):
            del self.taught[oldest]


def _as_read(message: Taught, step: Reported | Unlearned) -> Kept:
    """The step's copy, to stand in for an expired one. Format 1, with no fingerprint, read fewer fields."""
    if message.fingerprint is not None:
        return step.kept
    return Kept(pack(Reading(*step.kept.reading[: Reading._fields.index("hidden")])))
