"""The file lock on the shared model. The kernel drops the lock of a process that dies."""

import fcntl
import time
from collections.abc import Callable
from typing import Final

import numba
import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled

Bytes = NDArray[np.uint8]

TRY_SHARED: Final = fcntl.LOCK_SH | fcntl.LOCK_NB

_flock: Final[Callable[[int, int], int]] = numba.types.ExternalFunction(
    "flock", numba.int32(numba.int32, numba.int32)
)


def lock_shared(lock: int, seconds: float) -> bool:
    """False if the lock was not to be had in that time."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(lock, TRY_SHARED)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.00005)
        else:
            return True


@compiled
def copy_under_lock(
    lock: int, sources: tuple[Bytes, ...], targets: tuple[Bytes, ...], rows: tuple[NDArray[np.int32], ...]
) -> None:
    """Bounds are not checked: the caller sees to it that each target has room. Row -1 is none."""
    # Compiled, so that the lock is never held by a thread that waits for the interpreter.
    while _flock(lock, fcntl.LOCK_EX):
        pass
    for i in range(len(rows)):
        source, target = sources[i], targets[i]
        for row in rows[i]:
            for column in range(source.shape[1] if row >= 0 else 0):
                target[np.uint64(row), np.uint64(column)] = source[np.uint64(row), np.uint64(column)]
    _flock(lock, fcntl.LOCK_UN)
