"""Shorten the first start, by compiling one kernel in a second process while this one compiles the others."""

import fcntl
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any


@contextmanager
def compiling_aside(kernel: Any, first_call: Callable[[], None]) -> Iterator[None]:
    """Unless the kernel's machine code is on disk, run `first_call` in another process during the block.

    Workers that start together take turns, so only the first compiles. If the other process fails, the
    kernel is compiled at its next call as usual.
    """
    folder = kernel.stats.cache_path if hasattr(kernel, "stats") else None  # none with the JIT off
    if folder is None:
        yield
        return
    lock = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS cannot lock a folder, and then each worker compiles
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not any(Path(folder).glob("*.nbc")):
            code = f"from {first_call.__module__} import {first_call.__name__} as call; call()"
            variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            with subprocess.Popen(
                [sys.executable, "-P", "-c", code], env=variables, stdin=subprocess.DEVNULL
            ):
                yield
            return
    finally:
        os.close(lock)
    yield
