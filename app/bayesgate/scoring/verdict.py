"""What a door asks about a message, and what it is told."""

from typing import Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

from bayesgate.labels import Label
from bayesgate.mail import Reading
from bayesgate.senders.envelope import Envelope

Door = Literal["http", "spamd", "rspamd", "milter"]
Action = Literal["accept", "flag", "block"]
Explain = int | Literal["all"] | None
# What decided the action, where the score did not.
Reason = Literal["allow_rule", "block_rule", "correspondent", "own_report", "reply", "outgoing", "gtube"]


class Question(NamedTuple):
    reading: Reading
    door: Door = "http"
    envelope: Envelope | None = None
    threshold: float | None = None
    explain: Explain = None


class Evidence(TypedDict):
    token: str
    weight: float


class RecipientVerdict(TypedDict):
    recipient: str
    action: Action
    spam_probability: float
    log_odds: float
    reason: Reason | None
    rule: NotRequired[int]
    history_log_odds: NotRequired[float]
    would_be: NotRequired[Action]


class Verdict(TypedDict):
    spam_probability: float
    ham_probability: float
    log_odds: float
    label: Label
    action: Action
    threshold: float
    enforcing: bool
    model_version: str
    revision: int
    reason: NotRequired[Reason]
    rule: NotRequired[int]  # the id of the rule that `reason` speaks of
    history_log_odds: NotRequired[float]  # the part of `log_odds` that the recipient's history added
    recipients: NotRequired[list[RecipientVerdict]]  # if there are several; the rest is the mildest one's
    notice: NotRequired[str]
    would_be: NotRequired[Action]  # only while mail is not acted on: the action if it were
    evidence: NotRequired[list[Evidence]]
    prior_log_odds: NotRequired[float]
    other_log_odds: NotRequired[float]


def is_flagged(verdict: Verdict | RecipientVerdict) -> bool:
    """Or would have been, if mail were acted on."""
    return verdict.get("would_be", verdict["action"]) != "accept"
