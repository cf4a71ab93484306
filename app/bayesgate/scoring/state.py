"""All that a verdict depends on beside the counts and the look-ups."""

from collections.abc import Mapping, Sequence
from typing import Any, Final, NamedTuple

from bayesgate.scoring.threshold import Threshold, block_threshold_from, set_by_operator, threshold_from
from bayesgate.settings import Policy

_BEFORE_ENFORCING: Final = Threshold(0.7, "nothing yet: until the model enforces, it only names the label")


class ScoringState(NamedTuple):
    version: str
    revision: int
    prior: float | None  # None: the trained share
    policy: Policy
    shortfall: str | None  # why the model may not act on mail yet
    threshold: Threshold
    block_threshold: float | None
    sampling: tuple[float, int] = (0.0, 0)  # when the day of sampling began, and how much it has taken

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


def thresholds_for(
    policy: Policy, good_scores: Sequence[float], unscored: int, prior: float, *, enforcing: bool
) -> tuple[Threshold, float | None]:
    """Where flagging and blocking begin."""
    flag_at = set_by_operator(policy.threshold) or (
        threshold_from(good_scores, policy.false_positive_budget, unscored, prior)
        if enforcing
        else _BEFORE_ENFORCING
    )
    block_at = policy.block_threshold
    if block_at == "auto":
        block_at = block_threshold_from(good_scores, policy.false_positive_budget)
    return flag_at, None if block_at is None else max(block_at, flag_at.probability)


class Lookups(NamedTuple):
    rules: dict[bytes, Any]
    correspondents: dict[bytes, Any]
    personal: dict[bytes, Any]
