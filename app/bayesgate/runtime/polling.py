"""The keeper polls its workers: it says how the node is doing, and each hands over what it has noted.

So a report finds a verdict that any worker gave just before it, and a worker that does not answer is frozen.
Between polls a worker writes its notes into the socket as long as that has room, where they outlive it.
"""

import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Final, NamedTuple

from bayesgate.clock import now
from bayesgate.runtime.calls import framed, take_whole
from bayesgate.telemetry.statistics import Counts

# Longer than a busy worker takes, and short enough that a frozen one delays a report only a little.
_PATIENCE_SECONDS: Final = 1.0
_PATIENCE_IF_OVERDUE: Final = 0.05
# Of records, for each worker, while the log cannot be written.
_MOST_BYTES_WAITING: Final = 16 << 20
_READ_BYTES: Final = 256 * 1024


class Following(NamedTuple):
    """How well the node follows the ledger."""

    at: float = 0.0  # when it last knew itself to be up to date
    trouble: str | None = None
    is_stuck: bool = False  # it reads the ledger, and cannot apply what is there

    def lag_seconds(self) -> float:
        return max(0.0, now() - self.at)


class PolledWorker:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.asked_at: float | None = None  # of the poll that it has yet to answer
        self.is_gone = self.is_ready = False
        self.silent_seconds = 0.0  # since its last answer, as the supervisor counts them
        self._received = bytearray()

    def ask(self, following: Following) -> None:
        if self.asked_at is None:
            self.asked_at = time.monotonic()
            with suppress(OSError):  # `handovers` finds that it has gone
                self.connection.sendall(framed(following))

    def handovers(self) -> Iterator[tuple[Counts, list[bytes]]]:
        """Counts and records for the delivery log, up to its answer, if that comes in time."""
        while self.asked_at is not None and not self.is_gone:
            left = self.asked_at + _PATIENCE_SECONDS - time.monotonic()
            try:
                self.connection.settimeout(max(left, _PATIENCE_IF_OVERDUE) if self.is_ready else 0)
                data = self.connection.recv(_READ_BYTES)
            except (TimeoutError, BlockingIOError):
                return
            except OSError:
                data = b""
            self._received += data
            self.is_gone = not data
            for is_answer, handover in take_whole(self._received):
                if is_answer:
                    self.asked_at, self.silent_seconds, self.is_ready = None, 0, True
                yield handover


class Poller:
    def __init__(self, count: Callable[[Counts], None]) -> None:
        self.following = Following()
        self._count = count
        self._lock = threading.RLock()
        self._workers: list[PolledWorker] = []
        self._records: list[bytes] = []
        self._bytes_waiting = 0

    def add(self, connection: socket.socket) -> PolledWorker:
        worker = PolledWorker(connection)
        worker.ask(self.following)
        self._workers.append(worker)
        return worker

    def poll(self) -> None:
        with self._lock:
            workers = list(self._workers)
            for worker in workers:
                self._take_from(worker)  # the answer to an earlier poll
                worker.ask(self.following)
            for worker in workers:
                self._take_from(worker)
                if worker.is_gone:
                    worker.connection.close()
                    self._workers.remove(worker)

    def take_records(self) -> list[bytes]:
        with self._lock:
            self.poll()
            records, self._records, self._bytes_waiting = self._records, [], 0
            return records

    def close(self) -> None:
        for worker in list(self._workers):
            with suppress(OSError):
                worker.connection.shutdown(socket.SHUT_RDWR)  # ends a poll that is under way
        self.poll()

    def _take_from(self, worker: PolledWorker) -> None:
        counted = Counter[tuple[Any, ...]]()
        for counts, records in worker.handovers():
            counted.update(counts)
            if self._bytes_waiting < _MOST_BYTES_WAITING * len(self._workers):
                self._records += records
                self._bytes_waiting += sum(map(len, records))
            else:
                counted["unlogged",] += len(records)
        if counted:
            self._count(dict(counted))
