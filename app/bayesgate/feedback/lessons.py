"""Put one message into the counts by its votes or the model's own verdict, and take it out again exactly."""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Sequence
from itertools import starmap
from typing import TYPE_CHECKING, Any, Final, NamedTuple

import numpy as np

from bayesgate.feedback.standing import Vote, tally
from bayesgate.labels import side_of
from bayesgate.tokens import Tokens
from bayesgate.tuning import SELF_LEARNING, STANDING

if TYPE_CHECKING:
    from bayesgate.model import Model

# A lesson that moves too far is halved this often, and then stands: it is too small to matter.
_MOST_HALVINGS: Final = 7


class Taught(NamedTuple):
    """One message in the counts."""

    learned_from: int  # the report or sample whose copy was counted: copies differ in their headers
    lesson: Sequence[float]
    votes: tuple[Vote, ...]
    is_spam: bool
    in_full: bool = True  # else it taught the site only a part
    by_people: bool = True  # else the service taught it to itself
    fingerprint: int | None = None  # of the tokens that were counted; tables of format 1 have none
    chosen: str = ""  # of a sample: a bit for each token, in base64, set if it was counted

    @classmethod
    def from_json(cls, learned_from: int, lesson: list[float], stored: list[Any], *rest: Any) -> Taught:
        # Format 2 gave the service a vote of its own.
        votes = tuple(vote for vote in starmap(Vote, stored) if vote.source != "self")
        return cls(learned_from, tuple(lesson), votes, *(rest or [votes[-1].is_spam]))

    def answers(self, votes: Sequence[Vote]) -> bool:
        """Whether the lesson in the counts is the one that these votes call for."""
        settled = tally(votes)
        if not self.by_people or self.is_spam != settled.is_spam:
            return False
        return self.in_full if settled.is_borne_out else not tally(self.votes).is_borne_out

    def was_counted_on(self, tokens: Tokens) -> bool:
        # Some keys of release 0.2.0 differed from today's in their low 16 bits.
        return self.fingerprint is None or abs(self.fingerprint - fingerprint_of(tokens)) <= 2**12

    def subtract(self, model: Model, tokens: Tokens) -> None:
        bits = np.unpackbits(np.frombuffer(b64decode(self.chosen), np.uint8), count=len(tokens))
        model.unlearn(tokens, self.is_spam, self.lesson, bits.view(np.bool_) if self.chosen else None)


def fingerprint_of(tokens: Tokens) -> int:
    return int(np.add.reduce(tokens.keys)) >> 12  # exact even where JSON numbers are doubles


def teach(
    model: Model, tokens: Tokens, is_spam: bool, weight: float, limit: float | None, insists: bool = False
) -> Sequence[float]:
    """Its log odds are not moved past `limit`. With `insists`, spam that is still missed counts as many."""
    lesson = model.learn(tokens, is_spam, weight=weight)
    if insists and is_spam and (log_odds := model.log_odds(tokens)) < STANDING.still_missed:
        model.unlearn(tokens, is_spam, lesson)  # it aims twice as high, since its copies gain about half
        lessons = min(2 * STANDING.still_missed - log_odds, STANDING.most_lessons)
        lesson = model.learn(tokens, is_spam, weight=lessons)
    for _ in range(_MOST_HALVINGS):
        if limit is None or (model.log_odds(tokens) > limit) != is_spam:
            break
        model.unlearn(tokens, is_spam, lesson)
        weight /= 2
        lesson = model.learn(tokens, is_spam, weight=weight)
    return tuple(lesson)


def teach_itself(model: Model, tokens: Tokens, room: list[int], sample: int) -> Taught | None:
    """Learn a sample if the model is sure of it, and take that off `room`. It never adds a token.

    People report mostly missed spam, so without a supply of good mail a model drifts toward flagging all.
    Anybody can send mail, so two bounds keep an outsider from teaching. Samples only make up for what people
    taught of the other class, and they never teach a token that speaks clearly for that class.
    """
    log_odds = model.log_odds(tokens)
    side = side_of(is_spam := log_odds > 0)
    if SELF_LEARNING.surely_ham <= log_odds <= SELF_LEARNING.surely_spam or not room[side]:
        return None
    room[side] -= 1
    chosen = model.unopposed(tokens, is_spam, SELF_LEARNING.times_as_common)
    lesson, bits = model.learn(tokens, is_spam, only=chosen), b64encode(np.packbits(chosen).data).decode()
    return Taught(sample, lesson, (), is_spam, True, False, fingerprint_of(tokens), bits)
