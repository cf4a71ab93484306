"""Train a model, and find what it would make of good mail that it has not seen.

The threshold is set from those scores. The default scheme gives them as it learns, by scoring each
message first. For other models, each later stage of the mail is scored by a model of the stages before it.
No message is learned or tokenized twice.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

import numpy as np

from bayesgate.feedback.good_scores import MOST_MESSAGES
from bayesgate.model import Model, ModelSettings, Scorer, Trainer, trained_mail
from bayesgate.odds import logit
from bayesgate.scoring.threshold import Threshold, threshold_from
from bayesgate.settings import DEFAULT_BUDGET
from bayesgate.tokens import Tokenizer, Tokens
from bayesgate.training import order
from bayesgate.training.corpus import Corpus, Positions
from bayesgate.training.metrics import Floats, Scores

_SCORED_SHARE: Final = 0.25


class ThresholdRule(NamedTuple):
    """The threshold at which to measure: the one that the site would use."""

    fixed: Threshold | None = None
    budget: float = DEFAULT_BUDGET

    def given(self, good_scores: Sequence[float], prior: float = 0.5) -> Threshold:
        return self.fixed or threshold_from(sorted(good_scores), self.budget, prior=prior)


class Fitted(NamedTuple):
    model: Model
    good_scores: list[float]  # log odds, oldest first


class Trained(NamedTuple):
    model: Model
    provenance: dict[str, Any]
    threshold: Threshold
    held_out: Scores | None  # None if too little was received to hold any out


def train_corpus(corpus: Corpus, settings: ModelSettings, rule: ThresholdRule) -> Trained:
    """The newest mail is scored by a model of the older, and measured at the whole model's threshold."""
    corpus.progress.begin("Learning", len(corpus.is_spam))
    older, newer = order.split_by_time(corpus, order.HELD_OUT_SHARE)
    tested, scores, figures = corpus.received(newer), None, None
    if all(corpus.classes(tested).values()):
        fitted, held_out = fit_and_hold_out(corpus, older, newer, settings)
        scores = Scores(corpus.is_spam[tested], held_out)
    else:
        fitted = fit(corpus, order.interleaved(corpus), settings)
    threshold = rule.given(fitted.good_scores, fitted.model.totals.prior)
    if scores:
        figures = described_split(corpus, settings, older) | figures_at(scores, *threshold)
    provenance = {
        "trained": corpus.classes(),
        "sent": corpus.summary["sent"],
        **corpus.described(),
        "evaluation": figures,
        "good_scores": fitted.good_scores,
        "learned": trained_mail.recorded(corpus.digests),
    }
    return Trained(fitted.model, provenance, threshold, scores)


def figures_at(scores: Scores, threshold: float, rests_on: str) -> dict[str, Any]:
    return scores.figures(threshold) | {"threshold_rests_on": rests_on}


def described_split(corpus: Corpus, settings: ModelSettings, learned: Positions) -> dict[str, Any]:
    """How a report describes a split by time."""
    return {
        "method": "time",
        "ordered_by": "index" if corpus.inputs.in_arrival_order else "date",
        "scheme": settings.scheme,
        "trained": corpus.classes(learned),
    }


def fit(corpus: Corpus, positions: Positions, settings: ModelSettings) -> Fitted:
    return fit_and_hold_out(corpus, positions, positions[:0], settings)[0]


def fit_and_hold_out(
    corpus: Corpus, older: Positions, newer: Positions, settings: ModelSettings
) -> tuple[Fitted, Floats]:
    """Learns both. The newer received mail gets the scores that `fit` on the older alone would give it."""
    positions = np.concatenate([older, newer])
    # Tokens that are dropped at the end would make the scores from training those of another model.
    if settings.scheme == "adaptive" and not settings.drops_tokens:
        model, as_learned, [held_out] = _learn(corpus, settings, older, [newer])
        # Training goes by the share of spam so far, which is not the prior of balanced classes.
        shift = logit(model.scorer().trained_prior) - logit(float(corpus.is_spam[positions].mean()))
        scored, log_odds = positions, np.array(as_learned) + (shift if settings.balance_classes else 0)
    else:
        first, second = np.split(older, [len(older) - int(len(older) * _SCORED_SHARE)])
        model, _, [early, held_out] = _learn(corpus, settings, first, [second, newer])
        scored, log_odds = corpus.received(positions[len(first) :]), np.concatenate([early, held_out])
    is_good = ~(corpus.is_spam[scored] | corpus.is_sent[scored])
    return Fitted(model, [round(each, 2) for each in log_odds[is_good][-MOST_MESSAGES:].tolist()]), held_out


def _learn(
    corpus: Corpus, settings: ModelSettings, first: Positions, later: Sequence[Positions]
) -> tuple[Model, list[float], list[Floats]]:
    """Also the scores of each later stage's received mail, from a model of all that came before it."""
    tokenizer, trainer = Tokenizer(settings.tokens), Trainer(settings)

    def examples(
        stage: Positions, judge: Scorer | None, evidence: list[float]
    ) -> Iterator[tuple[Tokens, bool]]:
        for position, tokens in corpus.tokens_at(stage, tokenizer):
            if judge and not corpus.is_sent.item(position):
                evidence.append(judge.evidence(tokens))
            yield tokens, corpus.is_spam.item(position)

    def scored_and_learned(stage: Positions) -> Floats:
        if not len(stage):
            return np.zeros(0)
        judge, evidence = trainer.finish(goes_on=True).scorer(), list[float]()
        trainer.learn(examples(stage, judge, evidence))
        return np.array(evidence, np.float64) + logit(judge.trained_prior)

    trainer.learn(examples(first, None, []))
    log_odds = list(map(scored_and_learned, later))
    return trainer.finish(), trainer.scores, log_odds
