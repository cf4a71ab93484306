"""Turn a model's evidence into the verdict that every door gives."""

import math
from typing import Literal, NamedTuple, NotRequired

import numpy as np
from typing_extensions import TypedDict

from app.model import Scorer
from app.service.site import Policy
from app.tokens import Tokenizer, Tokens

Label = Literal["spam", "ham"]
Action = Literal["accept", "flag", "block"]
Explain = int | Literal["all"] | None


class Evidence(TypedDict):
    token: str
    weight: float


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
    notice: NotRequired[str]
    evidence: NotRequired[list[Evidence]]
    prior_log_odds: NotRequired[float]
    other_log_odds: NotRequired[float]


class Standing(NamedTuple):
    """All that a verdict depends on beside the counts."""

    version: str
    revision: int
    prior: float | None  # None: the trained share
    policy: Policy
    shortfall: str | None  # why the model may not act on mail yet


def label_of(is_spam: bool | None) -> Label:
    return "spam" if is_spam else "ham"


class Judge:
    def __init__(self, tokenizer: Tokenizer, scorer: Scorer, standing: Standing) -> None:
        self.tokenizer = tokenizer
        self.scorer = scorer
        self.standing = standing
        self.prior = scorer.trained_prior if standing.prior is None else standing.prior
        self._prior_log_odds = math.log(self.prior) - math.log1p(-self.prior)
        self._notice = standing.shortfall or (
            "shadow mode: no mail is acted on" if standing.policy.shadow else None
        )

    def verdict(self, tokens: Tokens, threshold: float | None = None, explain: Explain = None) -> Verdict:
        standing = self.standing
        if threshold is None:
            threshold = standing.policy.threshold
        log_odds = self._prior_log_odds + self.scorer.evidence(tokens)
        # Both from the small side, so that neither overflows nor loses its digits.
        odds_against = math.exp(-abs(log_odds))
        likely, unlikely = 1 / (1 + odds_against), odds_against / (1 + odds_against)
        spam, ham = (likely, unlikely) if log_odds >= 0 else (unlikely, likely)
        verdict: Verdict = {
            "spam_probability": spam,
            "ham_probability": ham,
            "log_odds": log_odds,
            "label": "spam" if spam >= threshold else "ham",
            "action": "accept",
            "threshold": threshold,
            "enforcing": standing.shortfall is None,
            "model_version": standing.version,
            "revision": standing.revision,
        }
        if self._notice:
            verdict["notice"] = self._notice
        else:
            verdict["action"] = self.deserved_action(verdict)
        if explain is not None:
            self._explain(verdict, tokens, explain)
        return verdict

    def deserved_action(self, verdict: Verdict) -> Action:
        """What would be done if the model were enforcing and out of the shadow."""
        if verdict["label"] == "ham":
            return "accept"
        block_at = self.standing.policy.block_threshold
        return "block" if block_at is not None and verdict["spam_probability"] >= block_at else "flag"

    def _explain(self, verdict: Verdict, tokens: Tokens, how_many: int | Literal["all"]) -> None:
        weights, rest = self.scorer.explain(tokens)
        order = np.argsort(-np.abs(weights), kind="stable")
        shown = len(order) if how_many == "all" else min(how_many, int(np.count_nonzero(weights)))
        names, values = tokens.names(), weights.tolist()
        verdict["evidence"] = [{"token": names[i], "weight": values[i]} for i in order[:shown].tolist()]
        verdict["prior_log_odds"] = self._prior_log_odds
        verdict["other_log_odds"] = rest + float(weights[order[shown:]].sum())
