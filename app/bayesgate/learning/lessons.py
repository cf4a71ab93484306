"""Put one message into the counts as far as its votes bear out, and take it out again exactly."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Final, NamedTuple

from bayesgate.learning.dissent import Limit
from bayesgate.learning.votes import Vote
from bayesgate.odds import logit

if TYPE_CHECKING:
    from bayesgate.model import Model
    from bayesgate.tokens import Tokens

# A lesson that moves too far is halved this often, and then stands: it is too small to matter.
_MOST_HALVINGS: Final = 7


class Taught(NamedTuple):
    """One message in the counts."""

    learned_from: int  # the report whose copy was counted: copies differ in their headers
    lesson: Sequence[float]
    votes: tuple[Vote, ...]
    is_spam: bool
    in_full: bool = True  # else it taught the site only a part
    by_people: bool = True  # else the service taught it to itself
    fingerprint: int | None = None  # of the tokens that were counted; tables of format 1 have none

    @classmethod
    def from_json(cls, learned_from: int, lesson: list[float], stored: list[Any], *rest: Any) -> Taught:
        votes = tuple(Vote(*vote) for vote in stored)
        return cls(learned_from, tuple(lesson), votes, *(rest or [votes[-1].is_spam]))

    def to_json(self) -> tuple[Any, ...]:
        return self.learned_from, self.lesson, list(map(tuple, self.votes)), *self[3:]


def fingerprint_of(tokens: Tokens) -> int:
    return int(tokens.keys.sum()) >> 12  # exact even where JSON numbers are doubles


def log_odds_of(model: Model, tokens: Tokens) -> float:
    """Under the trained prior, since a replay may not depend on the site's."""
    scorer = model.scorer()
    return scorer.evidence(tokens) + logit(scorer.trained_prior)


def teach(model: Model, tokens: Tokens, is_spam: bool, decay: float, limit: Limit | None) -> Sequence[float]:
    if limit is None:
        return tuple(model.learn(tokens, is_spam, decay))
    weight = limit.weight
    lesson = model.learn(tokens, is_spam, decay, weight)
    for _ in range(_MOST_HALVINGS):
        if (log_odds_of(model, tokens) > limit.log_odds) != is_spam:
            break
        model.unlearn(tokens, is_spam, lesson)
        weight /= 2
        lesson = model.learn(tokens, is_spam, 1.0, weight)
    return tuple(lesson)
