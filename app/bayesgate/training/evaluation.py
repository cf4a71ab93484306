"""Score labelled mail with a model that has not learned it: by time, in folds, online, or as stored.

A corpus holds each message once, so no repeat can lie on both sides of a split. Only received mail is
scored, and no threshold is fitted to the mail that it is measured on. Too few messages for a split are
an InvalidInputError.
"""

import array
import heapq
import math
from collections import Counter, defaultdict, deque
from typing import Any, Final

import numpy as np

from bayesgate.errors import InvalidInputError
from bayesgate.feedback.good_scores import MOST_MESSAGES
from bayesgate.ledger.state import State
from bayesgate.model import DEFAULT_DECAY, Model, ModelSettings, Scorer
from bayesgate.model.trained_mail import among_trained, digests_of
from bayesgate.odds import logit, sigmoid
from bayesgate.scoring.classifier import Classifier
from bayesgate.tokens import Tokenizer, Tokens
from bayesgate.training import order
from bayesgate.training.corpus import Corpus, Positions
from bayesgate.training.fitting import Fitted, ThresholdRule, described_split, fit
from bayesgate.training.metrics import Floats, Scores

_MESSAGES_A_THRESHOLD: Final = 25  # online: setting it takes longer than learning a message
_LISTED_TOKENS: Final = 15
_LISTED_MESSAGES: Final = 10
# Of each message, only so many tokens are added up: the rest are too weak to be to blame.
_BLAMED_TOKENS: Final = 30
_TOKENS_OF_A_LISTED_MESSAGE: Final = 6


class Evaluation:
    """Call one method, then take `report` and `scores`."""

    def __init__(self, corpus: Corpus, rule: ThresholdRule) -> None:
        self._corpus = corpus
        self._rule = rule
        self._threshold = rule.given([])
        self._method: dict[str, Any] = {}
        self._positions = array.array("q")
        self._log_odds, self._thresholds = array.array("d"), array.array("d")
        self._mistakes = {False: _Mistakes(toward_spam=True), True: _Mistakes(toward_spam=False)}
        self._require_each_class(1, "an evaluation")

    def by_time(self, settings: ModelSettings, share: float) -> None:
        self._require_each_class(math.ceil(1 / share - 1e-9), f"holding out {share:.0%}")
        older, newer = order.split_by_time(self._corpus, share)
        self._method = described_split(self._corpus, settings, older)
        self._corpus.progress.begin("Evaluating", len(older) + len(newer))
        self._score_with(fit(self._corpus, older, settings), newer)

    def in_folds(self, settings: ModelSettings, count: int) -> None:
        self._require_each_class(count, f"{count}-fold evaluation")
        self._method = {"method": "kfold", "scheme": settings.scheme, "folds": count}
        self._corpus.progress.begin("Evaluating", count * len(self._corpus.is_spam))
        for learned, tested in order.folds(self._corpus, count):
            self._score_with(fit(self._corpus, learned, settings), tested)

    def online(self, settings: ModelSettings) -> None:
        """As a new store does: score each message, then take a report of its label."""
        if settings.drops_tokens:
            raise InvalidInputError("--min-df, --max-df and --max-features act in bulk training, not online")
        self._method = {"method": "online", "scheme": settings.scheme}
        corpus, model, good_scores = self._corpus, Model(settings), deque[float](maxlen=MOST_MESSAGES)
        positions = order.as_it_arrived(corpus)
        self._corpus.progress.begin("Evaluating", len(positions))
        for count, (position, tokens) in enumerate(corpus.tokens_at(positions, model.tokenizer)):
            is_spam, scorer = corpus.is_spam.item(position), model.scorer()
            if count % _MESSAGES_A_THRESHOLD == 0:
                self._threshold = self._rule.given(good_scores, scorer.trained_prior)
            if not corpus.is_sent.item(position):
                self._score(position, tokens, scorer, scorer.trained_prior)
                if not is_spam:
                    good_scores.append(self._log_odds[-1])
            model.learn(tokens, is_spam, DEFAULT_DECAY)

    def stored(self, classifier: Classifier, state: State) -> None:
        digests = self._corpus.digests
        known = np.isin(digests, digests_of(state.taught)) | among_trained(state.provenance, digests)
        version = classifier.scoring.version
        self._method = {"method": "version", "model_version": version, "already_learned": int(known.sum())}
        self._threshold = self._rule.fixed or classifier.scoring.threshold
        self._corpus.progress.begin("Evaluating", len(self._corpus.is_spam))
        self._score_all(
            order.interleaved(self._corpus), classifier.tokenizer, classifier.scorer, classifier.prior
        )

    def scores(self) -> Scores:
        is_spam = self._corpus.is_spam[np.array(self._positions)]
        return Scores(is_spam, np.array(self._log_odds), np.array(self._thresholds))

    def report(self) -> dict[str, Any]:
        """Where the threshold moved, between folds or online, the last one is named."""
        return {
            **self._method,
            **self.scores().figures(self._threshold.probability),
            "threshold_rests_on": self._threshold.rests_on,
            "threshold_moved": min(self._thresholds) != max(self._thresholds),
            **self._corpus.described(),
            "false_positives": self._mistakes[False].summary(self._corpus),
            "false_negatives": self._mistakes[True].summary(self._corpus),
        }

    def _require_each_class(self, least: int, purpose: str) -> None:
        corpus = self._corpus
        classes = corpus.classes(np.flatnonzero(~corpus.is_sent))
        if min(classes.values()) < least:
            sent = int(corpus.is_sent.sum())
            aside = (
                f", beside {sent:,} ham that were sent and never received: give an Inbox too" if sent else ""
            )
            raise InvalidInputError(
                f"{purpose} needs at least {least} distinct messages of each class "
                f"(found {classes['spam']:,} spam and {classes['ham']:,} ham{aside})"
            )

    def _score_with(self, fitted: Fitted, positions: Positions) -> None:
        scorer = fitted.model.scorer()
        self._threshold = self._rule.given(fitted.good_scores, scorer.trained_prior)
        self._score_all(positions, fitted.model.tokenizer, scorer, scorer.trained_prior)

    def _score_all(self, positions: Positions, tokenizer: Tokenizer, scorer: Scorer, prior: float) -> None:
        received = self._corpus.received(positions)
        self._corpus.progress.count(len(positions) - len(received))
        for position, tokens in self._corpus.tokens_at(received, tokenizer):
            self._score(position, tokens, scorer, prior)

    def _score(self, position: int, tokens: Tokens, scorer: Scorer, prior: float) -> None:
        log_odds, threshold = scorer.evidence(tokens) + logit(prior), self._threshold.probability
        self._positions.append(position)
        self._log_odds.append(log_odds)
        self._thresholds.append(threshold)
        is_spam = self._corpus.is_spam.item(position)
        if (sigmoid(log_odds) >= threshold) != is_spam:
            self._mistakes[is_spam].add(position, log_odds, tokens, scorer)


class _Mistakes:
    """The tokens behind one kind of mistake, and the worst messages of that kind."""

    def __init__(self, *, toward_spam: bool) -> None:
        self._sign = 1.0 if toward_spam else -1.0
        self._weights = defaultdict[str, float](float)
        self._messages = Counter[str]()
        self._worst: list[tuple[float, int, list[tuple[str, float]]]] = []

    def add(self, position: int, log_odds: float, tokens: Tokens, scorer: Scorer) -> None:
        weights: Floats = scorer.explain(tokens)[0]
        names = tokens.names()
        ranked = np.argsort(-self._sign * weights, kind="stable")[:_BLAMED_TOKENS]
        blamed = [(names[at], float(weights[at])) for at in ranked if self._sign * weights[at] > 0]
        for token, weight in blamed:
            self._weights[token] += weight
            self._messages[token] += 1
        heapq.heappush(self._worst, (self._sign * log_odds, position, blamed[:_TOKENS_OF_A_LISTED_MESSAGE]))
        if len(self._worst) > _LISTED_MESSAGES:
            heapq.heappop(self._worst)

    def summary(self, corpus: Corpus) -> dict[str, Any]:
        tokens = heapq.nlargest(_LISTED_TOKENS, self._weights, key=lambda token: abs(self._weights[token]))
        return {
            "tokens": [
                {"token": token, "weight": self._weights[token], "messages": self._messages[token]}
                for token in tokens
            ],
            "worst": [
                {
                    "path": corpus.name(position),
                    "sender": corpus.reading(position).sender.decode(),
                    "subject": corpus.reading(position).subject.decode(),
                    "spam_probability": sigmoid(self._sign * wrongness),
                    "evidence": [{"token": token, "weight": weight} for token, weight in blamed],
                }
                for wrongness, position, blamed in sorted(self._worst, reverse=True)
            ],
        }
