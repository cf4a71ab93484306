"""A model together with the reports that it holds, and what each step of the ledger does to them.

Nothing here reads a clock or a setting, so the same steps give the same state on every node.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Final

from bayesgate.clock import DAY
from bayesgate.feedback.good_scores import GoodScores
from bayesgate.feedback.lessons import Taught, fingerprint_of, teach, teach_only
from bayesgate.feedback.self_learning import judged
from bayesgate.feedback.standing import Claim, Standing, weight_of
from bayesgate.feedback.votes import BY_USERS, Source, Tally, Vote, tally
from bayesgate.labels import HAM, LABELS, SPAM, label_of, side_of
from bayesgate.ledger.entries import Decayed, Kept, Lineage, Reported, Sampled, Step, Unlearned
from bayesgate.mail import Reading, pack
from bayesgate.senders import history
from bayesgate.senders.authors import Traits, is_mass_mail
from bayesgate.store.queries.reports import Status
from bayesgate.tracked_dict import TrackedDict
from bayesgate.tuning import SELF_LEARNING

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
    standing: Standing = field(default_factory=Standing)
    good_scores: GoodScores = field(default_factory=GoodScores)
    # For further samples; spam first.
    room: list[int] = field(default_factory=lambda: [SELF_LEARNING.most_room] * 2)

    def __post_init__(self) -> None:
        if not (self.good_scores or self.provenance.get("starter")):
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
            Standing.from_json(*stored.get("standing") or stored.get("dissent", ())[1:2]),  # or format 2's
            GoodScores(*stored.get("good_scores", ())),
            list(stored.get("room", [SELF_LEARNING.most_room] * 2)),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "reported": self.reported[::-1],  # the file format has ham first
            "taught": [(identity.hex(), *message.to_json()) for identity, message in self.taught.items()],
            "personal": history.to_json(self.personal),
            "standing": self.standing.to_json(),
            "good_scores": self.good_scores.to_json(),
            "room": list(self.room),
        }

    def copy(self) -> State:
        return replace(
            self,
            model=self.model.copy(),
            taught=dict(self.taught),
            reported=list(self.reported),
            room=list(self.room),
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

    def effect_of(self, step: Reported) -> Status:
        if not (votes := self.votes_on(step.identity)):
            return Status.LEARNED
        if self.taught[step.identity].is_spam == step.is_spam:
            return Status.DUPLICATE
        votes = _with(votes, step.vote, self.standing.hears(self._claim(step, step.vote, step.kept.reading)))
        return Status.LEARNED if votes and tally(votes).is_spam != step.is_spam else Status.RELABELLED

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
        self.room[side_of(is_spam)] -= 1
        if not is_spam:
            self.good_scores.add_deliveries(sample.revision, sample.stands_for)
        self._remember(sample.identity, teach_only(self.model, tokens, is_spam, chosen, sample.revision))

    def _count_votes(self, step: Reported | Unlearned, kept_of: KeptOf, tokens: Tokens) -> None:
        """Replace the message's lesson, if it has one, by the one that its votes now call for, if any."""
        message, earlier = self.taught.get(step.identity), self.votes_on(step.identity)
        reading, standing, decay = step.kept.reading, self.standing, 1.0
        if isinstance(step, Unlearned):
            votes = tuple(vote for vote in earlier if vote.report_id != step.report_id)
        else:
            claim = self._claim(step, step.vote, reading)
            votes = _with(earlier, claim.vote, is_heard := standing.hears(claim))
            decay = step.decay if is_heard else 1.0
            if is_heard and claim.vote.source in BY_USERS:
                standing = standing.after(claim, tokens, self.model.log_odds(tokens), decay)
        if message and (votes == earlier or (votes and message.answers(votes))):
            self.taught[step.identity], self.standing = message._replace(votes=votes), standing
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
        self.model.decay(decay)
        self._mend(step, reading, tokens)
        if settled:
            self._learn(step, reading, to_learn, votes, settled)
        self.standing = standing

    def _claim(self, step: Reported | Unlearned, vote: Vote, reading: Reading) -> Claim:
        is_needed = self.own_mail()[label_of(vote.is_spam)] < step.reporter.enforce_after
        is_taste = vote.is_spam and is_mass_mail(reading)
        return Claim(vote, int(step.at // DAY), is_taste, step.reporter.has_neighbours, is_needed)

    def _counted_tokens(self, message: Taught, copy: Kept | None) -> Tokens | None:
        """None unless this copy gives the very tokens that were counted."""
        tokens = copy.tokens(self.model) if copy and self.model.can_unlearn(message.lesson) else None
        return tokens if tokens is not None and message.was_counted_on(tokens) else None

    def _mend(self, step: Reported | Unlearned, reading: Reading, tokens: Tokens) -> None:
        people = step.reporter.mends
        if isinstance(step, Unlearned):
            history.forget(self.personal, people, reading, step.report_id)
        elif people:
            log_odds = self.model.log_odds(tokens)
            traits = Traits.unpack(step.kept.traits) if step.kept.traits else None
            history.note(self.personal, people, reading, step.report_id, step.is_spam, log_odds, traits)

    def _unlearn(self, identity: bytes, tokens: Tokens | None) -> None:
        """Without its tokens a lesson stays in the counts, where a new label can only outweigh it."""
        if message := self.taught.pop(identity, None):
            if tokens is not None:
                message.subtract(self.model, tokens)
            self.reported[side_of(message.is_spam)] -= message.by_people
            for key in (message.learned_from, *(each.voter for each in message.votes if not each.is_spam)):
                self.good_scores.remove(key)

    def _learn(
        self,
        step: Reported | Unlearned,
        reading: Reading,
        tokens: Tokens,
        votes: tuple[Vote, ...],
        settled: Tally,
    ) -> None:
        is_spam, vote = settled.is_spam, settled.newest
        claim, log_odds = self._claim(step, vote, reading), self.model.log_odds(tokens)
        is_lone = (not settled.is_borne_out or vote.source == Source.ANONYMOUS) and self.standing.binds(claim)
        limit = self.standing.limit(claim, tokens, log_odds) if is_lone else None
        if not is_spam and is_lone and not claim.is_needed:
            self.good_scores.add_lone(vote.voter, log_odds)
        elif not is_spam and limit is None:
            self.good_scores.add(vote.report_id, log_odds)
        weight, is_from_log = weight_of(tokens) if is_lone else 1.0, bool(step.kept.keys)
        lesson = teach(self.model, tokens, is_spam, weight, limit, insists=is_from_log)
        self.reported[side_of(is_spam)] += 1
        if limit is None:
            self.room[side_of(not is_spam)] = min(
                self.room[side_of(not is_spam)] + SELF_LEARNING.samples_a_lesson, SELF_LEARNING.most_room
            )
        message = Taught(vote.report_id, lesson, votes, is_spam, limit is None, True, fingerprint_of(tokens))
        self._remember(step.identity, message)

    def _remember(self, identity: bytes, message: Taught) -> None:
        self.taught[identity] = message
        for oldest in history.overflow(self.taught, REMEMBERED_MESSAGES, lambda each: not each.by_people):
            del self.taught[oldest]


def _with(earlier: tuple[Vote, ...], vote: Vote, is_heard: bool) -> tuple[Vote, ...]:
    """A vote that is not heard only withdraws what its voter said against it."""
    if is_heard:
        return (*earlier, vote)[-_VOTES_PER_MESSAGE:]
    return tuple(each for each in earlier if each[1:] != (not vote.is_spam, vote.source, vote.voter))


def _as_read(message: Taught, step: Reported | Unlearned) -> Kept:
    """The step's copy, to stand in for an expired one. Format 1, with no fingerprint, read fewer fields."""
    if message.fingerprint is not None:
        return Kept(b"") if message.chosen else step.kept  # a sample's keys were in another order
    return Kept(pack(Reading(*step.kept.reading[: Reading._fields.index("hidden")])))
