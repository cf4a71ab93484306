"""Turn a model's evidence into the verdict that every door gives.

For each recipient, a rule decides first, then their history with a proven sender, and last the score,
with what their history adds to it. Of several recipients' outcomes, the mildest is the verdict's own.
"""

from __future__ import annotations

import math
from itertools import cycle
from typing import TYPE_CHECKING, Final, NamedTuple

import numpy as np

from bayesgate.mail import Reading
from bayesgate.names import folded_name, scopes_of
from bayesgate.odds import logit, sigmoid
from bayesgate.scoring.state import Lookups, ScoringState
from bayesgate.scoring.verdict import Action, Explain, Question, Reason, RecipientVerdict, Verdict
from bayesgate.senders.envelope import Envelope
from bayesgate.senders.rules import Candidates, rules_about, winner_of
from bayesgate.senders.trust import Trust

if TYPE_CHECKING:
    from bayesgate.model import Scorer
    from bayesgate.model.table import Floats
    from bayesgate.tokens import Tokenizer, Tokens

# The string that every spam filter flags, so that an install can be tested.
GTUBE: Final = b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
_RARE_IN_GTUBE: Final = ord("*")  # one byte is found far faster

_SEVERITY: Final = {"accept": 0, "flag": 1, "block": 2}
_GTUBE_LOG_ODDS: Final = 30.0
_NO_QUESTION: Final = Question(Reading())


class _Outcome(NamedTuple):
    action: Action
    log_odds: float  # the site's
    reason: Reason | None = None
    rule: int | None = None
    added: float = 0.0  # to the site's log odds, by the recipient's history
    history: str = ""  # what in it added them

    def severity(self) -> tuple[int, bool, bool]:
        """Among equals, one that tells nothing of its recipient comes first."""
        return _SEVERITY[self.action], bool(self.added), bool(self.reason)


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

    def classify(self, question: Question, tokens: Tokens) -> Verdict:
        weighed = None if question.explain is None else (tokens, self.scorer.explain(tokens)[0])
        return self.judge(question, self.scorer.evidence(tokens), weighed)

    def verdict(self, tokens: Tokens) -> Verdict:
        """By the score alone."""
        return self.judge(_NO_QUESTION, self.scorer.evidence(tokens), None)

    def bar_for(self, question: Question) -> float:
        """The evidence above which its tokens' weights are wanted: to explain it, or for the log."""
        _, _, envelope, threshold, explain = question
        if explain is not None or not envelope:
            return math.inf if explain is None else -math.inf
        return self._flagging_evidence if threshold is None else logit(threshold) - self._prior_log_odds

    def judge(self, question: Question, evidence: float, weighed: tuple[Tokens, Floats] | None) -> Verdict:
        """The one way from a message's evidence to its verdict, for every door. It reads no counts."""
        reading, _, envelope, threshold, explain = question
        if threshold is None:
            threshold = self.scoring.threshold.probability
        outcomes = self._outcomes(reading, envelope, self._prior_log_odds + evidence, threshold)
        mildest = outcomes[0] if len(outcomes) == 1 else min(outcomes, key=_Outcome.severity)
        verdict = self._verdict(mildest, threshold)
        if envelope and len(envelope.recipients) > 1 and not envelope.mailbox:
            verdict["recipients"] = list(map(self._for_recipient, envelope.recipients, cycle(outcomes)))
        if weighed and explain is not None:
            self._explain(verdict, mildest, *weighed, explain)
        return verdict

    def _outcomes(
        self, reading: Reading, envelope: Envelope | None, log_odds: float, threshold: float
    ) -> list[_Outcome]:
        """One for each recipient, or one for them all."""
        if envelope and envelope.user:
            return [_Outcome("accept", log_odds, "outgoing")]
        if _RARE_IN_GTUBE in reading.text and GTUBE in reading.text:
            return [_Outcome("flag", max(log_odds, _GTUBE_LOG_ODDS), "gtube")]
        by_score = _Outcome(self._action_at(log_odds, threshold), log_odds)
        if envelope is None:
            return [by_score]
        rules, written, reports = self.lookups
        candidates = rules_about(rules, reading, envelope) if rules else []
        trust = None
        if envelope.trusted and (reports or written):
            trust = Trust(reports, written, reading, log_odds - self.prior_shift)
        if not (candidates or trust):
            return [by_score]
        names = list(map(folded_name, envelope.recipients))
        people = [[folded_name(envelope.mailbox), *names]] if envelope.mailbox else [[name] for name in names]
        return [self._for_one(each, candidates, trust, by_score, threshold) for each in people or [[]]]

    def _for_one(
        self, names: list[str], rules: Candidates, trust: Trust | None, by_score: _Outcome, threshold: float
    ) -> _Outcome:
        action, log_odds = by_score[:2]
        if rules and (rule := winner_of(rules, scopes_of(*names))):
            if rule.effect == "allow":
                return _Outcome("accept", log_odds, "allow_rule", rule.id)
            return by_score if action == "block" else _Outcome("flag", log_odds, "block_rule", rule.id)
        if not (trust and (opinion := next(filter(None, map(trust.opinion_of, names)), None))):
            return by_score
        own = opinion.decides or self._action_at(log_odds + opinion.log_odds, threshold)
        if own == "block" or opinion.decides == "flag":
            own = "block" if action == "block" else "flag"  # only the site's own score has mail refused
        reason = None if own == action else opinion.reason
        return _Outcome(own, log_odds, reason, None, opinion.log_odds, opinion.reason)

    def _action_at(self, log_odds: float, threshold: float) -> Action:
        spam, blocking = sigmoid(log_odds), self.scoring.block_threshold
        return "accept" if spam < threshold else "flag" if blocking is None or spam < blocking else "block"

    def _verdict(self, outcome: _Outcome, threshold: float) -> Verdict:
        scoring, log_odds = self.scoring, outcome.log_odds + outcome.added
        spam = sigmoid(log_odds)
        verdict: Verdict = {
            "spam_probability": spam,
            "ham_probability": sigmoid(-log_odds),
            "log_odds": log_odds,
            "label": "spam" if spam >= threshold else "ham",
            "action": outcome.action,
            "threshold": threshold,
            "enforcing": scoring.shortfall is None,
            "model_version": scoring.version,
            "revision": scoring.revision,
        }
        if self._notice:
            verdict["notice"] = self._notice
        self._complete(verdict, outcome)
        return verdict

    def _for_recipient(self, recipient: str, outcome: _Outcome) -> RecipientVerdict:
        log_odds = outcome.log_odds + outcome.added
        verdict: RecipientVerdict = {
            "recipient": recipient,
            "action": outcome.action,
            "spam_probability": sigmoid(log_odds),
            "log_odds": log_odds,
            "reason": None,
        }
        self._complete(verdict, outcome)
        return verdict

    def _complete(self, verdict: Verdict | RecipientVerdict, outcome: _Outcome) -> None:
        if outcome.reason:
            verdict["reason"] = outcome.reason
        if outcome.rule is not None:
            verdict["rule"] = outcome.rule
        if outcome.added:
            verdict["history_log_odds"] = outcome.added
        if self._notice:
            verdict["would_be"] = outcome.action
            if self.scoring.policy.shadow or outcome.reason != "gtube":
                verdict["action"] = "accept"

    def _explain(
        self, verdict: Verdict, outcome: _Outcome, tokens: Tokens, weights: Floats, how_many: Explain
    ) -> None:
        order = np.argsort(-np.abs(weights), kind="stable")
        if isinstance(how_many, int):
            order = order[: min(how_many, int(np.count_nonzero(weights)))]
        listed = [(f"history:{outcome.history}", outcome.added)] if outcome.added else []
        listed += zip(tokens.at(order).names(), weights[order].tolist(), strict=True)
        verdict["evidence"] = [{"token": name, "weight": weight} for name, weight in listed]
        verdict["prior_log_odds"] = prior = self._prior_log_odds
        verdict["other_log_odds"] = self.scorer.unexplained(outcome.log_odds - prior, weights[order])
