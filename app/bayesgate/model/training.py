"""Build a model from labelled messages in one pass.

The caller mixes the classes and drops repeats. Memory follows the vocabulary, except that `tfidf`
also keeps each message's row numbers, since no message can be weighed until the IDF is known.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from bayesgate.model import counting, textbook
from bayesgate.model.model import MOST_ROWS, Model
from bayesgate.model.settings import ModelSettings
from bayesgate.model.table import HAM, IDF, SPAM, Mask, Rows
from bayesgate.model.textbook import Floats
from bayesgate.odds import logit
from bayesgate.tokens import Tokens

Examples = Iterable[tuple[Tokens, bool]]


def train(settings: ModelSettings, examples: Examples, scores: list[float] | None = None) -> Model:
    """`scores` gets each example's log odds from before it was learned, if the scheme learns by scoring."""
    model = Model(settings)
    if scores is not None and settings.scheme == "adaptive":
        examples = _scored(model, examples, scores)
    if settings.scheme in ("multinomial", "tfidf"):
        _count_occurrences(model, examples)
    else:
        _count_presence(model, examples)
    model.totals.prior = 0.5 if settings.balance_classes else _share_of_spam(*model.messages)
    return model


def _scored(model: Model, examples: Examples, scores: list[float]) -> Examples:
    for tokens, is_spam in examples:
        scores.append(model.scorer().evidence(tokens) + logit(model.totals.prior))
        yield tokens, is_spam


def _share_of_spam(spam: float, ham: float) -> float:
    # With one class missing, the share says nothing about the site's mail.
    return spam / (spam + ham) if spam and ham else 0.5


def _count_presence(model: Model, examples: Examples) -> None:
    for tokens, is_spam in examples:
        spam, ham = model.messages
        model.totals.prior = (spam + 1) / (spam + ham + 2)
        model.add(tokens, is_spam)
        if model.size > MOST_ROWS:
            model.sweep()
    counts = model.table.counts[: model.table.used]
    model.keep(_vocabulary(model, counts[:, SPAM] + counts[:, HAM]))


def _count_occurrences(model: Model, examples: Examples) -> None:
    table = model.table
    containing = np.zeros(0)
    waiting: list[tuple[Rows, NDArray[np.int32], int]] = []
    for tokens, is_spam in examples:
        rows = table.rows_of(tokens.keys)
        table.admit(tokens, rows)
        if len(containing) < table.used:
            containing = np.pad(containing, (0, len(table.keys) - len(containing)))
        containing[rows] += 1
        side = SPAM if is_spam else HAM
        model.totals.messages[side] += 1
        if model.settings.scheme == "tfidf":
            waiting.append((rows, tokens.occurrences, side))
        else:
            table.counts[rows, side] += tokens.occurrences
    chosen = _vocabulary(model, containing[: table.used])
    if waiting:
        table.counts[: table.used, IDF] = textbook.idf(len(waiting), containing[: table.used]) * chosen
        model.totals.unseen_idf = float(textbook.idf(len(waiting), np.zeros(1))[0])
    for rows, occurrences, side in waiting:
        values = textbook.tfidf_values(occurrences, table.counts[rows])
        length = textbook.length_of(values) if model.settings.normalize_length else 1.0
        counting.add(table.counts, rows, values, side, 1 / length, 0.0)
    model.keep(chosen)


def _vocabulary(model: Model, containing: Floats) -> Mask:
    """The rows to keep, given how many messages contain each."""
    settings = model.settings
    allowed = (containing >= settings.min_df) & (containing <= settings.max_df * sum(model.messages))
    return allowed & model.highest(containing * allowed, min(settings.max_features or MOST_ROWS, MOST_ROWS))
