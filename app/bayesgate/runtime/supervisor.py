"""Start the workers, keep the model for them, and replace any that dies or freezes.

SIGTERM lets the workers finish what is under way, and ends the service even if the database hangs.
If this process is killed, the workers stop at once.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Final, NamedTuple

from bayesgate.errors import UnavailableError
from bayesgate.log import log
from bayesgate.runtime.access import Access, access_for
from bayesgate.runtime.calls import channel_pair, framed
from bayesgate.runtime.listening import Sockets, bind_all, within_descriptor_limit
from bayesgate.runtime.shared_files import SharedFiles, create_shared_files
from bayesgate.settings import Settings
from bayesgate.store.folder import prepare_to_serve

if TYPE_CHECKING:
    from bayesgate.runtime.node import Node
    from bayesgate.runtime.polling import PolledWorker


GRACE_SECONDS: Final = 30
_WATCH_SECONDS: Final = 0.05

# A silent worker is replaced: soon if the keeper is waiting for the lock, else when no request explains it.
_SILENCE_IN_THE_WAY: Final = 3
_SILENCE: Final = 20
_LONGEST_BACK_OFF: Final = 30
_SETTLED_SECONDS: Final = 60  # a worker that ran this long is replaced at once
# All that was acknowledged is durable, so a keeper that takes longer to stop is left behind.
_KEEPER_STOP_SECONDS: Final = 5
_WATCHES_A_SECOND: Final = round(1 / _WATCH_SECONDS)


class WorkerConfig(NamedTuple):
    """What a worker is told once the model is in shared memory."""

    settings: Settings
    access: Access
    shared: SharedFiles
    sockets: list[list[int]]


class WorkerProcess:
    process: subprocess.Popen[bytes]
    ready: threading.Event
    _polled: "PolledWorker"
    _silent: float

    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        self._back_off = 0.0
        self._asked_at: float | None = None  # of the poll that it had yet to answer at the last look
        self._restart_at: float | None = None
        self._start()

    def join(self, node: "Node") -> None:
        with suppress(OSError):  # it has died already, and will be replaced
            self._channels.general.sendall(framed(self._config))
        self._polled = node.attend(self._channels, self.ready.set)

    def watch(self, node: "Node") -> None:
        """Call this every _WATCH_SECONDS. Silence is counted in calls, so a paused machine adds none."""
        if self.process.poll() is None:
            asked_at, self._asked_at = self._asked_at, self._polled.asked_at
            is_silent = asked_at and asked_at == self._asked_at and self.ready.is_set()
            self._silent = self._silent + _WATCH_SECONDS if is_silent else 0
            if self._silent > (_SILENCE_IN_THE_WAY if node.shared.is_held_up() else _SILENCE):
                log("worker_frozen", pid=self.process.pid, seconds=round(self._silent))
                self.process.kill()
                self._silent = 0
        elif self._restart_at is None:
            if time.monotonic() - self._started_at > _SETTLED_SECONDS:
                self._back_off = 0
            log("worker_replaced", pid=self.process.pid, exit=self.process.returncode, after=self._back_off)
            self._restart_at = time.monotonic() + self._back_off
            self._back_off = min(2 * self._back_off or 0.25, _LONGEST_BACK_OFF)
        elif time.monotonic() >= self._restart_at:
            self._restart_at = None
            try:
                self._start()
            except UnavailableError as refusal:
                log("trouble", round="workers", cause=str(refusal))
            else:
                self.join(node)

    def has_failed_to_start(self) -> bool:
        return (self.process.poll() or 0) > 0 and not self.ready.is_set()

    def _start(self) -> None:
        self._started_at, self._silent = time.monotonic(), 0.0
        try:
            self._channels, theirs = channel_pair()
            with theirs.general, theirs.reports, theirs.polls:
                channels = [each.fileno() for each in theirs]
                inherited = [*channels, *self._config.shared.descriptors(), *chain(*self._config.sockets)]
                # -P: a folder called `bayesgate` in the current directory is somebody else's.
                command = [sys.executable, "-P", "-m", "bayesgate.worker", *map(str, channels)]
                self.process = subprocess.Popen(command, pass_fds=inherited, stdin=subprocess.DEVNULL)
        except OSError as error:
            raise UnavailableError(f"cannot start a worker: {error.strerror}") from None
        self.ready = threading.Event()


def serve(settings: Settings) -> None:
    prepare_to_serve(settings.store, settings.database_url)
    sockets = bind_all(settings)
    settings = within_descriptor_limit(settings, sockets)
    files = create_shared_files(settings.store)
    config = WorkerConfig(settings, access_for(settings), files, sockets.descriptors())
    stopping = threading.Event()
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop_signal, lambda *_: stopping.set())
    log("starting", store=settings.store.absolute(), note="a first start compiles for a minute or two")
    workers = [WorkerProcess(config) for _ in range(settings.workers)]
    # This thread stays free for signals, however long the database keeps the other waiting.
    background = ThreadPoolExecutor(1)
    try:
        starting = background.submit(_started_node, settings, files)
        while not (wait([starting], _WATCH_SECONDS).done or stopping.is_set()):
            pass
        if starting.done():
            _watch(starting.result(), sockets, workers, stopping)
            _finish(sockets, workers)
    finally:
        for worker in workers:
            worker.process.kill()
            worker.process.wait()
    if not (starting.done() and wait([background.submit(starting.result().stop)], _KEEPER_STOP_SECONDS).done):
        log("stopped", note="without waiting for the keeper")
        os._exit(0)  # a normal exit would wait for its threads
    log("stopped")


def _started_node(settings: Settings, files: SharedFiles) -> "Node":
    # Imported only now, so that the workers load their own libraries meanwhile.
    from bayesgate.runtime.node import Node

    node = Node(settings, files)
    try:
        node.start()
    except BaseException:
        node.stop()
        raise
    return node


def _watch(node: "Node", sockets: Sockets, workers: list[WorkerProcess], stopping: threading.Event) -> None:
    for worker in workers:
        worker.join(node)
    announced, watches = False, 0
    while not stopping.is_set():
        if not announced and any(worker.has_failed_to_start() for worker in workers):
            raise UnavailableError("a worker could not start: the log above says why")
        if not announced and all(worker.ready.is_set() for worker in workers):
            announced, scoring = True, node.posted
            facts = {"pid": os.getpid(), "model_version": scoring.version, "notice": scoring.shortfall}
            log("serving", **sockets.addresses(), **facts)
            _tell_systemd("READY=1")
        for worker in workers:
            worker.watch(node)
        if announced and (watches := watches + 1) % _WATCHES_A_SECOND == 0:
            _tell_systemd("WATCHDOG=1")
        time.sleep(_WATCH_SECONDS)


def _finish(sockets: Sockets, workers: list[WorkerProcess]) -> None:
    _tell_systemd("STOPPING=1")
    sockets.close()
    for worker in workers:
        worker.process.terminate()
    deadline = time.monotonic() + GRACE_SECONDS + 1
    for worker in workers:
        with suppress(subprocess.TimeoutExpired):
            worker.process.wait(max(0, deadline - time.monotonic()))


def _tell_systemd(state: str) -> None:
    """sd_notify, if systemd asked for it."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, suppress(OSError):
            target = f"\0{address[1:]}" if address.startswith("@") else address
            manager.sendto(state.encode(), socket.MSG_DONTWAIT, target)
