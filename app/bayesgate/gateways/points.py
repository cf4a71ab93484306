"""Turn a verdict into the points that mail gateways compare with their thresholds.

The action picks a band, and the log odds a place inside it, one point for each unit. So no
rounding can carry a message across a threshold, and mail that is not to be acted on gets zero.
"""

from dataclasses import dataclass
from typing import Final

from bayesgate.errors import BayesgateError
from bayesgate.odds import logit, sigmoid
from bayesgate.runtime.service import Service
from bayesgate.scoring.verdict import Action, Door, Verdict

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

OWN_FIELD: Final = "X-Bayesgate"
RSPAMD_ACTIONS: Final = {"accept": "no action", "flag": "add header", "block": "reject"}
REJECTION: Final = "This message was refused as spam"

# No name holds the letters "yes" (as in Bayes), which delivery rules look for in X-Spam-Status.
SYMBOLS: Final = {
    "CONTENT_SPAM": "Reads like this site's spam",
    "CONTENT_HAM": "Reads like this site's good mail",
    "ALLOW_RULE": "A rule allows this sender",
    "BLOCK_RULE": "A rule blocks this sender",
    "CORRESPONDENT": "The recipient has written to this sender",
    "REPLY": "Answers a message that the recipient sent",
    "OWN_REPORT": "The recipient has reported such mail before",
    "OUTGOING": "Sent by one of this site's users",
    "GTUBE": "Holds the test string for spam filters",
    "SHADOW_MODE": "Scored, but the verdict is only logged",
    "NOT_ENFORCING": "Scored, but the model has learned too little of this site's mail",
    "NOT_SCORED": "Let through without a score",
}


@dataclass(slots=True)
class Rating:
    action: Action
    points: float  # to one decimal
    required: float
    symbol: str
    # Whether the X-Spam fields are ours to write and to remove. If not, they are another filter's.
    owns_headers: bool
    details: str = ""  # the probability and the model version, as they are shown in headers

    @property
    def is_spam(self) -> bool:
        return self.action != "accept"

    @property
    def is_outgoing(self) -> bool:
        return self.symbol == "OUTGOING"

    @property
    def status_field(self) -> str:
        return "X-Spam-Status" if self.owns_headers else OWN_FIELD

    @property
    def level(self) -> str:
        """The value of X-Spam-Level, which is left out if empty."""
        return "*" * int(self.points) if self.owns_headers else ""

    @property
    def status(self) -> str:
        """The value of X-Spam-Status. Its readers depend on the order of the first four fields."""
        return (
            f"{'Yes' if self.is_spam else 'No'}, score={self.points} required={self.required} "
            f"tests={self.symbol} autolearn=disabled {self.details}"
        ).rstrip()


def rate(service: Service, verdict: Verdict, required: float) -> Rating:
    """Rate a verdict on the scale on which spam begins at `required` points."""
    action, reason, acted_on = verdict["action"], verdict.get("reason"), "would_be" not in verdict
    log_odds, probability = verdict["log_odds"], verdict["spam_probability"]
    # All recipients get the same headers, which must show nobody's own rules or history.
    if "recipients" in verdict and any(
        (each["reason"], each["log_odds"]) != (reason, log_odds) for each in verdict["recipients"]
    ):
        reason, log_odds = None, log_odds - verdict.get("history_log_odds", 0)
        probability = sigmoid(log_odds)
    details = f"probability={probability:.4f} model={verdict['model_version']}"
    if reason == "outgoing":
        return Rating(action, 0.0, required, "OUTGOING", False, details)
    if action == "accept" and not acted_on:
        symbol = "SHADOW_MODE" if verdict["enforcing"] else "NOT_ENFORCING"
        return Rating(action, 0.0, required, symbol, False, f"{details} would_be={verdict['would_be']}")

    if action == "block":
        above = log_odds - logit(service.shared.latest().scoring.block_threshold or 0)
        points = _within(BLOCK_POINTS + above, BLOCK_POINTS, _MOST_POINTS)
    elif reason:  # the score did not decide, so it has no say in the points
        points = _MOST_FLAG_POINTS if action == "flag" else _LEAST_POINTS
    else:
        least, most = (required, _MOST_FLAG_POINTS) if action == "flag" else (_LEAST_POINTS, required - 0.1)
        points = _within(required + log_odds - logit(verdict["threshold"]), least, most)
    symbol = reason.upper() if reason else "CONTENT_HAM" if action == "accept" else "CONTENT_SPAM"
    owns_headers = acted_on and not service.settings.keep_spam_headers
    return Rating(action, points, required, symbol, owns_headers, details)


def unscored(service: Service, door: Door, error: BayesgateError, required: float) -> Rating:
    """Count a message that `error` kept from being scored, and rate it so that it is delivered."""
    service.unscored(door, error.code)
    owns_headers = service.shared.latest().scoring.acts_on_mail and not service.settings.keep_spam_headers
    return Rating("accept", 0.0, required, "NOT_SCORED", owns_headers)


def _within(points: float, least: float, most: float) -> float:
    return round(10 * (least if points < least else most if points > most else points)) / 10
