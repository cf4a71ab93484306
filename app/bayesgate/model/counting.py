"""Add one message to a table's counts, or take it out again."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.model.table import HAM, SPAM, SPAM_ERRORS, Rows

# What is left of a count after a subtraction is rounding error if it is this small a part of it.
_RESIDUE: Final = 1e-10


@compiled
def less(count: float, amount: float) -> float:
    """`count - amount`, but exactly zero where nothing real remains."""
    return count - amount if count - amount > amount * _RESIDUE else 0.0


@compiled
def add(
    counts: NDArray[np.float64],
    rows: Rows,
    values: NDArray[np.float64],
    side: int,
    amount: float,
    error: float,
) -> tuple[float, int]:
    """Add `values * amount` to the column `side`, and `error` to its column of errors.

    Negative amounts subtract. Returns the change in the column's sum and in the rows occupied.
    """
    total = 0.0
    occupied = 0
    for at in range(len(rows)):
        if rows[at] < 0:
            continue
        row = np.uint64(rows[at])
        was_occupied = counts[row, SPAM] + counts[row, HAM] > 0
        before = counts[row, side]
        change = values[at] * amount
        counts[row, side] = before + change if amount > 0 else less(before, -change)
        total += counts[row, side] - before
        if counts.shape[1] > SPAM_ERRORS + 1:
            errors = counts[row, SPAM_ERRORS + side]
            errors = errors + error if amount > 0 else less(errors, -error)
            counts[row, SPAM_ERRORS + side] = errors if counts[row, side] > 0 else 0.0
        occupied += (counts[row, SPAM] + counts[row, HAM] > 0) - was_occupied
    return total, occupied
