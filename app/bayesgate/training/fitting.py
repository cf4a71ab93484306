"""Train a model, and find what it would make of good mail that it has not seen.

The threshold is set from those scores. The default scheme gives them as it learns, by scoring each
message first. For other models, each later stage of the mail is scored by a model of the stages before it.
No message is learned or tokenized twice.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesgate.model import Model, ModelSettings, Scorer, Trainer, trained_mail
from bayesgate.odds import logit
from bayesgate.scoring.threshold import MOST_MESSAGES, Threshold, threshold_from
from bayesgate.settings import DEFAULT_BUDGET
from bayesgate.tokens import TokenBatch, Tokenizer
from bayesgate.training import order
from bayesgate.training.corpus import Corpus, Positions
from bayesgate.training.metrics import Scores

_SCORED_SHARE: Final = 0.25
_NONE: Final[Positions] = np.zeros(0, np.intp)


class ThresholdRule(NamedTuple):
    """The threshold at which to measure: the one that the site would use."""

    fixed: Threshold | None = None
    budget: float = DEFAULT_BUDGET

    def given(self, good_scores: Sequence[float], prior: float = 0.5) -> Threshold:
        return self.fixed or threshold_from(sorted(good_scores), self.budget, prior=prior)


class Fitted(NamedTuple):
    model: Model
    good_scores: list[float]  # log odds, oldest first
    held_out: Scores  # of the newer received mail


def train_corpus(
    corpus: Corpus, settings: ModelSettings, rule: ThresholdRule
) -> tuple[Fitted, Threshold, dict[str, Any]]:
    """Also the provenance. The newest mail is scored by a model of the older, if enough was received."""
    corpus.progress.begin("Learning", len(corpus.is_spam))
    older, newer = order.split_by_time(corpus, order.HELD_OUT_SHARE)
    if not all(corpus.classes(corpus.received(newer)).values()):
        older, newer = order.interleaved(corpus), _NONE
    fitted = fit(corpus, settings, older, newer)
    threshold = rule.given(fitted.good_scores, fitted.model.totals.prior)
    split = described_split(corpus, settings, older)
    provenance = {
        "trained": corpus.classes(),
        "sent": corpus.summary["sent"],
        **corpus.described(),
        "evaluation": split | fitted.held_out.figures(*threshold) if len(newer) else None,
        "good_scores": fitted.good_scores,
        "learned": trained_mail.recorded(corpus.digests),
    }
    return fitted, threshold, provenance


def described_split(corpus: Corpus, settings: ModelSettings, learned: Positions) -> dict[str, Any]:
    """How a report describes a split by time."""
    return {
        "method": "time",
        "ordered_by": "index" if corpus.inputs.in_arrival_order else "date",
        "scheme": settings.scheme,
        "trained": corpus.classes(learned),
    }


def fit(corpus: Corpus, settings: ModelSettings, older: Positions, newer: Positions = _NONE) -> Fitted:
    """Learns both. The newer mail gets the scores that a model of the older alone gives it."""
    tokenizer, trainer = Tokenizer(settings.tokens), Trainer(settings)
    log_odds = np.zeros(len(corpus.is_spam))

    def examples(stage: Positions, judge: Scorer | None) -> Iterator[tuple[TokenBatch, NDArray[np.bool_]]]:
        for positions, batch in corpus.batches(stage, tokenizer):
            if judge:
                log_odds[positions] = judge.evidence_of_all(batch) + logit(judge.trained_prior)
            yield batch, corpus.is_spam[positions]

    # Tokens that are dropped at the end would make the scores from training those of another model.
    scores_as_it_learns = settings.scheme == "adaptive" and not settings.drops_tokens
    unscored = len(older) - (0 if scores_as_it_learns else int(len(older) * _SCORED_SHARE))
    trainer.learn_all(examples(older[:unscored], None))
    for stage in filter(len, (older[unscored:], newer)):
        trainer.learn_all(examples(stage, trainer.finish(goes_on=True).scorer()))
    model, learned, tested = trainer.finish(), np.concatenate([older, newer]), corpus.received(newer)
    held_out = Scores(corpus.is_spam[tested], log_odds[tested])
    if scores_as_it_learns:
        # Training goes by the share of spam so far, which is not the prior of balanced classes.
        shift = logit(model.totals.prior) - logit(float(corpus.is_spam[learned].mean()))
        log_odds[learned], unscored = np.add(trainer.scores, shift if settings.balance_classes else 0), 0
    scored = corpus.received(learned[unscored:])
    good = scored[~corpus.is_spam[scored]][-MOST_MESSAGES:]
    return Fitted(model, [round(each, 2) for each in log_odds[good].tolist()], held_out)
