"""Start the workers, keep the model for them, and replace any that dies or freezes.

SIGTERM lets the workers finish what is under way, and ends the service even if the database hangs.
If this process is killed, the workers stop at once.
"""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TYPE_CHECKING, Final, TypeVar

from bayesgate.errors import UnavailableError
from bayesgate.log import log
from bayesgate.runtime import systemd
from bayesgate.runtime.access import access_for
from bayesgate.runtime.listening import Sockets, bind_all, within_descriptor_limit
from bayesgate.runtime.shared_files import SharedFiles, create_shared_files
from bayesgate.runtime.worker_process import GRACE_SECONDS, WATCH_SECONDS, WorkerConfig, WorkerProcess
from bayesgate.settings import Settings
from bayesgate.store.folder import prepare_to_serve

if TYPE_CHECKING:
    from bayesgate.runtime.node import Node

Result = TypeVar("Result")

# All that was acknowledged is durable, so a keeper that takes longer to stop is left behind.
_KEEPER_STOP_SECONDS: Final = 5
_WATCHES_A_SECOND: Final = round(1 / WATCH_SECONDS)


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
    workers = [WorkerProcess(config._replace(row=row)) for row in range(settings.workers)]
    try:
        starting = _in_background(lambda: _started_node(settings, files))
        while not (wait([starting], WATCH_SECONDS).done or stopping.is_set()):
            pass
        if starting.done():
            _watch(starting.result(), sockets, workers, stopping)
            _finish(sockets, workers)
    finally:
        for worker in workers:
            worker.process.kill()
            worker.process.wait()
    if not (starting.done() and wait([_in_background(starting.result().stop)], _KEEPER_STOP_SECONDS).done):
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


def _in_background(work: Callable[[], Result]) -> Future[Result]:
    """The main thread stays free for signals, however long the database keeps `work` waiting."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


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
            systemd.notify("READY=1")
        for worker in workers:
            worker.watch(node)
        if announced and (watches := watches + 1) % _WATCHES_A_SECOND == 0:
            systemd.notify("WATCHDOG=1")
        time.sleep(WATCH_SECONDS)


def _finish(sockets: Sockets, workers: list[WorkerProcess]) -> None:
    systemd.notify("STOPPING=1")
    sockets.close()
    for worker in workers:
        worker.process.terminate()
    deadline = time.monotonic() + GRACE_SECONDS + 1
    for worker in workers:
        with suppress(subprocess.TimeoutExpired):
            worker.process.wait(max(0, deadline - time.monotonic()))
