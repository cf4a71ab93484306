"""Add to a count, or take out again what was added."""

from typing import Final

import numpy as np

from bayesgate.jit import compiled
from bayesgate.labels import HAM, SPAM
from bayesgate.model.table import Floats

# What is left of a count after a subtraction is rounding error if it is this small a part of it.
_RESIDUE: Final = 1e-10


def changed(count: float, amount: float) -> float:
    """`count + amount`, but exactly zero where a subtraction leaves nothing real."""
    return count + amount if count + amount > -amount * _RESIDUE else 0.0


changed_in_kernel: Final = compiled(changed)


@compiled
def add_to_row(counts: Floats, row: np.uint64, side: int, amount: float) -> tuple[float, int]:
    """The change in the count, and 1 or -1 if the row became occupied or vacant."""
    own, other = np.uint64(side), np.uint64(SPAM + HAM - side)
    before, is_alone = counts[row, own], counts[row, other] == 0
    after = counts[row, own] = changed_in_kernel(before, amount)
    return after - before, (int(after > 0) - int(before > 0)) * is_alone
