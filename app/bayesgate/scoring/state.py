"""All that a verdict depends on beside the counts and the look-ups."""

from collections.abc import Mapping
from typing import Any, Final, NamedTuple

from bayesgate.clock import DAY
from bayesgate.scoring.threshold import Threshold
from bayesgate.settings import Policy

# A day's first two lots of this size are picked whole. Each further lot is spread over twice the mail.
_LOT: Final = 500


class SamplingDay(NamedTuple):
    """Which deliveries are sampled. It knows nothing of the model, so every model has the same to judge.

    It begins with the first sample after the last one ended, so that no hour of the clock is special.
    """

    began: float = 0.0
    taken: int = 0

    def at(self, moment: float) -> "SamplingDay":
        return self if abs(moment - self.began) < DAY else SamplingDay(moment)

    @property
    def stride(self) -> int:
        """One delivery in this many is picked."""
        return 1 << max(self.taken // _LOT - 1, 0)

    def picks(self, identity: bytes, cap: int) -> bool:
        return self.taken < cap and int.from_bytes(identity[-8:]) % self.stride == 0


class ScoringState(NamedTuple):
    version: str
    revision: int
    prior: float | None  # None: the trained share
    policy: Policy
    shortfall: str | None  # why the model may not act on mail yet
    threshold: Threshold
    block_threshold: float | None
    sampling: SamplingDay = SamplingDay()

    @property
    def acts_on_mail(self) -> bool:
        return not (self.shortfall or self.policy.shadow)

    @property
    def idle_because(self) -> str | None:
        """Why no mail is flagged for its score."""
        if self.acts_on_mail:
            return "a threshold of 1 lets mail through" if self.threshold.probability >= 1 else None
        return self.shortfall or "in shadow mode no mail is acted on"


def shortfall_of(own_mail: Mapping[str, int], wanted: int) -> str | None:
    lacking = [f"{wanted - seen} more {label}" for label, seen in own_mail.items() if seen < wanted]
    if not lacking:
        return None
    return (
        f"not enforcing until the model has learned {' and '.join(lacking)} that this site received: "
        "run `bayesgate train --spam JUNK --ham INBOX --activate`, or POST /feedback"
    )


class Lookups(NamedTuple):
    rules: dict[bytes, Any]
    correspondents: dict[bytes, Any]
    personal: dict[bytes, Any]
