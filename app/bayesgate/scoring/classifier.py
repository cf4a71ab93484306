"""Turn a model's evidence into the verdict that every door gives."""

import math
from typing import Literal, NamedTuple

import numpy as np

from bayesgate.mail import Reading
from bayesgate.model import Scorer
from bayesgate.scoring.envelope import Envelope
from bayesgate.scoring.lookups import Lookups
from bayesgate.scoring.policy import Policy
from bayesgate.scoring.verdict import Action, Explain, Verdict
from bayesgate.tokens import Tokenizer, Tokens


class ScoringState(NamedTuple):
    """All that a verdict depends on beside the counts."""

    version: str
    revision: int
    prior: float | None  # None: the trained share
    policy: Policy
    shortfall: str | None  # why the model may not act on mail yet


class Classifier:
    def __init__(self, tokenizer: Tokenizer, scorer: Scorer, scoring: ScoringState, lookups: Lookups) -> None:
        self.lookups = lookups
        self.tokenizer = tokenizer
        self.scorer = scorer
        self.scoring = scoring
        self.prior = scorer.trained_prior if scoring.prior is None else scoring.prior
        self._prior_log_odds = math.log(self.prior) - math.log1p(-self.prior)
        self._notice = scoring.shortfall or (
            "shadow mode: no mail is acted on" if scoring.policy.shadow else None
        )

    def classify(
        self,
        reading: Reading,
        tokens: Tokens,
        envelope: Envelope | None = None,
        threshold: float | None = None,
        explain: Explain = None,
    ) -> Verdict:
        """The one way from a message to its verdict, for every door."""
        return self.verdict(tokens, threshold, explain)

    def verdict(self, tokens: Tokens, threshold: float | None = None, explain: Explain = None) -> Verdict:
        scoring = self.scoring
        if threshold is None:
            threshold = scoring.policy.threshold if scoring.policy.threshold is not None else 0.7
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
            "enforcing": scoring.shortfall is None,
            "model_version": scoring.version,
            "revision": scoring.revision,
        }
        if self._notice:
            verdict["notice"], verdict["would_be"] = self._notice, self._action(verdict)
        else:
            verdict["action"] = self._action(verdict)
        if explain is not None:
            self._explain(verdict, tokens, explain)
        return verdict

    def _action(self, verdict: Verdict) -> Action:
        """What would be done if the model were enforcing and out of the shadow."""
        if verdict["label"] == "ham":
            return "accept"
        block_at = self.scoring.policy.block_threshold
        return "block" if block_at is not None and verdict["spam_probability"] >= block_at else "flag"

    def _explain(self, verdict: Verdict, tokens: Tokens, how_many: int | Literal["all"]) -> None:
        weights, rest = self.scorer.explain(tokens)
        order = np.argsort(-np.abs(weights), kind="stable")
        shown = len(order) if how_many == "all" else min(how_many, int(np.count_nonzero(weights)))
        names, values = tokens.names(), weights.tolist()
        verdict["evidence"] = [{"token": names[i], "weight": values[i]} for i in order[:shown].tolist()]
        verdict["prior_log_odds"] = self._prior_log_odds
        verdict["other_log_odds"] = rest + float(weights[order[shown:]].sum())
