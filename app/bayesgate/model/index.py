"""Find a table's rows by key, in a salted hash table."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail.primitives import step
from bayesgate.mail.primitives.span_code import compiled_as
from bayesgate.tokens.keys import first_slot
from bayesgate.tokens.tokens import Keys

Rows = NDArray[np.int32]
# The slots, each of which has a row's number plus one, or 0; the rows' keys; and the salt.
Index = tuple[Rows, Keys, int]


def _prefetch_code(builder: Any, data: Any, _size: Any, _reach: Any, place: Any) -> None:
    address = builder.bitcast(builder.gep(data, [place]), ir.IntType(8).as_pointer())
    manner = [ir.IntType(32)(each) for each in (0, 2, 1)]  # to read, into the second-level cache, and as data
    signature = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *manner)])
    intrinsic = builder.module.declare_intrinsic("llvm.prefetch", [address.type], signature)
    builder.call(intrinsic, [address, *manner])


@compiled_as(types.none, _prefetch_code)
def _prefetch(array: Any, place: int) -> None:
    """Ask early for a place in the flattened array, to wait for many at once. It need not exist."""


@step
def slot_of(key: np.uint64, index: Index) -> np.uint64:
    """The key's slot, or the empty one that it would take."""
    slots, keys, salt = index
    slot, left = first_slot(key, salt, len(slots)), len(slots)
    # Bounded, so that a mirror caught halfway through a change cannot trap a reader.
    while (slots[slot] != 0) & (keys[np.uint64(max(slots[slot] - 1, 0))] != key) & (left > 0):
        slot, left = slot + np.uint64(1) & np.uint64(len(slots) - 1), left - 1
    return slot


@compiled
def find(wanted: Keys, index: Index, counts: NDArray[Any], rows: Rows) -> None:
    """Set `rows` to the row of each wanted key, or to -1. Each pass asks for what the next will read."""
    slots, keys, salt = index
    for at in range(len(wanted)):
        rows[at] = first_slot(wanted[at], salt, len(slots))
        _prefetch(slots, rows[at])
    for at in range(len(wanted)):
        rows[at] = slots[np.uint64(rows[at])] - 1
        _prefetch(keys, rows[at])
    for at in range(len(wanted)):
        if (rows[at] >= 0) & (keys[np.uint64(max(rows[at], 0))] != wanted[at]):
            rows[at] = slots[slot_of(wanted[at], index)] - 1
        _prefetch(counts, rows[at] * counts.shape[1])


@compiled
def enter(wanted: Keys, index: Index, used: int, rows: Rows, taken: Rows) -> int:
    """Find the rows that are -1, or take them from `used` on, and return how many are used then.

    `taken` gets the slot of each key that took a row, and -1 for the others.
    """
    slots, keys, _ = index
    for at in range(len(wanted)):
        taken[at] = -1
        if rows[at] < 0:
            slot = slot_of(wanted[at], index)
            if not slots[slot]:
                keys[used], slots[slot], taken[at] = wanted[at], used + 1, slot
                used += 1
            rows[at] = slots[slot] - 1
    return used
