"""The textbook schemes, as scikit-learn computes them: multinomial, Bernoulli and TF-IDF."""

import math
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.labels import HAM, SPAM
from bayesgate.mail.primitives import step
from bayesgate.model.index import Rows
from bayesgate.model.settings import ModelSettings
from bayesgate.model.table import MESSAGES, TOKENS, Floats, Table
from bayesgate.model.weighing import Space
from bayesgate.model.weights import View
from bayesgate.tokens.tokens import Places

IDF: Final = 2  # a column
# Alpha, the log odds of a message with no token, and a factor in each token's ratio.
Figures = tuple[float, float, float]


def values_of(settings: ModelSettings, counts: Floats, rows: Rows, occurrences: NDArray[np.int32]) -> Floats:
    """How many times each token counts."""
    if settings.scheme == "tfidf":
        return occurrences * counts[:, IDF][rows]
    return np.ones(len(rows)) if settings.scheme == "bernoulli" else occurrences.astype(np.float64)


def length_of(settings: ModelSettings, values: Floats) -> float:
    """What TF-IDF divides a learned message by. The sum is exact, so it is the same everywhere."""
    return (math.sqrt(math.fsum((values * values).tolist())) or 1.0) if settings.normalize_length else 1.0


def figures_of(settings: ModelSettings, table: Table, scale: float, size: int) -> Figures:
    alpha = settings.alpha
    if settings.scheme != "bernoulli":
        spam, ham = (each * scale + alpha * (size or 1) for each in table.sums[TOKENS].tolist())
        return alpha, 0.0, ham / spam
    counts = table.counts[: table.used].compress(table.occupied(), axis=0) * scale
    messages = table.sums[MESSAGES] * scale
    lacking = (np.maximum(messages - counts, 0) + alpha) / (messages + 2 * alpha)
    return alpha, float(np.log(lacking[:, SPAM] / lacking[:, HAM]).sum()), 0.0


@step
def _odds(spam: float, ham: float, alpha: float) -> float:
    return (max(spam, 0.0) + alpha) / (max(ham, 0.0) + alpha)


@compiled
def weigh_all(ends: Places, view: View, figures: Figures, normalizes: bool, space: Space) -> None:
    """Given the tokens' rows, and their values in place of weights, fill the rest as the default scheme does.

    With no factor, as in Bernoulli's scheme, a token also takes back what its absence would have said.
    """
    (_, counts, sums, scale), (weighed, rows, weights, _), (alpha, absence, factor) = view, space, figures
    all_spam, all_ham, start = sums[MESSAGES, SPAM] * scale, sums[MESSAGES, HAM] * scale, 0
    for message in range(len(ends)):
        total = squares = 0.0
        for at in range(start, ends[message]):
            spam, ham = counts[rows[at], SPAM] * scale, counts[rows[at], HAM] * scale
            value, weights[at] = weights[at], 0.0
            if rows[at] >= 0 and spam + ham > 0:
                own = factor if factor else _odds(all_ham - ham, all_spam - spam, alpha)
                weights[at] = value * math.log(_odds(spam, ham, alpha) * own)
                total, squares = total + weights[at], squares + value * value
        length = math.sqrt(squares) if normalizes and squares else 1.0
        for at in range(start, ends[message] if normalizes else 0):
            weights[at] /= length
        start, weighed[message, 0] = ends[message], (total + absence) / length
