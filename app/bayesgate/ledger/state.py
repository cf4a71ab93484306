"""A model together with the reports that it holds, and what each step of the ledger does to them.

Nothing here reads a clock or a setting, so the same steps give the same state on every node.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from operator import add
from typing import TYPE_CHECKING, Any, Final

from bayesgate.clock import DAY
from bayesgate.feedback.lessons import Taught, fingerprint_of, teach, teach_itself
from bayesgate.feedback.standing import BY_USERS, Claim, Source, Standing, Tally, Vote, tally, voter_of
from bayesgate.labels import LABELS, side_of
from bayesgate.ledger.entries import Kept, Lineage, Step
from bayesgate.mail import Reading, pack
from bayesgate.paths import STARTER_TABLE
from bayesgate.scoring.threshold import GoodScores
from bayesgate.senders import history
from bayesgate.senders.authors import is_mass_mail
from bayesgate.store.queries.ledger import LESSON_KINDS, Kind, Status
from bayesgate.tokens import Tokens
from bayesgate.tracked_dict import TrackedDict
from bayesgate.tuning import SELF_LEARNING, STANDING

if TYPE_CHECKING:
    from bayesgate.model import Model, TableFile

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
        own = {} if self.provenance.get("starter") else self.provenance  # the starter's mail is no site's
        if not self.good_scores and own.get("good_scores"):
            self.good_scores = GoodScores.trained(own["good_scores"])
        trained = own.get("trained", {})
        self._trained = trained.get("spam", 0), trained.get("ham", 0) - self.provenance.get("sent", 0)

    @classmethod
    def starter(cls, root: str) -> State:
        from bayesgate.model import load_table  # here, since few commands need compiled code

        with STARTER_TABLE.open("rb") as file:
            return cls.from_table(load_table(file, "the starter table"), Lineage(root))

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
            "taught": [(identity.hex(), *message) for identity, message in self.taught.items()],
            "personal": history.to_json(self.personal),
            "standing": self.standing,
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
            personal=TrackedDict(dict(self.personal.entries)),
            good_scores=GoodScores(*self.good_scores.to_json()),
        )

    def same_as(self, other: State) -> bool:
        """Whether the two give the same verdicts."""
        from bayesgate.model.inspection import same

        agree = history.opinions(self.personal) == history.opinions(other.personal)
        return agree and same(self.model, other.model)

    def own_mail(self) -> dict[str, int]:
        """How much of the mail that this site received was taught, by training or by people's reports."""
        return dict(zip(LABELS, map(add, self._trained, self.reported), strict=True))

    def self_learned(self) -> dict[int, bool]:
        """Of the remembered samples that are in the counts, by revision, whether each is there as spam."""
        return {each.learned_from: each.is_spam for each in self.taught.values() if not each.by_people}

    def votes_on(self, identity: bytes) -> tuple[Vote, ...]:
        return message.votes if (message := self.taught.get(identity)) else ()

    def effect_of(self, step: Step) -> Status:
        if not self.votes_on(step.identity):
            return Status.LEARNED
        if self.taught[step.identity].is_spam == step.is_spam:
            return Status.DUPLICATE
        votes = self._votes_after(step, self._claim(step, step.vote).is_heard())
        return Status.LEARNED if votes and tally(votes).is_spam != step.is_spam else Status.RELABELLED

    def model_without(self, identities: Iterable[bytes], kept_of: KeptOf) -> Model:
        """A copy of the counts less these messages, as far as they are remembered and can be subtracted."""
        model = self.model.copy()
        for message in filter(None, map(self.taught.get, dict.fromkeys(identities))):
            if (tokens := self._counted_tokens(message, kept_of(message.learned_from))) is not None:
                message.subtract(model, tokens)
        return model

    def apply(self, step: Step, kept_of: KeptOf) -> None:
        """Every look-up comes before any change, so a step that fails can be tried again."""
        if step.kind == Kind.DECAY:
            self.model.decay(step.decay)
        elif step.tokens is not None and step.kind == Kind.SAMPLE:
            self._judge(step, step.tokens)
        elif self._is_repeat(step):
            message = self.taught[step.identity]
            self.taught[step.identity] = message._replace(votes=self._votes_after(step, is_heard=True))
        elif step.tokens is not None:
            self._count_votes(step, step.tokens, kept_of)

    def _is_repeat(self, step: Step) -> bool:
        """It got into the ledger only as the answer to a report that has been revoked since."""
        votes = self.votes_on(step.identity)
        is_same = step.kind in LESSON_KINDS and bool(votes) and votes[-1][1:] == step.vote[1:]
        ids = {each.report_id for each in votes}  # the voter's may be a namesake's, in another domain
        return is_same and history.agrees(self.personal, step.terms.mends, step.reading, step.is_spam, ids)

    def _judge(self, sample: Step, tokens: Tokens) -> None:
        if not any(self.room) or sample.identity in self.taught:
            return
        if min(map(add, self._trained, self.reported)) < sample.terms.enforce_after:
            return  # a model that does not know the site yet would only harden its mistakes
        if message := teach_itself(self.model, tokens, self.room, sample.revision):
            if not message.is_spam:
                self.good_scores.add_deliveries(sample.revision, sample.terms.stands_for)
            self._remember(sample.identity, message)

    def _count_votes(self, step: Step, tokens: Tokens, kept_of: KeptOf) -> None:
        """Replace the message's lesson, if it has one, by the one that its votes now call for, if any."""
        claim = self._claim(step, step.vote) if step.terms.source in BY_USERS else None
        is_heard = step.kind != Kind.FORGET and (claim is None or claim.is_heard())
        message, votes = self.taught.get(step.identity), self._votes_after(step, is_heard)
        decay, standing = step.decay if is_heard else 1.0, self.standing
        if claim and is_heard:
            standing = claim.standing_after(tokens, self.model.log_odds(tokens), decay)
        if message and (votes == message.votes or (votes and message.answers(votes))):
            self.taught[step.identity], self.standing = message._replace(votes=votes), standing
            self._mend(step, tokens)
            return
        counted = None
        if message:
            counted = self._counted_tokens(message, kept_of(message.learned_from) or _as_read(message, step))
            if counted is None and step.kind != Kind.FORGET:
                votes = votes[-1:]  # the message is as good as no longer remembered
        settled, to_learn = tally(votes) if votes else None, tokens
        # Copies differ in their headers, and the one to learn is that of the newest vote for the label.
        if settled and (id := settled.newest.report_id) != step.report_id and (other := kept_of(id)):
            to_learn = other.tokens(self.model.tokenizer) or tokens

        self._unlearn(step.identity, counted)
        self.model.decay(decay)
        self._mend(step, tokens)
        if settled:
            self._learn(step, to_learn, votes, settled)
        self.standing = standing

    def _votes_after(self, step: Step, is_heard: bool) -> tuple[Vote, ...]:
        """A vote that is not heard only withdraws what its voter said against it."""
        vote, former = step.vote, voter_of(step.terms.reporter or step.actor)  # as format 2 knew the voter
        stored = self.votes_on(step.identity)
        earlier = [each._replace(voter=vote.voter) if each.voter == former else each for each in stored]
        if is_heard:
            return (*earlier, vote)[-_VOTES_PER_MESSAGE:]
        if step.kind == Kind.FORGET:
            return tuple(each for each in earlier if each.report_id != step.report_id)
        return tuple(each for each in earlier if each[1:] != (not vote.is_spam, vote.source, vote.voter))

    def _claim(self, step: Step, vote: Vote) -> Claim:
        side, is_taste = side_of(vote.is_spam), vote.is_spam and is_mass_mail(step.reading)
        is_needed = self._trained[side] + self.reported[side] < step.terms.enforce_after
        return Claim(self.standing, vote, int(step.at // DAY), is_taste, step.terms.neighbours, is_needed)

    def _counted_tokens(self, message: Taught, copy: Kept | None) -> Tokens | None:
        """None unless this copy gives the very tokens that were counted."""
        can_unlearn = self.model.can_unlearn(message.lesson)
        tokens = copy.tokens(self.model.tokenizer) if copy and can_unlearn else None
        return tokens if tokens is not None and message.was_counted_on(tokens) else None

    def _mend(self, step: Step, tokens: Tokens) -> None:
        people, traits = step.terms.mends, step.kept.traits
        if step.kind == Kind.FORGET:
            history.forget(self.personal, people, step.reading, step.report_id)
        elif people:
            log_odds = self.model.log_odds(tokens)
            history.note(self.personal, people, step.reading, step.report_id, step.is_spam, log_odds, traits)

    def _unlearn(self, identity: bytes, tokens: Tokens | None) -> None:
        """Without its tokens a lesson stays in the counts, where a new label can only outweigh it."""
        if message := self.taught.pop(identity, None):
            if tokens is not None:
                message.subtract(self.model, tokens)
            self.reported[side_of(message.is_spam)] -= message.by_people
            for key in (message.learned_from, *(each.voter for each in message.votes if not each.is_spam)):
                self.good_scores.remove(key)

    def _learn(self, step: Step, tokens: Tokens, votes: tuple[Vote, ...], settled: Tally) -> None:
        is_spam, vote, log_odds = settled.is_spam, settled.newest, self.model.log_odds(tokens)
        claim = None if settled.is_borne_out and vote.source != Source.ANONYMOUS else self._claim(step, vote)
        lone = claim if claim and claim.is_bound else None
        limit = lone.limit(tokens, log_odds) if lone else None
        if not is_spam and lone and not lone.is_needed:
            self.good_scores.add_lone(vote.voter, log_odds)
        elif not is_spam and limit is None:
            self.good_scores.add(vote.report_id, log_odds)
        weight = min(STANDING.most_tokens / max(len(tokens), 1), 1.0) if lone else 1.0
        # An erasure also turns a report into keys, but leaves it more than the log shows.
        is_from_log = bool(step.kept.keys) and not (step.reading.text or step.reading.origin)
        lesson = teach(self.model, tokens, is_spam, weight, limit, insists=is_from_log)
        self.reported[side_of(is_spam)] += 1
        if limit is None:
            other = side_of(not is_spam)
            self.room[other] = min(self.room[other] + SELF_LEARNING.samples_a_lesson, SELF_LEARNING.most_room)
        message = Taught(vote.report_id, lesson, votes, is_spam, limit is None, True, fingerprint_of(tokens))
        self._remember(step.identity, message)

    def _remember(self, identity: bytes, message: Taught) -> None:
        self.taught[identity] = message
        for oldest in history.overflow(self.taught, REMEMBERED_MESSAGES, lambda each: not each.by_people):
            del self.taught[oldest]


def _as_read(message: Taught, step: Step) -> Kept:
    """The step's copy, to stand in for an expired one. Format 1, with no fingerprint, read fewer fields."""
    if message.fingerprint is not None:
        return Kept(b"") if message.chosen else step.kept  # a sample's keys were in another order
    return Kept(pack(Reading(*step.reading[: Reading._fields.index("hidden")])))
