"""Settle the label of a message on which several people have reported."""

from collections.abc import Sequence
from enum import StrEnum
from hashlib import blake2b
from typing import Final, NamedTuple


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
