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
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from typing import Final, NamedTuple

from bayesgate.errors import UnavailableError
from bayesgate.log import log
from bayesgate.runtime.access import Access, access_for
from bayesgate.runtime.listening import Sockets, bind_all
from bayesgate.runtime.rpc import Call, answer_calls, framed, receive
from bayesgate.runtime.shared_files import SharedFiles, create_shared_files
from bayesgate.settings import Settings
from bayesgate.store.files import private_folder

GRACE_SECONDS: Final = 30

_WATCH_SECONDS: Final = 0.05
_ADMIN_THREADS: Final = 16


class WorkerConfig(NamedTuple):
    """What a worker is told once the model is on the shared model."""

    settings: Settings
    access: Access
    shared: SharedFiles
    http: int
    spamd: list[int]
    row: int = 0  # of the counters


class _Worker:
    def __init__(self, config: WorkerConfig) -> None:
        self.config = config
        self.ready = threading.Event()
        self._rpc, theirs = socket.socketpair()
        with theirs:
            inherited = [theirs.fileno(), *config.shared.descriptors(), config.http, *config.spamd]
            # -P: a folder called `bayesgate` in the current directory is somebody else's.
            command = [sys.executable, "-P", "-m", "bayesgate.worker", str(theirs.fileno())]
            self.process = subprocess.Popen(command, pass_fds=inherited, stdin=subprocess.DEVNULL)

    def attend(self, keeper: object, executor_for: Callable[[Call], Executor]) -> None:
        def run() -> None:
            with self._rpc, suppress(EOFError, OSError):
                self._rpc.sendall(framed(self.config))
                receive(self._rpc)
                self.ready.set()
                answer_calls(self._rpc, keeper, executor_for)

        threading.Thread(target=run, daemon=True).start()


def serve(settings: Settings) -> None:
    private_folder(settings.store)
    sockets = bind_all(settings)
    spamd = [bound.fileno() for bound in sockets.spamd]
    config = WorkerConfig(
        settings, access_for(settings), create_shared_files(settings.store), sockets.http.fileno(), spamd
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
    from bayesgate.runtime.node import REPORTING, Node, give_way

    node = Node(settings, workers[0].config.shared)
    node.start()
    # Reports queue apart, so that the operator never waits behind them for a thread.
    reports = ThreadPoolExecutor(1)
    others = ThreadPoolExecutor(_ADMIN_THREADS, initializer=give_way)

    def executor_for(call: Call) -> Executor:
        return reports if call[0] in REPORTING else others

    for worker in workers:
        worker.attend(node, executor_for)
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
            workers[row].attend(node, executor_for)
    _finish(sockets, workers)
    for executor in (reports, others):
        executor.shutdown(cancel_futures=True)
    node.stop()
    log("stopped")


def _finish(sockets: Sockets, workers: list[_Worker]) -> None:
    for bound in (sockets.http, *sockets.spamd):
        bound.close()
    for worker in workers:
        worker.process.terminate()
    deadline = time.monotonic() + GRACE_SECONDS + 1
    for worker in workers:
        with suppress(subprocess.TimeoutExpired):
            worker.process.wait(max(0, deadline - time.monotonic()))
