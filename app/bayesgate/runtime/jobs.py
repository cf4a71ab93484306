"""The keeper's periodic jobs. Each has a thread, and one that fails is logged once and tried again."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Final

from bayesgate.errors import BayesgateError
from bayesgate.log import log, log_fault

_NICENESS: Final = 5


def give_way() -> None:
    """Let the workers have the processor before this thread. Only Linux has niceness per thread."""
    if sys.platform == "linux":
        with suppress(OSError):  # some sandboxes refuse it, and the thread works as well without
            os.nice(_NICENESS)
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def cause_of(error: Exception) -> str:
    """The message of anything but a refusal may quote mail."""
    return str(error) if isinstance(error, BayesgateError) else type(error).__name__


class PeriodicJobs:
    def __init__(self) -> None:
        self.failing: dict[str, str] = {}  # by name, the cause of the last failure
        self.stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def every(self, seconds: float, name: str, work: Callable[[], None], *, retry: float = 0) -> None:
        """`retry` is the wait after a failure, if that is longer."""

        def run() -> None:
            give_way()
            while not self.stopping.wait(max(seconds, retry) if name in self.failing else seconds):
                try:
                    work()
                except Exception as error:
                    self._note_failure(name, error)
                else:
                    if self.failing.pop(name, None):
                        log("recovered", round=name)

        self._threads.append(threading.Thread(target=run, name=name, daemon=True))
        self._threads[-1].start()

    def stop(self) -> None:
        self.stopping.set()
        for thread in self._threads:
            thread.join()

    def _note_failure(self, name: str, error: Exception) -> None:
        cause = cause_of(error)
        is_new = self.failing.get(name) != cause
        self.failing[name] = cause  # first, so that the metrics do not wait for the log
        if is_new:
            log("trouble", round=name, cause=cause)
            if not isinstance(error, BayesgateError):
                log_fault(error)
