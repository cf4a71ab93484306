"""How far one user's word may move the whole site. The rule is the same for both labels.

In any week a user teaches the site two or three mistakes, or as much as the typical reporter does; further
reports mend only their own mail. A report that contradicts the model moves it only until it is unsure,
unless somebody else has said the same. A site's only user is bound by neither.
"""

from __future__ import annotations

from collections import defaultdict
from statistics import median_low
from typing import TYPE_CHECKING, Any, Final, NamedTuple

import numpy as np

from bayesgate.feedback.votes import Source, Vote
from bayesgate.odds import sigmoid
from bayesgate.tuning import STANDING

if TYPE_CHECKING:
    from bayesgate.tokens import Tokens

_MOST_REMEMBERED: Final = 300
# A message is known by its lowest keys, and another that holds half of them is of the same run.
_SKETCH_KEYS: Final = 16


class Claim(NamedTuple):
    """A vote, with all that its standing depends on."""

    vote: Vote
    day: int
    is_taste: bool  # it junks a list's mail, on which people disagree
    has_neighbours: bool | None  # whether others get mail here, if that is known
    is_needed: bool  # the site has too little mail of this label to enforce


class Heard(NamedTuple):
    day: int
    voter: int
    is_spam: bool
    cost: float
    sketch: list[int]


class Standing(NamedTuple):
    users: tuple[int, ...] = ()  # the first two who reported
    recent: tuple[Heard, ...] = ()

    @classmethod
    def from_json(cls, users: Any = (), recent: Any = ()) -> Standing:
        return cls(tuple(users), tuple(map(Heard._make, recent)))

    def to_json(self) -> tuple[Any, ...]:
        return self.users, list(map(tuple, self.recent))

    def binds(self, claim: Claim) -> bool:
        vote = claim.vote
        if vote.source == Source.ANONYMOUS:  # one user's, unless such reports have been the site's usual kind
            week = self._of_week(claim)
            free = sum(each.voter == vote.voter and not each.cost for each in week)
            return len({each.voter for each in week} - {vote.voter}) > max(free, 1)
        is_one_of_several = claim.is_taste if claim.has_neighbours is None else claim.has_neighbours
        return vote.source == Source.USER and (is_one_of_several or self.users not in ((), (vote.voter,)))

    def hears(self, claim: Claim) -> bool:
        if claim.is_needed or not self.binds(claim):
            return True
        spent = defaultdict[int, float](float)
        for each in self._of_week(claim):
            if each.is_spam == claim.vote.is_spam:
                spent[each.voter] += each.cost
        return spent.pop(claim.vote.voter, 0) < max(STANDING.allowance, median_low(spent.values() or [0]))

    def after(self, claim: Claim, tokens: Tokens, log_odds: float, decay: float) -> Standing:
        vote, cost = claim.vote, 0.0
        if self.binds(claim) and not claim.is_needed:
            for_label = log_odds if vote.is_spam else -log_odds
            cost = max(sigmoid(STANDING.half_cost_at - for_label), STANDING.least_cost) + 100 * (1 - decay)
        heard = Heard(claim.day, vote.voter, vote.is_spam, cost, _keys_of(tokens, _SKETCH_KEYS))
        users = dict.fromkeys([*self.users, vote.voter] if vote.source == Source.USER else self.users)
        return Standing(tuple(users)[:2], (*self.recent, heard)[-_MOST_REMEMBERED:])

    def limit(self, claim: Claim, tokens: Tokens, log_odds: float) -> float | None:
        """The log odds past which the message may not be moved. Where tastes differ, the bar is higher."""
        vote = claim.vote
        if (log_odds if vote.is_spam else -log_odds) > (
            STANDING.unsure if claim.is_taste else -STANDING.unsure
        ):
            return None
        keys = set(_keys_of(tokens, len(tokens)))
        for each in self._of_week(claim):
            agrees = each.voter != vote.voter and each.is_spam == vote.is_spam
            if agrees and 2 * len(keys.intersection(each.sketch)) >= max(len(each.sketch), 1):
                return None
        return -STANDING.unsure if claim.is_taste else 0.0

    def _of_week(self, claim: Claim) -> list[Heard]:
        return [each for each in self.recent if abs(claim.day - each.day) < STANDING.days]


def weight_of(tokens: Tokens) -> float:
    return STANDING.most_tokens / max(len(tokens), STANDING.most_tokens)


def _keys_of(tokens: Tokens, count: int) -> list[int]:
    """The lowest, cut so that they are exact even where JSON numbers are doubles."""
    return list((np.sort(tokens.keys)[:count] >> np.uint64(12)).tolist())
