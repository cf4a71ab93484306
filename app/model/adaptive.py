"""The default scheme: counts weighted by how wrong the model was, steadied by plain counts."""

import math
from typing import Final

import numpy as np
from numpy.typing import NDArray

from app.jit import compiled
from app.model.table import HAM, HAM_ERRORS, SPAM, SPAM_ERRORS, Rows

_PLAIN_SHARE: Final = 0.05
_WRONG_REPORTS: Final = 0.02


@compiled
def weigh(
    rows: Rows,
    counts: NDArray[np.float64],
    scale: float,
    alpha: float,
    spam: float,
    ham: float,
    weights: NDArray[np.float64],
) -> float:
    """Set each token's log odds; return the squared length of the message."""
    for at in range(len(rows)):
        row = rows[at]
        weights[at] = 0.0
        if row >= 0 and counts[row, SPAM] + counts[row, HAM] > 0:
            errors = (counts[row, SPAM_ERRORS] * scale + alpha) / (counts[row, HAM_ERRORS] * scale + alpha)
            share = (spam + 1) / (spam + ham + 2)
            plain = (counts[row, SPAM] * scale / share + 1) / (counts[row, HAM] * scale / (1 - share) + 1)
            weights[at] = math.log(errors) + _PLAIN_SHARE * math.log(plain)
    return float(len(rows))


def error_weight(margin: float) -> float:
    """How much a report teaches, given the log odds that the model gave to its label."""
    agreed = 1 / (1 + math.exp(-max(margin, -30.0)))
    return 1 - agreed
