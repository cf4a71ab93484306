"""Turn a model's evidence into the verdict that every door gives.

For each recipient, a rule decides first, then the newer of their own report and their own mail to the
sender, and last the score. Of several recipients' outcomes, the mildest holds.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Final, Literal, NamedTuple

import numpy as np

from bayesgate.mail import Reading
from bayesgate.names import folded_name
from bayesgate.odds import logit, sigmoid
from bayesgate.scoring.state import Lookups, ScoringState
from bayesgate.scoring.verdict import Action, Explain, Reason, Verdict
from bayesgate.senders import history
from bayesgate.senders.envelope import Envelope
from bayesgate.senders.rules import rule_for

if TYPE_CHECKING:
    from bayesgate.model import Scorer
    from bayesgate.model.table import Floats
    from bayesgate.tokens import Tokenizer, Tokens

# The string that every spam filter flags, so that an install can be tested.
GTUBE: Final = b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
_RARE_IN_GTUBE: Final = ord("*")  # one byte is found far faster

_SEVERITY: Final = {"accept": 0, "flag": 1, "block": 2}
_FARTHEST_LOG_ODDS: Final = 30.0


class _Outcome(NamedTuple):
    action: Action
    log_odds: float
    reason: Reason | None = None
    rule: int | None = None


class Classifier:
    def __init__(self, tokenizer: Tokenizer, scorer: Scorer, scoring: ScoringState, lookups: Lookups) -> None:
        self.tokenizer = tokenizer
        self.scorer = scorer
        self.scoring = scoring
        self.lookups = lookups
        self.prior = scorer.trained_prior if scoring.prior is None else scoring.prior
        self._prior_log_odds = logit(self.prior)
        self.prior_shift = self._prior_log_odds - logit(scorer.trained_prior)
        self._flagging_evidence = logit(scoring.threshold.probability) - self._prior_log_odds
        causes = ("shadow mode: no mail is acted on" if scoring.policy.shadow else None, scoring.shortfall)
        self._notice = "; ".join(filter(None, causes))

    def classify(
        self,
        reading: Reading,
        tokens: Tokens,
        envelope: Envelope | None = None,
        threshold: float | None = None,
        explain: Explain = None,
    ) -> Verdict:
        return self.assess(reading, tokens, envelope, threshold, explain)[0]

    def assess(
        self,
        reading: Reading,
        tokens: Tokens,
        envelope: Envelope | None,
        threshold: float | None,
        explain: Explain,
    ) -> tuple[Verdict, Floats | None]:
        """The tokens' weights come too if they are explained, or if they flag a delivery."""
        above = math.inf
        if explain is not None:
            above = -math.inf
        elif envelope:
            above = self._flagging_evidence if threshold is None else logit(threshold) - self._prior_log_odds
        evidence, weights = self.scorer.evidence_and_weights(tokens, above)
        verdict = self.judge(reading, evidence, envelope, threshold)
        if explain is not None and weights is not None:
            shift = verdict["log_odds"] - (self._prior_log_odds + evidence)
            self._explain(
                verdict, tokens, weights, explain, self.scorer.unexplained(evidence, weights) + shift
            )
        return verdict, weights

    def judge(
        self, reading: Reading, evidence: float, envelope: Envelope | None, threshold: float | None
    ) -> Verdict:
        """The one way from a message's evidence to its verdict, for every door. It reads no counts."""
        scoring = self.scoring
        if threshold is None:
            threshold = scoring.threshold.probability
        log_odds = self._prior_log_odds + evidence
        spam = sigmoid(log_odds)
        action: Action = "accept"
        if spam >= threshold:
            action = "flag" if scoring.block_threshold is None or spam < scoring.block_threshold else "block"
        outcome = self._overruled(reading, envelope, action, log_odds, threshold)
        if outcome:
            action, log_odds = outcome.action, outcome.log_odds
            spam = sigmoid(log_odds)
        verdict: Verdict = {
            "spam_probability": spam,
            "ham_probability": sigmoid(-log_odds),
            "log_odds": log_odds,
            "label": "spam" if spam >= threshold else "ham",
            "action": action,
            "threshold": threshold,
            "enforcing": scoring.shortfall is None,
            "model_version": scoring.version,
            "revision": scoring.revision,
        }
        if outcome and outcome.reason:
            verdict["reason"] = outcome.reason
            if outcome.rule is not None:
                verdict["rule"] = outcome.rule
        if self._notice:
            verdict["notice"], verdict["would_be"] = self._notice, action
            if scoring.policy.shadow or verdict.get("reason") != "gtube":
                verdict["action"] = "accept"
        return verdict

    def verdict(self, tokens: Tokens, threshold: float | None = None, explain: Explain = None) -> Verdict:
        """By the score alone."""
        return self.classify(Reading(), tokens, None, threshold, explain)

    def _overruled(
        self, reading: Reading, envelope: Envelope | None, action: Action, log_odds: float, threshold: float
    ) -> _Outcome | None:
        """None if the score's own action stands."""
        if envelope and envelope.user:
            return _Outcome("accept", log_odds, "outgoing")
        if _RARE_IN_GTUBE in reading.text and GTUBE in reading.text:
            return _Outcome("flag", max(log_odds, _FARTHEST_LOG_ODDS), "gtube")
        if envelope is None:
            return None
        mildest = None
        for recipient in envelope.recipients or ("",):
            outcome = self._for_one(
                reading, folded_name(recipient), envelope.trusted, action, log_odds, threshold
            )
            if outcome is None:
                if action == "accept":
                    return None
                outcome = _Outcome(action, log_odds)
            if mildest is None or _SEVERITY[outcome.action] < _SEVERITY[mildest.action]:
                mildest = outcome
        return mildest

    def _for_one(
        self,
        reading: Reading,
        recipient: str,
        trusted: bool,
        action: Action,
        log_odds: float,
        threshold: float,
    ) -> _Outcome | None:
        rules, correspondents, reports = self.lookups
        if rules and (rule := rule_for(rules, reading, recipient)):
            if rule.effect == "allow":
                return _Outcome("accept", log_odds, "allow_rule", rule.id)
            return None if action == "block" else _Outcome("flag", log_odds, "block_rule", rule.id)
        if not (recipient and trusted) or not (reports or correspondents):
            return None
        names, sender = history.names_of(recipient), history.sender_of(reading)
        report = history.own_report(reports, names, sender)
        if report and report.reaches_down_to is not None and log_odds < report.reaches_down_to:
            report = None
        if action == "accept" and not (report and report.is_spam):
            return None
        written = correspondents and history.last_written(correspondents, names, sender)
        if written and (report is None or written.revision > report.id):
            return None if action == "accept" else _Outcome("accept", log_odds, "correspondent")
        if report is None or (report.is_spam and action != "accept"):
            return None
        bar = min(max(logit(threshold), -_FARTHEST_LOG_ODDS), _FARTHEST_LOG_ODDS)
        if report.is_spam:
            return _Outcome("flag", bar + 1, "own_report")
        return _Outcome("accept", min(bar, 0.0) - 1, "own_report")

    def _explain(
        self, verdict: Verdict, tokens: Tokens, weights: Floats, how_many: int | Literal["all"], rest: float
    ) -> None:
        order = np.argsort(-np.abs(weights), kind="stable")
        shown = len(order) if how_many == "all" else min(how_many, int(np.count_nonzero(weights)))
        listed = zip(tokens.at(order[:shown]).names(), weights[order[:shown]].tolist(), strict=True)
        verdict["evidence"] = [{"token": name, "weight": weight} for name, weight in listed]
        verdict["prior_log_odds"] = self._prior_log_odds
        verdict["other_log_odds"] = rest + float(weights[order[shown:]].sum())
