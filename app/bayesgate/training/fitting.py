"""Train a model, and find what it would make of good mail that it has not seen.

The threshold is set from those scores. The default scheme gives them as it learns, by scoring each
message first. For other models the process forks: the child ends its training there and scores the
messages that come next, while the parent goes on to learn them. So no message is learned twice.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Final, NamedTuple

import numpy as np

from bayesgate.model import Model, ModelSettings, train
from bayesgate.odds import logit
from bayesgate.tokens import Tokenizer, Tokens
from bayesgate.training.corpus import Corpus, Positions
from bayesgate.training.forked import Fork
from bayesgate.training.metrics import Floats
from bayesgate.training.progress import Progress
from bayesgate.training.tokenizing import tokens_at

MOST_GOOD_SCORES: Final = 3_000
_SCORED_SHARE: Final = 0.25


class Fitted(NamedTuple):
    model: Model
    good_scores: list[float]  # log odds, oldest first


class HeldOut(NamedTuple):
    """The newer mail, as scored by a model of the older."""

    log_odds: Floats  # of the received messages among them
    good_scores: list[float]  # of that model


def fit(corpus: Corpus, positions: Positions, settings: ModelSettings, progress: Progress) -> Fitted:
    return fit_and_hold_out(corpus, positions, positions[:0], settings, progress)[0]


def fit_and_hold_out(
    corpus: Corpus, older: Positions, newer: Positions, settings: ModelSettings, progress: Progress
) -> tuple[Fitted, HeldOut]:
    """Learns both. What is held out is exactly what `fit` on the older mail alone would give."""
    positions = np.concatenate([older, newer])
    if _scores_as_it_learns(settings):
        model, as_learned, [held_out] = _learn(corpus, settings, older, [newer], progress)
        # Training goes by the share of spam so far, which is not the prior of balanced classes.
        shift = logit(model.scorer().trained_prior) - logit(float(corpus.is_spam[positions].mean()))
        scored, log_odds = positions, np.array(as_learned) + (shift if settings.balance_classes else 0)
        before = len(older)
    else:
        first, second = np.split(older, [len(older) - int(len(older) * _SCORED_SHARE)])
        model, _, [early, held_out] = _learn(corpus, settings, first, [second, newer], progress)
        scored, log_odds = corpus.received(positions[len(first) :]), np.concatenate([early, held_out])
        before = len(early)
    return (
        Fitted(model, _good_scores(corpus, scored, log_odds)),
        HeldOut(held_out, _good_scores(corpus, scored[:before], log_odds[:before])),
    )


def _scores_as_it_learns(settings: ModelSettings) -> bool:
    """Tokens that are dropped at the end of training would make those scores another model's."""
    drops_tokens = settings.min_df > 1 or settings.max_df < 1 or bool(settings.max_features)
    return settings.scheme == "adaptive" and not drops_tokens


def _good_scores(corpus: Corpus, scored: Positions, log_odds: Floats) -> list[float]:
    is_good = ~(corpus.is_spam[scored] | corpus.is_sent[scored])
    return [round(each, 2) for each in log_odds[is_good][-MOST_GOOD_SCORES:].tolist()]


def _learn(
    corpus: Corpus, settings: ModelSettings, first: Positions, later: Sequence[Positions], progress: Progress
) -> tuple[Model, list[float], list[Floats]]:
    """Also the scores of each later stage's received mail, from a model of all that came before it."""
    tokenizer, as_learned = Tokenizer(settings.tokens), list[float]()
    forks: dict[int, Fork] = {}

    def examples_in(stage: Positions) -> Iterator[tuple[Tokens, bool]]:
        for position, tokens in tokens_at(corpus, stage, tokenizer, progress):
            yield tokens, corpus.is_spam.item(position)

    def examples() -> Iterator[tuple[Tokens, bool]]:
        yield from examples_in(first)
        for number, stage in enumerate(later):
            if len(stage):
                forks[number] = children.enter_context(closing(Fork()))
                if forks[number].is_child:
                    return
                yield from examples_in(stage)

    with ExitStack() as children:
        try:
            model = train(settings, examples(), as_learned)
            for number, fork in forks.items():
                if fork.is_child:
                    fork.answer([_scored_by(model, corpus, corpus.received(later[number]))])
        except BaseException as error:
            for fork in forks.values():
                if fork.is_child:
                    fork.fail(error)
            raise
        return (
            model,
            as_learned,
            [forks[at].receive() if at in forks else np.zeros(0) for at in range(len(later))],
        )


def _scored_by(model: Model, corpus: Corpus, positions: Positions) -> Floats:
    scorer = model.scorer()
    evidence = [
        scorer.evidence(model.tokenizer.tokenize_in_place(corpus.reading(at))) for at in positions.tolist()
    ]
    return np.array(evidence, np.float64) + logit(scorer.trained_prior)
