"""Turn a verdict into the points that mail gateways compare with their thresholds.

The action picks a band, and the log odds a place inside it, one point for each unit. So no
rounding can carry a message across a threshold, and mail that is not to be acted on gets zero.
"""

import math
from typing import Final, NamedTuple

from bayesgate.errors import BayesgateError
from bayesgate.log import log_fault
from bayesgate.runtime.service import Service
from bayesgate.scoring.verdict import Action, Verdict
from bayesgate.telemetry.counters import Door

# Where each protocol's clients expect spam to begin.
SPAMD_FLAG_POINTS: Final = 5.0
RSPAMD_FLAG_POINTS: Final = 6.0
# rspamd's level for rejecting, and the one in spamass-milter's stock configuration.
BLOCK_POINTS: Final = 15.0
# Existing sites reject from 10 points up. Mail that is only flagged must stay below all such rules.
_MOST_FLAG_POINTS: Final = 9.9
# Clients draw one character for each point.
_LEAST_POINTS: Final = -5.0
_MOST_POINTS: Final = 20.0

# No name holds the letters "yes" (as in Bayes), which delivery rules look for in X-Spam-Status.
SYMBOLS: Final = {
    "CONTENT_SPAM": "Reads like this site's spam",
    "CONTENT_HAM": "Reads like this site's good mail",
    "SHADOW_MODE": "Scored, but the verdict is only logged",
    "NOT_ENFORCING": "Scored, but the model has learned too little of this site's mail",
    "NOT_SCORED": "Let through without a score",
}


class Rating(NamedTuple):
    action: Action
    points: float  # to one decimal
    required: float
    symbol: str
    details: str = ""  # the probability and the model version, as they are shown in headers

    @property
    def is_spam(self) -> bool:
        return self.action != "accept"

    @property
    def status(self) -> str:
        """The value of X-Spam-Status. Its readers depend on the order of the first four fields."""
        return (
            f"{'Yes' if self.is_spam else 'No'}, score={self.points} required={self.required}"
            f" tests={self.symbol} autolearn=disabled {self.details}"
        ).rstrip()


def rate(service: Service, verdict: Verdict, required: float) -> Rating:
    """Rate a verdict on the scale on which spam begins at `required` points."""
    action, log_odds = verdict["action"], verdict["log_odds"]
    details = f"probability={verdict['spam_probability']:.4f} model={verdict['model_version']}"
    if "notice" in verdict:
        symbol = "SHADOW_MODE" if verdict["enforcing"] else "NOT_ENFORCING"
        return Rating(action, 0.0, required, symbol, details)
    if action == "block":
        points = BLOCK_POINTS + log_odds - _logit(service.policy.block_threshold or 0)
        return Rating(action, _within(points, BLOCK_POINTS, _MOST_POINTS), required, "CONTENT_SPAM", details)
    points = required + log_odds - _logit(verdict["threshold"])
    if action == "flag":
        return Rating(action, _within(points, required, _MOST_FLAG_POINTS), required, "CONTENT_SPAM", details)
    return Rating(action, _within(points, _LEAST_POINTS, required - 0.1), required, "CONTENT_HAM", details)


def unscored(service: Service, door: Door, error: BayesgateError, required: float) -> Rating:
    """Count a message that `error` kept from being scored, and rate it so that it is delivered."""
    service.unscored(door, error.code)
    return Rating("accept", 0.0, required, "NOT_SCORED")


def as_refusal(error: Exception) -> BayesgateError:
    """What a client may be told of an error. A bug of ours is logged instead."""
    if isinstance(error, BayesgateError):
        return error
    log_fault(error)
    return BayesgateError("internal error")


def _within(points: float, least: float, most: float) -> float:
    return round(10 * min(max(points, least), most)) / 10


def _logit(probability: float) -> float:
    if 0 < probability < 1:
        return math.log(probability / (1 - probability))
    return math.inf if probability else -math.inf
