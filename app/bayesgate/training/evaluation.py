"""Score labelled mail with a model that has not learned it: by time, in folds, online, or as stored.

A corpus holds each message once, so no repeat can lie on both sides of a split. Too few messages for
a split are an InvalidInputError.
"""

import array
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bayesgate.errors import InvalidInputError
from bayesgate.model import DEFAULT_DECAY, Model, ModelSettings, Scorer, train
from bayesgate.tokens import Tokenizer, Tokens
from bayesgate.training import order
from bayesgate.training.corpus import Corpus, Positions
from bayesgate.training.metrics import Scores, probability_of
from bayesgate.training.mistakes import Mistakes
from bayesgate.training.progress import Progress


def tokens_at(
    corpus: Corpus, positions: Positions, tokenizer: Tokenizer, progress: Progress
) -> Iterator[tuple[int, Tokens]]:
    for start in range(0, len(positions), 200):
        some = positions[start : start + 200].tolist()
        for position in some:
            yield position, tokenizer.tokenize(corpus.reading(position))
        progress.advance(len(some))


def examples_at(
    corpus: Corpus, positions: Positions, settings: ModelSettings, progress: Progress
) -> Iterator[tuple[Tokens, bool]]:
    for position, tokens in tokens_at(corpus, positions, Tokenizer(settings.tokens), progress):
        yield tokens, corpus.is_spam.item(position)


class Evaluation:
    """Call one method, then take `report` and `scores`."""

    def __init__(self, corpus: Corpus, threshold: float, progress: Progress) -> None:
        corpus.require_both_classes()
        self._corpus = corpus
        self._threshold = threshold
        self._progress = progress
        self._method: dict[str, Any] = {}
        self._positions, self._log_odds = array.array("q"), array.array("d")
        self._mistakes = {False: Mistakes(toward_spam=True), True: Mistakes(toward_spam=False)}

    def by_time(self, settings: ModelSettings, share: float) -> None:
        self._require_each_class(math.ceil(1 / share - 1e-9), f"holding out {share:.0%}")
        older, newer = order.split_by_time(self._corpus, share)
        self._progress.begin("Evaluating", len(older) + len(newer))
        self.held_out(
            train(settings, examples_at(self._corpus, older, settings, self._progress)), older, newer
        )

    def held_out(self, model: Model, learned: Positions, newer: Positions) -> None:
        """The second half of `by_time`, for a caller that has the model already."""
        self._method = {
            "method": "time",
            "scheme": model.settings.scheme,
            "trained": self._corpus.classes(learned),
        }
        self._score_with(model, newer)

    def in_folds(self, settings: ModelSettings, count: int) -> None:
        self._require_each_class(count, f"{count}-fold evaluation")
        self._method = {"method": "kfold", "scheme": settings.scheme, "folds": count}
        self._progress.begin("Evaluating", count * len(self._corpus.is_spam))
        for learned, tested in order.folds(self._corpus, count):
            self._score_with(
                train(settings, examples_at(self._corpus, learned, settings, self._progress)), tested
            )

    def online(self, settings: ModelSettings) -> None:
        """As a new store does: score each message, then take a report of its label."""
        if settings.min_df > 1 or settings.max_df < 1 or settings.max_features:
            raise InvalidInputError("--min-df, --max-df and --max-features act in bulk training, not online")
        self._method = {"method": "online", "scheme": settings.scheme}
        model = Model(settings)
        positions = order.as_it_arrived(self._corpus)
        self._progress.begin("Evaluating", len(positions))
        for position, tokens in tokens_at(self._corpus, positions, model.tokenizer, self._progress):
            scorer = model.scorer()
            self._score(position, tokens, scorer, scorer.trained_prior)
            model.learn(tokens, self._corpus.is_spam.item(position), DEFAULT_DECAY)

    def stored(self, version: str, tokenizer: Tokenizer, scorer: Scorer, prior: float) -> None:
        self._method = {"method": "version", "model_version": version}
        self._progress.begin("Evaluating", len(self._corpus.is_spam))
        self._score_all(order.interleaved(self._corpus), tokenizer, scorer, prior)

    def scores(self) -> Scores:
        return Scores(self._corpus.is_spam[np.array(self._positions)], np.array(self._log_odds))

    def figures(self) -> dict[str, Any]:
        """Numbers only, with no word or name from the mail."""
        return self._method | self.scores().figures(self._threshold)

    def report(self) -> dict[str, Any]:
        return self.figures() | {
            "sources": self._corpus.inputs.names,
            "input": self._corpus.summary(),
            "date_range": self._corpus.date_range(),
            "false_positives": self._mistakes[False].summary(),
            "false_negatives": self._mistakes[True].summary(),
        }

    def _require_each_class(self, least: int, purpose: str) -> None:
        classes = self._corpus.classes()
        if min(classes.values()) < least:
            raise InvalidInputError(
                f"{purpose} needs at least {least} distinct messages of each class "
                f"(found {classes['spam']:,} spam and {classes['ham']:,} ham)"
            )

    def _score_with(self, model: Model, positions: Positions) -> None:
        scorer = model.scorer()
        self._score_all(positions, model.tokenizer, scorer, scorer.trained_prior)

    def _score_all(self, positions: Positions, tokenizer: Tokenizer, scorer: Scorer, prior: float) -> None:
        for position, tokens in tokens_at(self._corpus, positions, tokenizer, self._progress):
            self._score(position, tokens, scorer, prior)

    def _score(self, position: int, tokens: Tokens, scorer: Scorer, prior: float) -> None:
        log_odds = scorer.evidence(tokens) + math.log(prior / (1 - prior))
        self._positions.append(position)
        self._log_odds.append(log_odds)
        is_spam = self._corpus.is_spam.item(position)
        if (probability_of(np.array(log_odds)) >= self._threshold) != is_spam:
            self._mistakes[is_spam].add(self._corpus.name(position), log_odds, tokens, scorer)
