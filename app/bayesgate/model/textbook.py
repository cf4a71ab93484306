"""The textbook schemes, as scikit-learn computes them: multinomial, Bernoulli and TF-IDF."""

import math
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.labels import HAM, SPAM
from bayesgate.mail.primitives import step
from bayesgate.model.settings import ModelSettings
from bayesgate.model.table import Floats, Rows, Table
from bayesgate.model.totals import MESSAGES, TOKENS
from bayesgate.model.weights import View

IDF: Final = 2  # a column


def values_of(settings: ModelSettings, counts: Floats, rows: Rows, occurrences: NDArray[np.int32]) -> Floats:
    """How many times each token counts."""
    if settings.scheme == "tfidf":
        return occurrences * counts[:, IDF][rows]
    return np.ones(len(rows)) if settings.scheme == "bernoulli" else occurrences.astype(np.float64)


def length_of(settings: ModelSettings, values: Floats) -> float:
    """What TF-IDF divides a learned message by. The sum is exact, so it is the same everywhere."""
    return (math.sqrt(math.fsum((values * values).tolist())) or 1.0) if settings.normalize_length else 1.0


def offsets_of(settings: ModelSettings, table: Table, scale: float, size: int) -> tuple[float, float]:
    """What the whole table says: the log odds of a message with no token, and a factor for each token."""
    alpha = settings.alpha
    if settings.scheme != "bernoulli":
        spam, ham = (each * scale + alpha * (size or 1) for each in table.sums[TOKENS].tolist())
        return 0.0, ham / spam
    counts = table.counts[: table.used].compress(table.occupied(), axis=0) * scale
    messages = table.sums[MESSAGES] * scale
    lacking = (np.maximum(messages - counts, 0) + alpha) / (messages + 2 * alpha)
    return float(np.log(lacking[:, SPAM] / lacking[:, HAM]).sum()), 0.0


@step
def _odds(spam: float, ham: float, alpha: float) -> float:
    return (max(spam, 0.0) + alpha) / (max(ham, 0.0) + alpha)


@compiled
def weigh(rows: Rows, view: View, alpha: float, factor: float, values: Floats) -> tuple[float, float]:
    """Turn values into weights. Returns their sum, and that of the known tokens' values squared.

    With no `factor`, as in Bernoulli's scheme, a token also takes back what its absence would have said.
    """
    _, counts, sums, scale = view
    all_spam, all_ham = sums[MESSAGES, SPAM] * scale, sums[MESSAGES, HAM] * scale
    total = squares = 0.0
    for at in range(len(rows)):
        spam, ham = counts[rows[at], SPAM] * scale, counts[rows[at], HAM] * scale
        if rows[at] < 0 or spam + ham == 0:
            values[at] = 0.0
            continue
        squares += values[at] * values[at]
        own = factor if factor else _odds(all_ham - ham, all_spam - spam, alpha)
        values[at] *= math.log(_odds(spam, ham, alpha) * own)
        total += values[at]
    return total, squares
