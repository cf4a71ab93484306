"""A model together with the reports that it holds, and what each step of the ledger does to them.

Nothing here reads a clock or a setting, so the same steps give the same state on every node.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Final

from bayesgate.feedback.good_scores import GoodScores
from bayesgate.feedback.lessons import Taught, fingerprint_of, log_odds_of, teach, tokens_of
from bayesgate.feedback.standing import Dissent
from bayesgate.feedback.votes import Source, Tally, Vote, tally, voter_of
from bayesgate.labels import HAM, LABELS, SPAM, side_of
from bayesgate.ledger.lineage import Lineage
from bayesgate.mail import Reading, unpack
from bayesgate.senders import history
from bayesgate.senders.authors import is_mass_mail
from bayesgate.store.queries.ledger import Kind, Step
from bayesgate.store.queries.reports import Status
from bayesgate.tracked_dict import TrackedDict

if TYPE_CHECKING:
    from bayesgate.model import Model, TableFile
    from bayesgate.tokens import Tokens

# These bound memory. Changing one changes what a replay gives, so they are not settings.
REMEMBERED_MESSAGES: Final = 50_000
_VOTES_PER_MESSAGE: Final = 1_000

ReadingOf = Callable[[int], bytes | None]


def vote_of(step: Step) -> Vote:
    facts = step.detail or {}
    voter = voter_of(facts.get("reporter", step.actor))
    return Vote(step.report_id, step.is_spam, facts.get("by", Source.ADMIN.value), voter)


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
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "reported": self.reported[::-1],  # the file format has ham first
            "taught": [(identity.hex(), *message.to_json()) for identity, message in self.taught.items()],
            "personal": history.to_json(self.personal),
            "dissent": self.dissent.to_json(),
            "good_scores": self.good_scores.to_json(),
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

    def effect_of(self, identity: bytes, vote: Vote) -> Status:
        message = self.taught.get(identity)
        if message is None or not message.by_people:
            return Status.LEARNED
        if message.is_spam == vote.is_spam:
            return Status.DUPLICATE
        return Status.RELABELLED if tally((*message.votes, vote)).is_spam == vote.is_spam else Status.LEARNED

    def votes_on(self, identity: Any) -> dict[int, Vote]:
        return (
            {vote.report_id: vote for vote in self.taught[identity].votes} if identity in self.taught else {}
        )

    def tokens(self, content: bytes) -> Tokens:
        return tokens_of(self.model, unpack(content))

    def apply(self, step: Step, reading_of: ReadingOf, own_tokens: Tokens | None = None) -> None:
        """Every look-up comes before any change, so a step that fails can be tried again."""
        if step.kind == Kind.DECAY:
            self.model.decay(step.decay)
            return
        reading, message = unpack(step.content), self.taught.get(step.identity)
        if own_tokens is None:
            own_tokens = tokens_of(self.model, reading)
        votes = _votes_after(step, message)
        if message and votes and _stands(message, tally(votes)):
            self.taught[step.identity] = message._replace(votes=votes)
            self._note_for_reporter(step, reading, own_tokens)
        else:
            self._relearn(step, reading_of, reading, own_tokens, votes)

    def counted_tokens(self, message: Taught, reading_of: ReadingOf, copy: Reading | None) -> Tokens | None:
        """The very tokens that were counted, from their own copy or another. None if they cannot be had."""
        if content := reading_of(message.learned_from):
            copy = unpack(content)
        elif copy and message.fingerprint is None:
            copy = Reading(*copy[: Reading._fields.index("hidden")])  # all that format 1 had read
        if copy is None or not self.model.can_unlearn(message.lesson):
            return None
        tokens = tokens_of(self.model, copy)
        return tokens if message.fingerprint in (None, fingerprint_of(tokens)) else None

    def model_without(self, identities: Iterable[bytes], reading_of: ReadingOf) -> Model:
        """A copy of the counts less these messages, as far as they are remembered and can be subtracted."""
        model = self.model.copy()
        for message in filter(None, map(self.taught.get, dict.fromkeys(identities))):
            if (tokens := self.counted_tokens(message, reading_of, None)) is not None:
                model.unlearn(tokens, message.is_spam, message.lesson)
        return model

    def _relearn(
        self, step: Step, reading_of: ReadingOf, reading: Reading, tokens: Tokens, votes: tuple[Vote, ...]
    ) -> None:
        """Replace the message's lesson, if it has one, by the one that `votes` call for, if there are any."""
        message = self.taught.get(step.identity)
        counted = self.counted_tokens(message, reading_of, reading) if message else None
        if message and counted is None and step.kind != Kind.FORGET:
            votes = votes[-1:]  # the message is as good as no longer remembered
        settled = tally(votes) if votes else None
        # An expired copy showed its reader the same text as this step's own.
        other_copy = settled and settled.report_id != step.report_id and reading_of(settled.report_id)
        to_learn = self.tokens(other_copy) if other_copy else tokens

        if message:
            self._unlearn(step.identity, counted)
        self._note_for_reporter(step, reading, tokens)
        if settled:
            self._learn(step, reading, to_learn, votes, settled)

    def _note_for_reporter(self, step: Step, reading: Reading, tokens: Tokens) -> None:
        people = (step.detail or {}).get("for", ())
        if step.kind == Kind.FORGET:
            history.forget(self.personal, people, reading, step.report_id)
        elif people:
            log_odds = log_odds_of(self.model, tokens) if step.is_spam else 0.0
            history.note(self.personal, people, reading, step.report_id, step.is_spam, log_odds)

    def _unlearn(self, identity: bytes, tokens: Tokens | None) -> None:
        """Without its tokens a lesson stays in the counts, where a new label can only outweigh it."""
        message = self.taught.pop(identity)
        if tokens is not None:
            self.model.unlearn(tokens, message.is_spam, message.lesson)
        self.reported[side_of(message.is_spam)] -= message.by_people
        self.good_scores.remove(message.learned_from)

    def _learn(
        self, step: Step, reading: Reading, tokens: Tokens, votes: tuple[Vote, ...], settled: Tally
    ) -> None:
        is_spam, support, report_id = settled
        vote = next(vote for vote in reversed(votes) if vote.report_id == report_id)
        user, limit = vote.voter if vote.source == Source.USER else None, None
        facts = step.detail or {}
        if support == "self":
            self.good_scores.add_deliveries(report_id, 0 if is_spam else facts.get("stands_for", 0))
        elif support == "one user" or not is_spam:
            log_odds = log_odds_of(self.model, tokens)
            if support == "one user":
                has_neighbours = facts.get("neighbours")
                limit = self.dissent.limit(
                    vote.voter,
                    tokens,
                    is_spam,
                    log_odds,
                    is_mass_mail=is_mass_mail(reading),
                    has_neighbours=has_neighbours,
                )
            if not (is_spam or limit):
                self.good_scores.add(report_id, log_odds)
        lesson = teach(self.model, tokens, is_spam, step.decay or 1.0, limit)
        self.dissent = self.dissent.after_lesson(
            user, is_spam, tokens if limit and limit.is_contradiction else None
        )
        message = Taught(
            report_id, lesson, votes, is_spam, not limit, support != "self", fingerprint_of(tokens)
        )
        self.taught[step.identity] = message
        self.reported[side_of(is_spam)] += message.by_people
        for oldest in history.overflow(self.taught, REMEMBERED_MESSAGES, lambda each: not each.by_people):
            del self.taught[oldest]


def _votes_after(step: Step, message: Taught | None) -> tuple[Vote, ...]:
    votes = message.votes if message else ()
    if step.kind == Kind.FORGET:
        return tuple(vote for vote in votes if vote.report_id != step.report_id)
    return (*votes, vote_of(step))[-_VOTES_PER_MESSAGE:]


def _stands(message: Taught, settled: Tally) -> bool:
    """Whether the lesson in the counts is the one that these votes call for."""
    if (message.is_spam, message.by_people) != (settled.is_spam, settled.support != "self"):
        return False
    if settled.support == "one user":
        return tally(message.votes).support == "one user"
    return message.in_full
