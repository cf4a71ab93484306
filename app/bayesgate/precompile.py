"""Shorten the first start, by compiling one kernel in a second process while this one compiles the others."""

import fcntl
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
        fcntl.flock(lock, fcntl.LOCK_EX)
        if any(Path(folder).glob("*.nbc")):
            fcntl.flock(lock, fcntl.LOCK_UN)
            yield
            return
        code = f"from {first_call.__module__} import {first_call.__name__} as call; call()"
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        with subprocess.Popen([sys.executable, "-P", "-c", code], env=environment, stdin=subprocess.DEVNULL):
            yield
    finally:
        os.close(lock)
