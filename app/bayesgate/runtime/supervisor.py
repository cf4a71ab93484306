"""Start the workers, keep the model for them, and replace any that dies.

SIGTERM lets the workers finish what is under way. If this process is killed, they stop at once.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Final, NamedTuple

from bayesgate.errors import UnavailableError
from bayesgate.log import log
from bayesgate.runtime.access import Access, access_for
from bayesgate.runtime.listening import Sockets, bind_all
from bayesgate.runtime.rpc import framed
from bayesgate.runtime.shared_files import SharedFiles, create_shared_files
from bayesgate.settings import Settings
from bayesgate.store.files import private_folder

if TYPE_CHECKING:
    from bayesgate.runtime.node import Node

GRACE_SECONDS: Final = 30

_WATCH_SECONDS: Final = 0.05


class WorkerConfig(NamedTuple):
    """What a worker is told once the model is in shared memory."""

    settings: Settings
    access: Access
    shared: SharedFiles
    sockets: list[list[int]]
    row: int = 0  # of the counters


class _Worker:
    def __init__(self, config: WorkerConfig) -> None:
        self.config = config
        self.ready = threading.Event()
        self._rpc, theirs = socket.socketpair()
        with theirs:
            inherited = [theirs.fileno(), *config.shared.descriptors(), *chain(*config.sockets)]
            # -P: a folder called `bayesgate` in the current directory is somebody else's.
            command = [sys.executable, "-P", "-m", "bayesgate.worker", str(theirs.fileno())]
            self.process = subprocess.Popen(command, pass_fds=inherited, stdin=subprocess.DEVNULL)

    def join(self, node: "Node") -> None:
        with suppress(OSError):  # it has died already, and will be replaced
            self._rpc.sendall(framed(self.config))
        node.attend(self._rpc, self.ready.set)


def serve(settings: Settings) -> None:
    private_folder(settings.store)
    sockets = bind_all(settings)
    config = WorkerConfig(
        settings, access_for(settings), create_shared_files(settings.store), sockets.descriptors()
    )
    stopping = threading.Event()
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop_signal, lambda *_: stopping.set())
    log("starting", store=settings.store.absolute(), note="a first start compiles for about half a minute")
    workers = [_Worker(config._replace(row=row)) for row in range(settings.workers)]
    try:
        _keep(settings, sockets, workers, stopping)
    finally:
        for worker in workers:
            worker.process.kill()
            worker.process.wait()


def _keep(settings: Settings, sockets: Sockets, workers: list[_Worker], stopping: threading.Event) -> None:
    # Imported only now, so that the workers load their own libraries meanwhile.
    from bayesgate.runtime.node import Node

    node = Node(settings, workers[0].config.shared)
    node.start()
    for worker in workers:
        worker.join(node)
    announced = False
    while not stopping.is_set():
        time.sleep(_WATCH_SECONDS)
        if not announced and all(worker.ready.is_set() for worker in workers):
            announced, scoring = True, node.posted
            log(
                "serving",
                **sockets.addresses(),
                pid=os.getpid(),
                model_version=scoring.version,
                notice=scoring.shortfall,
            )
        for row, worker in enumerate(workers):
            if worker.process.poll() is None or stopping.is_set():
                continue
            if worker.process.returncode > 0 and not (announced or worker.ready.is_set()):
                raise UnavailableError("a worker could not start: the log above says why")
            log("worker_replaced", pid=worker.process.pid, exit=worker.process.returncode)
            workers[row] = _Worker(worker.config)
            workers[row].join(node)
    _finish(sockets, workers)
    node.stop()
    log("stopped")


def _finish(sockets: Sockets, workers: list[_Worker]) -> None:
    sockets.close()
    for worker in workers:
        worker.process.terminate()
    deadline = time.monotonic() + GRACE_SECONDS + 1
    for worker in workers:
        with suppress(subprocess.TimeoutExpired):
            worker.process.wait(max(0, deadline - time.monotonic()))
