"""Start the workers, keep the model for them, and replace any that dies or freezes.

SIGTERM lets the workers finish what is under way, and ends the service even if the database hangs.
If this process is killed, the workers stop at once.
"""

import os
import pickle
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
from bayesgate.runtime.access import Access
from bayesgate.runtime.calls import channel_pair
from bayesgate.runtime.listening import Sockets, address_of, bind_all, within_descriptor_limit
from bayesgate.settings import Settings
from bayesgate.store.folder import prepare_to_serve

if TYPE_CHECKING:
    from bayesgate.runtime.node import Node

GRACE_SECONDS: Final = 30
_WATCH_SECONDS: Final = 0.05

# A silent worker is replaced: soon if the keeper is waiting for the lock, else when no request explains it.
_SILENCE_IN_THE_WAY: Final = 3
_SILENCE: Final = 20
_SILENCE_AT_START: Final = 300  # it may have to compile
_LONGEST_BACK_OFF: Final = 30
_SETTLED_SECONDS: Final = 60  # a worker that ran this long is replaced at once
# All that was acknowledged is durable, so a keeper that takes longer to stop is left behind.
_KEEPER_STOP_SECONDS: Final = 5
_WATCHES_A_SECOND: Final = round(1 / _WATCH_SECONDS)


class WorkerConfig(NamedTuple):
    """What a worker is told once the model is in shared memory."""

    settings: Settings
    access: Access
    descriptors: list[list[int]]  # of the `Sockets`


class WorkerProcess:
    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        self._back_off, self._time_to_start = 0.0, _SILENCE_AT_START
        self._restart_at: float | None = None
        self._start()

    def join(self, node: "Node") -> None:
        with suppress(OSError):  # it has died already, and will be replaced
            socket.send_fds(self._channels.general, [b"."], node.shared.files)
            self._channels.general.sendall(pickle.dumps(self._config))
        self.polled = node.attend(self._channels)

    def watch(self, node: "Node") -> None:
        """Call this every _WATCH_SECONDS. Silence is counted in calls, so a paused machine adds none."""
        if self.process.poll() is None:
            polled = self.polled
            if polled.asked_at:
                polled.silent_seconds += _WATCH_SECONDS
            once_ready = _SILENCE_IN_THE_WAY if node.shared.is_held_up() else _SILENCE
            if polled.silent_seconds > (once_ready if polled.is_ready else self._time_to_start):
                log("worker_frozen", pid=self.process.pid, seconds=round(polled.silent_seconds))
                self.process.kill()
                polled.silent_seconds = 0
                if not polled.is_ready:
                    self._time_to_start *= 2  # in case the machine is only slow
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

    def _start(self) -> None:
        self._started_at = time.monotonic()
        try:
            self._channels, theirs = channel_pair()
            with theirs.general, theirs.reports, theirs.polls:
                channels = [each.fileno() for each in theirs]
                inherited = [*channels, *chain(*self._config.descriptors)]
                # -P: a folder called `bayesgate` in the current directory is somebody else's.
                command = [sys.executable, "-P", "-m", "bayesgate.worker", *map(str, channels)]
                self.process = subprocess.Popen(command, pass_fds=inherited, stdin=subprocess.DEVNULL)
        except OSError as error:
            raise UnavailableError(f"cannot start a worker: {error.strerror}") from None


def serve(settings: Settings) -> None:
    prepare_to_serve(settings.store, settings.database_url)
    sockets = bind_all(settings)
    settings = within_descriptor_limit(settings, sockets)
    config = WorkerConfig(
        settings, Access(settings), [[bound.fileno() for bound in door] for door in sockets]
    )
    stopping = threading.Event()
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop_signal, lambda *_: stopping.set())
    log("starting", store=settings.store.absolute(), note="a first start compiles for about half a minute")
    workers = [WorkerProcess(config) for _ in range(settings.workers)]
    # This thread stays free for signals, however long the database keeps the other waiting.
    background = ThreadPoolExecutor(1)
    try:
        starting = background.submit(_started_node, settings)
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


def _started_node(settings: Settings) -> "Node":
    # Imported only now, so that the workers load their own libraries meanwhile.
    from bayesgate.runtime.node import Node

    return Node(settings).started()


def _watch(node: "Node", sockets: Sockets, workers: list[WorkerProcess], stopping: threading.Event) -> None:
    for worker in workers:
        worker.join(node)
    announced, watches = False, 0
    while not stopping.is_set():
        if not announced and any((worker.process.poll() or 0) > 0 for worker in workers):
            raise UnavailableError("a worker could not start: the log above says why")
        if not announced and all(worker.polled.is_ready for worker in workers):
            announced, scoring = True, node.shared.scoring
            facts = {"pid": os.getpid(), "model_version": scoring.version, "notice": scoring.shortfall}
            (http,), spamd, milter = (list(map(address_of, door)) for door in sockets)
            log("serving", url=f"http://{http}", spamd=spamd, milter=milter, **facts)
            _tell_systemd("READY=1")
        for worker in workers:
            worker.watch(node)
        if announced and (watches := watches + 1) % _WATCHES_A_SECOND == 0:
            _tell_systemd("WATCHDOG=1")
        time.sleep(_WATCH_SECONDS)


def _finish(sockets: Sockets, workers: list[WorkerProcess]) -> None:
    _tell_systemd("STOPPING=1")
    for bound in chain(*sockets):
        bound.close()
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
