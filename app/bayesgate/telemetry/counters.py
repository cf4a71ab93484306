"""The form of what workers count and their keeper adds up."""

from typing import Any, Final

Counts = dict[tuple[Any, ...], float]  # by a name and its labels

SCORE_BOUNDS: Final = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
# Log odds above the threshold that the message was judged by.
MARGIN_BOUNDS: Final = (-16, -8, -4, -2, 0, 2, 4, 8, 16)
LATENCY_BOUNDS: Final = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1.0, 5.0)


def series(counts: Counts, name: str) -> Counts:
    """The counts of one name, by their labels."""
    return {key[1:]: total for key, total in counts.items() if key[0] == name}
