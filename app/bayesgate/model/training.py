"""Build a model from labelled messages in one pass.

The caller mixes the classes and drops repeats. Memory follows the vocabulary, except that `tfidf`
also keeps each message's row numbers, since no message can be weighed until the IDF is known.
"""

from collections.abc import Iterable

import numpy as np

from bayesgate.labels import HAM, SPAM, side_of
from bayesgate.model.model import Model
from bayesgate.model.settings import MOST_ROWS, ModelSettings
from bayesgate.model.table import Floats, Mask
from bayesgate.model.textbook import Counted, TfIdf
from bayesgate.tokens import Tokens

Examples = Iterable[tuple[Tokens, bool]]


def train(settings: ModelSettings, examples: Examples, scores: list[float] | None = None) -> Model:
    """`scores` gets each example's log odds from before it was learned, if the scheme learns by scoring."""
    model = Model(settings)
    if model.scheme.counts_presence:
        _count_presence(model, examples, scores)
    else:
        _count_occurrences(model, examples)
    model.totals.prior = 0.5 if settings.balance_classes else _share_of_spam(*model.messages)
    return model


def _share_of_spam(spam: float, ham: float) -> float:
    # With one class missing, the share says nothing about the site's mail.
    return spam / (spam + ham) if spam and ham else 0.5


def _count_presence(model: Model, examples: Examples, scores: list[float] | None) -> None:
    for tokens, is_spam in examples:
        spam, ham = model.messages
        model.totals.prior = (spam + 1) / (spam + ham + 2)
        model.add(tokens, is_spam, scores=scores)
        if model.size > MOST_ROWS:
            model.sweep()
    counts = model.table.counts[: model.table.used]
    model.keep(_vocabulary(model, counts[:, SPAM] + counts[:, HAM]))


def _count_occurrences(model: Model, examples: Examples) -> None:
    table, scheme = model.table, model.scheme
    containing = np.zeros(0)
    waiting: list[Counted] = []
    for tokens, is_spam in examples:
        rows, side = table.rows_of(tokens.keys), side_of(is_spam)
        table.admit(tokens, rows)
        if len(containing) < table.used:
            containing = np.pad(containing, (0, len(table.keys) - len(containing)))
        containing[rows] += 1
        model.totals.messages[side] += 1
        if isinstance(scheme, TfIdf):
            waiting.append((rows, tokens.occurrences.copy(), side))
        else:
            table.counts[rows, side] += tokens.occurrences
    chosen = _vocabulary(model, containing[: table.used])
    if isinstance(scheme, TfIdf):
        scheme.count_corpus(table, model.totals, waiting, containing[: table.used], chosen)
    model.keep(chosen)


def _vocabulary(model: Model, containing: Floats) -> Mask:
    """The rows to keep, given how many messages contain each."""
    settings = model.settings
    allowed = (containing >= settings.min_df) & (containing <= settings.max_df * sum(model.messages))
    return allowed & model.highest(containing * allowed, min(settings.max_features or MOST_ROWS, MOST_ROWS))
