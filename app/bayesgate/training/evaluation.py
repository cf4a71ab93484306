"""Score labelled mail with a model that has not learned it: by time, in folds, online, or as stored.

A corpus holds each message once, so no repeat can lie on both sides of a split. Only received mail is
scored, and no threshold is fitted to the mail that it is measured on. Too few messages for a split are
an InvalidInputError.
"""

import array
import heapq
import math
from collections import Counter, defaultdict, deque
from itertools import chain, starmap
from typing import Any, Final

import numpy as np

from bayesgate.errors import InvalidInputError
from bayesgate.ledger.state import State
from bayesgate.model import DEFAULT_DECAY, Model, ModelSettings, Scorer
from bayesgate.model.trained_mail import among_trained, digests_of
from bayesgate.odds import logit, sigmoid
from bayesgate.scoring.classifier import Classifier
from bayesgate.scoring.threshold import MOST_MESSAGES
from bayesgate.tokens import Tokens
from bayesgate.training import order, wording
from bayesgate.training.corpus import Corpus, Positions
from bayesgate.training.fitting import ThresholdRule, described_split, fit
from bayesgate.training.metrics import Scores

_MESSAGES_A_THRESHOLD: Final = 25  # online: setting it takes longer than learning a message
_LISTED_TOKENS: Final = 15
_LISTED_MESSAGES: Final = 10
# Of each message, only so many tokens are added up: the rest are too weak to be to blame.
_BLAMED_TOKENS: Final = 30
_TOKENS_OF_A_LISTED_MESSAGE: Final = 6


class Evaluation:
    """Call one method, then take `report` and `scores`."""

    def __init__(self, corpus: Corpus, rule: ThresholdRule) -> None:
        self._corpus, self._rule, self._threshold = corpus, rule, rule.given([])
        self._scored = array.array("d")  # for each message: whether it is spam, its log odds, its threshold
        self._mistakes = {False: _Mistakes(toward_spam=True), True: _Mistakes(toward_spam=False)}
        self._require_each_class(1, "an evaluation")

    def by_time(self, settings: ModelSettings, share: float) -> None:
        self._require_each_class(math.ceil(1 / share - 1e-9), f"holding out {share:.0%}")
        older, newer = order.split_by_time(self._corpus, share)
        self._begin(described_split(self._corpus, settings, older))
        self._try(settings, older, newer)

    def in_folds(self, settings: ModelSettings, count: int) -> None:
        self._require_each_class(count, f"{count}-fold evaluation")
        self._begin({"method": "kfold", "scheme": settings.scheme, "folds": count}, count)
        for learned, tested in order.folds(self._corpus, count):
            self._try(settings, learned, tested)

    def online(self, settings: ModelSettings) -> None:
        """As a new store does: score each message, then take a report of its label."""
        if settings.drops_tokens:
            raise InvalidInputError("--min-df, --max-df and --max-features act in bulk training, not online")
        self._begin({"method": "online", "scheme": settings.scheme})
        corpus, model, good_scores = self._corpus, Model(settings), deque[float](maxlen=MOST_MESSAGES)
        batches = corpus.batches(order.as_it_arrived(corpus), model.tokenizer)
        for count, (position, tokens) in enumerate(chain.from_iterable(starmap(zip, batches))):
            is_spam = corpus.is_spam.item(position)
            if count % _MESSAGES_A_THRESHOLD == 0:
                self._threshold = self._rule.given(good_scores, model.totals.prior)
            if not corpus.is_sent.item(position):
                self._note(position, tokens, log_odds := model.log_odds(tokens), model.scorer())
                if not is_spam:
                    good_scores.append(log_odds)
            model.learn(tokens, is_spam, DEFAULT_DECAY)

    def stored(self, classifier: Classifier, state: State) -> None:
        digests = self._corpus.digests
        known = np.isin(digests, digests_of(state.taught)) | among_trained(state.provenance, digests)
        version = classifier.scoring.version
        self._begin({"method": "version", "model_version": version, "already_learned": int(known.sum())})
        self._threshold = self._rule.fixed or classifier.scoring.threshold
        self._score(order.interleaved(self._corpus), state.model, classifier.prior)

    def scores(self) -> Scores:
        is_spam, log_odds, thresholds = np.reshape(self._scored, (-1, 3)).T
        return Scores(is_spam > 0, log_odds, thresholds)

    def report(self) -> dict[str, Any]:
        """Where the threshold moved, between folds or online, the last one is named."""
        return {
            **self._method,
            **self.scores().figures(*self._threshold),
            "threshold_moved": len(set(self._scored[2::3])) > 1,
            **self._corpus.described(),
            "false_positives": self._mistakes[False].summary(self._corpus),
            "false_negatives": self._mistakes[True].summary(self._corpus),
        }

    def _begin(self, method: dict[str, Any], passes: int = 1) -> None:
        self._method = method
        self._corpus.progress.begin("Evaluating", passes * len(self._corpus.is_spam))

    def _require_each_class(self, least: int, purpose: str) -> None:
        received = self._corpus.classes(np.flatnonzero(~self._corpus.is_sent))
        sent = self._corpus.summary["sent"]
        if min(received.values()) < least:
            aside = f", beside {sent:,} ham that were sent and never received: give an Inbox too"
            raise InvalidInputError(
                f"{purpose} needs at least {least} distinct messages of each class "
                f"(found {wording.classes(received)}{aside if sent else ''})"
            )

    def _try(self, settings: ModelSettings, learned: Positions, tested: Positions) -> None:
        model, good_scores, _ = fit(self._corpus, settings, learned)
        self._threshold = self._rule.given(good_scores, model.totals.prior)
        self._score(tested, model, model.totals.prior)

    def _score(self, tested: Positions, model: Model, prior: float) -> None:
        received, scorer = self._corpus.received(tested), model.scorer()
        self._corpus.progress.count(len(tested) - len(received))
        for positions, batch in self._corpus.batches(received, model.tokenizer):
            all_log_odds = (scorer.evidence_of_all(batch) + logit(prior)).tolist()
            for position, tokens, log_odds in zip(positions, batch, all_log_odds, strict=True):
                self._note(position, tokens, log_odds, scorer)

    def _note(self, position: int, tokens: Tokens, log_odds: float, scorer: Scorer) -> None:
        is_spam, threshold = self._corpus.is_spam.item(position), self._threshold.probability
        self._scored.extend((is_spam, log_odds, threshold))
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
        names, weights = tokens.names(), scorer.explain(tokens)[0]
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
