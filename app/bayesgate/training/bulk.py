"""Train on a whole corpus, and get the result of `evaluate` by time from the same pass."""

from typing import Any

from bayesgate.model import Model, ModelSettings, trained_mail
from bayesgate.training import order
from bayesgate.training.corpus import Corpus
from bayesgate.training.evaluation import split_by_time
from bayesgate.training.fitting import fit, fit_and_hold_out
from bayesgate.training.metrics import Scores
from bayesgate.training.thresholds import ThresholdRule


def train_corpus(
    corpus: Corpus, settings: ModelSettings, rule: ThresholdRule
) -> tuple[Model, dict[str, Any]]:
    """The model and its provenance, whose `evaluation` is None if too little was received to hold any out."""
    corpus.require_both_classes()
    corpus.progress.begin("Learning", len(corpus.is_spam))
    older, newer = order.split_by_time(corpus, order.HELD_OUT_SHARE)
    tested, figures = corpus.received(newer), None
    if all(corpus.classes(tested).values()):
        fitted, held_out = fit_and_hold_out(corpus, older, newer, settings)
        scores = Scores(corpus.is_spam[tested], held_out.log_odds)
        threshold = rule.given(held_out.good_scores)
        figures = split_by_time(corpus, settings, older) | scores.figures(threshold.probability)
        figures["threshold_rests_on"] = threshold.rests_on
    else:
        fitted = fit(corpus, order.interleaved(corpus), settings)
    return fitted.model, {
        "trained": corpus.classes(),
        "sent": int(corpus.is_sent.sum()),
        "sources": corpus.inputs.names,
        "input": corpus.summary(),
        "date_range": corpus.date_range(),
        "evaluation": figures,
        "good_scores": fitted.good_scores,
        "learned": trained_mail.recorded(corpus.digests),
    }
