"""The default scheme: counts weighted by how wrong the model was, steadied by plain counts.

The constants were chosen together, on three corpora, with clean and with 3% wrong labels.
docs/classifier.md gives the formulas, and docs/benchmarks.md the results.
"""

import math
from typing import Final, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.model.table import HAM, HAM_ERRORS, SPAM, SPAM_ERRORS, Rows
from bayesgate.tokens.keys import KIND_BITS

# What a token's two log ratios count for. Error counts rank best, but trust a wrong label most;
# plain counts hardly notice one.
_ERROR_GAIN: Final = 0.2
_PLAIN_GAIN: Final = 0.045
# By kind of token. A pair repeats what its words say; a subject and a sender are short and telling.
_EMPHASIS: Final = (1.0, 0.5, 3.0, 1.0)
# The words of a message are far from independent, so evidence grows more slowly than their number.
_USUAL_LENGTH: Final = 100
_LENGTH_POWER: Final = 0.6
# Learning goes on until a label has these log odds to spare, so that one wrong report cannot flip it.
_MARGIN: Final = 1.5
# The share of reports assumed wrong. One that contradicts a confident model is probably among them.
_WRONG_REPORTS: Final = 0.05
# Even that report is believed this much, which is enough to mend a real mistake.
_LEAST_BELIEF: Final = 0.2
# No token's ratio can carry a product from within this bound past the range of a float.
_LARGEST_PRODUCT: Final = 1e200


@compiled
def _log_odds(errors: float, plain: float, kind: SupportsIndex) -> float:
    return _EMPHASIS[kind] * (_ERROR_GAIN * math.log(errors) + _PLAIN_GAIN * math.log(plain))


@compiled
def weigh(
    keys: NDArray[np.uint64],
    rows: Rows,
    counts: NDArray[np.float64],
    scale: float,
    alpha: float,
    spam: float,
    ham: float,
    weights: NDArray[np.float64],
) -> tuple[float, float]:
    """The sum of the tokens' log odds, and the message's length. `weights`, unless empty, gets each."""
    # Plain counts of the larger class shrink to the size of the smaller, so the mix does not matter.
    spam_scale = scale * min(1.0, (ham + 1) / (spam + 1))
    ham_scale = scale * min(1.0, (spam + 1) / (ham + 1))
    # Logarithms cost more than all the rest, so the ratios of each kind are multiplied first.
    products = np.ones((len(_EMPHASIS), 2))
    total = size = 0.0
    for at in range(len(rows)):
        kind: SupportsIndex = np.int64(keys[at] & KIND_BITS)
        size += _EMPHASIS[kind]
        if rows[at] < 0:
            continue
        row = np.uint64(rows[at])
        errors = (counts[row, SPAM_ERRORS] * scale + alpha) / (counts[row, HAM_ERRORS] * scale + alpha)
        plain = (counts[row, SPAM] * spam_scale + alpha) / (counts[row, HAM] * ham_scale + alpha)
        if len(weights):
            weights[at] = _log_odds(errors, plain, kind)
        errors, plain = errors * products[kind, 0], plain * products[kind, 1]
        if max(errors, plain) > _LARGEST_PRODUCT or min(errors, plain) < 1 / _LARGEST_PRODUCT:
            total += _log_odds(errors, plain, kind)
            errors = plain = 1.0
        products[kind, 0], products[kind, 1] = errors, plain
    for kind in range(len(_EMPHASIS)):
        total += _log_odds(products[kind, 0], products[kind, 1], kind)
    return total, (max(size, 1.0) / _USUAL_LENGTH) ** _LENGTH_POWER


def error_weight(log_odds: float, tokens: int) -> float:
    """How much a report teaches, from 0 to 1, given the log odds that the model gave to its label."""
    odds = math.exp(min(max(log_odds, -30.0), 30.0))
    shortfall = 1 / (1 + odds * math.exp(-_MARGIN))
    belief = odds / (odds + _WRONG_REPORTS / (1 - _WRONG_REPORTS))
    # A short message has few tokens to carry a correction, and few with which to do harm.
    least_belief = min(1.0, _LEAST_BELIEF * math.sqrt(_USUAL_LENGTH / (tokens + 1)))
    return shortfall * max(belief, least_belief)
