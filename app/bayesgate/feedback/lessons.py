"""Put one message into the counts as far as its votes bear out, and take it out again exactly."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesgate.feedback.standing import Limit
from bayesgate.feedback.votes import Vote
from bayesgate.mail import Reading
from bayesgate.odds import logit

if TYPE_CHECKING:
    from bayesgate.model import Model
    from bayesgate.tokens import Tokens

# A lesson that moves too far is halved this often, and then stands: it is too small to matter.
_MOST_HALVINGS: Final = 7
_SHORT_KEY: Final = "<u4"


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


def tokens_of(model: Model, reading: Reading) -> Tokens:
    """Those that are learned from a stored reading."""
    tokens = model.tokenizer.tokenize(reading)
    if not reading.left_out:
        return tokens
    left_out = np.frombuffer(bytes.fromhex(reading.left_out.decode()), _SHORT_KEY)
    return tokens.at(np.flatnonzero(~np.isin(_short_keys(tokens), left_out)))


def leaving_out(reading: Reading, tokens: Tokens, unwanted: NDArray[np.bool_]) -> tuple[Reading, Tokens]:
    """The reading to store, and what `tokens_of` will give for it."""
    keys = _short_keys(tokens)
    kept = np.flatnonzero(~np.isin(keys, keys[unwanted]))
    return reading._replace(left_out=keys[unwanted].tobytes().hex().encode()), tokens.at(kept)


def _short_keys(tokens: Tokens) -> NDArray[np.uint32]:
    return (tokens.keys >> np.uint64(32)).astype(_SHORT_KEY)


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
