"""A model together with the reports that it holds, and what each step of the ledger does to them.

Nothing here reads a clock or a setting, so the same steps give the same counts on every node.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Final, NamedTuple

from bayesgate.learning.lineage import Lineage
from bayesgate.mail import unpack
from bayesgate.model import Model, TableFile
from bayesgate.store.ledger import Kind, Step
from bayesgate.store.reports import Status
from bayesgate.tokens import Tokens
from bayesgate.tracked_dict import TrackedDict

# These bound memory. Changing one changes what a replay gives, so they are not settings.
REMEMBERED_MESSAGES: Final = 50_000
_FORGOTTEN_AT_ONCE: Final = 1_000
_VOTES_PER_MESSAGE: Final = 1_000

ReadingOf = Callable[[int], bytes | None]
Vote = tuple[int, bool]  # a report's id, and whether it said spam


class Taught(NamedTuple):
    """One message in the counts. Its label is its last vote's."""

    learned_from: int  # the report whose copy was counted: copies differ in their headers
    lesson: Any
    votes: tuple[Vote, ...]

    @property
    def is_spam(self) -> bool:
        return self.votes[-1][1]


@dataclass
class State:
    model: Model
    provenance: dict[str, Any]
    lineage: Lineage
    taught: dict[bytes, Taught] = field(default_factory=dict)
    reported: list[int] = field(default_factory=lambda: [0, 0])  # ham and spam, remembered or not
    personal: TrackedDict = field(default_factory=TrackedDict)

    @classmethod
    def from_table(cls, table: TableFile, lineage: Lineage) -> "State":
        stored = table.state or {}
        taught = {
            bytes.fromhex(identity): Taught(learned_from, tuple(lesson), tuple(map(tuple, votes)))
            for identity, learned_from, lesson, votes in stored.get("taught", ())
        }
        return cls(table.model, table.provenance, lineage, taught, list(stored.get("reported", (0, 0))))

    def to_json(self) -> dict[str, Any]:
        taught = [(identity.hex(), *message) for identity, message in self.taught.items()]
        return {"reported": self.reported, "taught": taught}

    def copy(self) -> "State":
        return replace(self, model=self.model.copy(), taught=dict(self.taught), reported=list(self.reported))

    def same_as(self, other: "State") -> bool:
        """Whether the two give the same verdicts."""
        return self.personal.entries == other.personal.entries and self.model.same_as(other.model)

    def own_mail(self) -> dict[str, int]:
        """How much of the site's own mail was learned, by training or by reports."""
        trained = {} if self.provenance.get("starter") else self.provenance.get("trained", {})
        return {
            "spam": trained.get("spam", 0) + self.reported[1],
            "ham": trained.get("ham", 0) + self.reported[0],
        }

    def effect_of(self, identity: bytes, is_spam: bool) -> Status:
        message = self.taught.get(identity)
        if message is None:
            return Status.LEARNED
        return Status.DUPLICATE if message.is_spam == is_spam else Status.RELABELLED

    def votes_on(self, identity: Any) -> dict[int, bool]:
        return dict(self.taught[identity].votes) if identity in self.taught else {}

    def tokens(self, content: bytes) -> Tokens:
        return self.model.tokenizer.tokenize(unpack(content))

    def apply(self, step: Step, reading_of: ReadingOf, own_tokens: Tokens | None = None) -> None:
        """Every look-up comes before any change, so a step that fails can be tried again."""
        if step.kind == Kind.DECAY:
            self.model.decay(step.decay)
            return
        message = self.taught.get(step.identity)
        votes: Iterable[Vote] = message.votes if message else ()
        if step.kind == Kind.FORGET:
            votes = tuple(vote for vote in votes if vote[0] != step.report_id)
        else:
            votes = (*votes, (step.report_id, step.is_spam))[-_VOTES_PER_MESSAGE:]
        if message and votes and message.is_spam == votes[-1][1]:
            self.taught[step.identity] = message._replace(votes=votes)
            return

        def tokens_of(report_id: int) -> Tokens:
            if report_id == step.report_id and own_tokens is not None:
                return own_tokens
            # An expired copy showed its reader the same text as this step's own.
            return self.tokens((report_id != step.report_id and reading_of(report_id)) or step.content)

        new_tokens = tokens_of(votes[-1][0]) if votes else None
        if message:
            self.unlearn(step.identity, tokens_of(message.learned_from))
        if new_tokens is not None:
            self._learn(step.identity, new_tokens, votes, step.decay or 1.0)

    def unlearn(self, identity: bytes, tokens: Tokens) -> None:
        message = self.taught.pop(identity)
        self.model.unlearn(tokens, message.is_spam, message.lesson)
        self.reported[message.is_spam] -= 1

    def _learn(self, identity: bytes, tokens: Tokens, votes: tuple[Vote, ...], decay: float) -> None:
        report_id, is_spam = votes[-1]
        self.taught[identity] = Taught(report_id, tuple(self.model.learn(tokens, is_spam, decay)), votes)
        self.reported[is_spam] += 1
        if len(self.taught) >= REMEMBERED_MESSAGES + _FORGOTTEN_AT_ONCE:
            for oldest in list(islice(self.taught, _FORGOTTEN_AT_ONCE)):
                del self.taught[oldest]
