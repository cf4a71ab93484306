"""What a report counts for: among the votes on its message, and for the whole site.

In any week a user teaches the site two or three mistakes of each label, or as much as the typical reporter
does; further reports mend only their own mail. A report that contradicts the model moves it only until it
is unsure, unless somebody else has said the same. A site's only user is bound by neither.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache
from hashlib import blake2b
from statistics import median_low
from typing import Any, Final, NamedTuple, Self

import numpy as np

from bayesgate.odds import sigmoid
from bayesgate.tokens import Tokens
from bayesgate.tuning import STANDING

_MOST_REMEMBERED: Final = 300
# A message is known by its lowest keys, and another that holds half of them is of the same run.
_SKETCH_KEYS: Final = 16


class Source(StrEnum):
    """Where a report came from."""

    ADMIN = "admin"
    USER = "user"  # a named reporter, with the feedback token
    ANONYMOUS = "anonymous"
    TRAP = "trap"


BY_USERS: Final = (Source.USER, Source.ANONYMOUS)
# It takes two people to overturn the operator.
_WEIGHTS: Final[dict[str, float]] = {Source.ADMIN: 1.5}


class Vote(NamedTuple):
    report_id: int
    is_spam: bool
    source: str = Source.ADMIN.value
    voter: int = 0


class Tally(NamedTuple):
    is_spam: bool
    is_borne_out: bool  # else it rests on one user's word
    newest: Vote  # of those for the label


@lru_cache(maxsize=4096)
def voter_of(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=6).digest())


def tally(votes: Sequence[Vote]) -> Tally:
    """Each voter's latest vote counts, back to the operator's last. A tie is ham."""
    if len(votes) == 1:  # as nearly all are
        return Tally(votes[0].is_spam, votes[0].source != Source.USER, votes[0])
    latest: dict[int, Vote] = {}
    for vote in reversed(votes):
        latest.setdefault(vote.voter, vote)
        if vote.source == Source.ADMIN:
            break
    counted = latest.values()
    lead = sum(_WEIGHTS.get(vote.source, 1) * (1 if vote.is_spam else -1) for vote in counted)
    backers = [vote for vote in counted if vote.is_spam == (lead > 0)]
    is_borne_out = abs(lead) >= 2 or any(vote.source != Source.USER for vote in backers)
    return Tally(lead > 0, is_borne_out, backers[0])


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
    def from_json(cls, users: Any = (), recent: Any = None) -> Self:
        if recent is None:  # format 2 knew users by address, so its only user would pass for a peer of theirs
            return cls(tuple(users) if len(users) > 1 else ())
        return cls(tuple(users), tuple(map(Heard._make, recent)))


@dataclass
class Claim:
    """One vote, set against what the site has heard in the last week."""

    standing: Standing
    vote: Vote
    day: int
    is_taste: bool  # it junks a list's mail, on which people disagree
    has_neighbours: bool | None  # whether others get mail here, if that is known
    is_needed: bool  # the site has too little mail of this label to enforce

    @cached_property
    def is_bound(self) -> bool:
        vote = self.vote
        if vote.source == Source.ANONYMOUS:  # one user's, unless such reports have been the site's usual kind
            week = self._week(self.standing.recent)
            others = len({each.voter for each in week} - {vote.voter})
            return others > 1 and others > sum(each.voter == vote.voter and not each.cost for each in week)
        is_one_of_several = self.is_taste if self.has_neighbours is None else self.has_neighbours
        has_peers = self.standing.users not in ((), (vote.voter,))
        return vote.source == Source.USER and (is_one_of_several or has_peers)

    def is_heard(self) -> bool:
        if self.is_needed or not self.is_bound:
            return True
        voter, recent = self.vote.voter, self.standing.recent
        if self._spent([each for each in recent if each.voter == voter])[voter] < STANDING.allowance:
            return True  # as most are, so the others' need not be summed
        spent = self._spent(recent)
        return spent.pop(voter) < median_low(spent.values() or [0])

    def _spent(self, heard: Sequence[Heard]) -> dict[int, float]:
        """By voter, on this label."""
        spent, is_spam = defaultdict[int, float](float), self.vote.is_spam
        for each in self._week(heard):
            if each.is_spam == is_spam:
                spent[each.voter] += each.cost
        return spent

    def standing_after(self, tokens: Tokens, log_odds: float, decay: float) -> Standing:
        vote, (users, recent), cost = self.vote, self.standing, 0.0
        if self.is_bound and not self.is_needed:
            for_label = log_odds if vote.is_spam else -log_odds
            cost = max(sigmoid(STANDING.half_cost_at - for_label), STANDING.least_cost) + 100 * (1 - decay)
        heard = Heard(self.day, vote.voter, vote.is_spam, cost, _keys_of(tokens, _SKETCH_KEYS))
        if vote.source == Source.USER and vote.voter not in users:
            users = (*users, vote.voter)[:2]
        return Standing(users, (*recent, heard)[-_MOST_REMEMBERED:])

    def limit(self, tokens: Tokens, log_odds: float) -> float | None:
        """The log odds past which the message may not be moved. Where tastes differ, the bar is higher."""
        vote, for_label = self.vote, log_odds if self.vote.is_spam else -log_odds
        if for_label > (STANDING.unsure if self.is_taste else -STANDING.unsure):
            return None
        keys = set(_keys_of(tokens, len(tokens)))
        for each in self._week(self.standing.recent):
            agrees = each.voter != vote.voter and each.is_spam == vote.is_spam
            if agrees and 2 * len(keys.intersection(each.sketch)) >= max(len(each.sketch), 1):
                return None
        return -STANDING.unsure if self.is_taste else 0.0

    def _week(self, heard: Sequence[Heard]) -> list[Heard]:
        first, last = self.day - STANDING.days, self.day + STANDING.days
        return [each for each in heard if first < each.day < last]


def _keys_of(tokens: Tokens, count: int) -> list[int]:
    """The lowest, cut so that they are exact even where JSON numbers are doubles."""
    return list((np.sort(tokens.keys)[:count] >> np.uint64(12)).tolist())
