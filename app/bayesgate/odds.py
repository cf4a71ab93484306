"""Between probabilities and log odds."""

import math


def logit(probability: float) -> float:
    """Infinite at 0 and at 1."""
    if 0 < probability < 1:
        return math.log(probability) - math.log1p(-probability)
    return math.inf if probability else -math.inf


def sigmoid(log_odds: float) -> float:
    # From the small side, so that it neither overflows nor loses its digits.
    odds = math.exp(-abs(log_odds))
    return (1 if log_odds >= 0 else odds) / (1 + odds)
