"""The textbook schemes, as scikit-learn computes them: multinomial, Bernoulli and TF-IDF."""

import math

import numpy as np
from numpy.typing import NDArray

from bayesgate.model.table import HAM, IDF, SPAM

Floats = NDArray[np.float64]


def multinomial_weights(counts: Floats, alpha: float, totals: list[float], vocabulary: int) -> Floats:
    """The log odds of one occurrence of each token, from its true counts."""
    spam = (counts[:, SPAM] + alpha) / (totals[SPAM] + alpha * vocabulary)
    ham = (counts[:, HAM] + alpha) / (totals[HAM] + alpha * vocabulary)
    return np.asarray(np.log(spam / ham))


def bernoulli_weights(counts: Floats, alpha: float, messages: list[float]) -> Floats:
    """What each token's presence adds to the log odds of a message that lacks it."""
    return multinomial_weights(counts, alpha, messages, 2) - absence_weights(counts, alpha, messages)


def absence_weights(counts: Floats, alpha: float, messages: list[float]) -> Floats:
    """The log odds that Bernoulli draws from each token's absence."""
    return multinomial_weights(np.maximum(np.array(messages) - counts, 0), alpha, messages, 2)


def idf(messages: int, containing: Floats) -> Floats:
    return np.asarray(np.log((1 + messages) / (1 + containing)) + 1)


def tfidf_values(occurrences: NDArray[np.int32], counts: Floats) -> Floats:
    return occurrences * counts[:, IDF]


def length_of(values: Floats) -> float:
    """The Euclidean length, summed exactly so that every processor gets the same bits; 1 for none."""
    return math.sqrt(math.fsum((values * values).tolist())) or 1.0
