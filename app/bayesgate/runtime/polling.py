"""The keeper polls its workers: it says how the node is doing, and each hands over what it has noted.

So a report finds a verdict that any worker gave just before it, and a worker that does not answer is frozen.
"""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Final, NamedTuple

from bayesgate.clock import now
from bayesgate.runtime.calls import framed, take_whole
from bayesgate.telemetry.counters import Counts

# Longer than a busy worker takes, and short enough that a frozen one delays a report only a little.
_PATIENCE_SECONDS: Final = 1.0
_PATIENCE_IF_OVERDUE: Final = 0.05
_READ_BYTES: Final = 256 * 1024


class Following(NamedTuple):
    """How well the node follows the ledger."""

    at: float = 0.0  # when it last knew itself to be up to date
    trouble: str | None = None
    is_stuck: bool = False  # it reads the ledger, and cannot apply what is there

    def lag_seconds(self) -> float:
        return max(0.0, now() - self.at)


class Poll(NamedTuple):
    following: Following
    takes_records: bool  # else they stay in the worker, which bounds them, while the log cannot be written


class Handover(NamedTuple):
    counts: Counts
    records: list[bytes]


class PolledWorker:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.asked_at: float | None = None  # of the poll that it has yet to answer
        self.is_gone = self._has_started = False
        self._received = bytearray()

    def ask(self, poll: Poll) -> None:
        if self.asked_at is None:
            self.asked_at = time.monotonic()
            with suppress(OSError):  # `wait` finds that it has gone
                self.connection.sendall(framed(poll))

    def wait(self, on_answer: Callable[[Handover], None]) -> None:
        while self.asked_at is not None and not self.is_gone:
            left = self.asked_at + _PATIENCE_SECONDS - time.monotonic()
            try:
                self.connection.settimeout(max(left, _PATIENCE_IF_OVERDUE) if self._has_started else 0)
                data = self.connection.recv(_READ_BYTES)
            except (TimeoutError, BlockingIOError):
                return
            except OSError:
                data = b""
            self._received += data
            self.is_gone = not data
            for handover in take_whole(self._received):
                self.asked_at, self._has_started = None, True
                on_answer(handover)


class Poller:
    def __init__(self, count: Callable[[Counts], None]) -> None:
        self.following = Following()
        self._count = count
        self._lock = threading.Lock()
        self._workers: list[PolledWorker] = []
        self._records: list[bytes] = []

    def add(self, connection: socket.socket) -> PolledWorker:
        worker = PolledWorker(connection)
        worker.ask(Poll(self.following, takes_records=False))
        self._workers.append(worker)
        return worker

    def take_counts(self) -> None:
        with self._lock:
            self._poll(takes_records=False)

    def take_records(self) -> list[bytes]:
        with self._lock:
            self._poll(takes_records=True)
            records, self._records = self._records, []
            return records

    def close(self) -> None:
        for worker in list(self._workers):
            with suppress(OSError):
                worker.connection.shutdown(socket.SHUT_RDWR)  # ends a poll that is under way
        self.take_counts()

    def _poll(self, takes_records: bool) -> None:
        workers = list(self._workers)
        for worker in workers:
            worker.wait(self._take)  # the answer to an earlier poll
            worker.ask(Poll(self.following, takes_records))
        for worker in workers:
            worker.wait(self._take)
            if worker.is_gone:
                worker.connection.close()
                self._workers.remove(worker)

    def _take(self, handover: Handover) -> None:
        self._count(handover.counts)
        self._records += handover.records
