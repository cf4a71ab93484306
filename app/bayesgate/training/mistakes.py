"""Collect the tokens behind one kind of mistake, and the worst messages of that kind."""

import heapq
from collections import Counter, defaultdict
from typing import Any, Final

import numpy as np

from bayesgate.model import Scorer
from bayesgate.odds import sigmoid
from bayesgate.tokens import Tokens
from bayesgate.training.corpus import Corpus
from bayesgate.training.metrics import Floats

_LISTED_TOKENS: Final = 15
_LISTED_MESSAGES: Final = 10
# Of each message, only so many tokens are added up: the rest are too weak to be to blame.
_BLAMED_TOKENS: Final = 30
_TOKENS_OF_A_LISTED_MESSAGE: Final = 6


class Mistakes:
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
