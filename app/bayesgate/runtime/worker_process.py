"""The supervisor's hold on one worker: start it, see whether it lives, and start another when it does not."""

import subprocess
import sys
import threading
import time
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Final, NamedTuple

from bayesgate.errors import UnavailableError
from bayesgate.log import log
from bayesgate.runtime.access import Access
from bayesgate.runtime.rpc import channel_pair, framed
from bayesgate.runtime.shared_files import SharedFiles
from bayesgate.settings import Settings

if TYPE_CHECKING:
    from bayesgate.runtime.node import Node

GRACE_SECONDS: Final = 30
WATCH_SECONDS: Final = 0.05

# A silent worker is replaced: soon if the keeper is waiting for the lock, else when no request explains it.
_SILENCE_IN_THE_WAY: Final = 3
_SILENCE: Final = 20
_LONGEST_BACK_OFF: Final = 30
_SETTLED_SECONDS: Final = 60  # a worker that ran this long is replaced at once


class WorkerConfig(NamedTuple):
    """What a worker is told once the model is in shared memory."""

    settings: Settings
    access: Access
    shared: SharedFiles
    sockets: list[list[int]]
    row: int = 0  # of the counters


class WorkerProcess:
    process: subprocess.Popen[bytes]
    ready: threading.Event
    _pulse: int
    _silent: float

    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        self._back_off = 0.0
        self._restart_at: float | None = None
        self._start()

    def join(self, node: "Node") -> None:
        with suppress(OSError):  # it has died already, and will be replaced
            self._channels.general.sendall(framed(self._config))
        node.attend(self._channels, self.ready.set)

    def watch(self, node: "Node") -> None:
        """Call this every WATCH_SECONDS. Silence is counted in calls, so a paused machine adds none."""
        if self.process.poll() is None:
            pulse = node.shared.health.pulses[self._config.row]
            self._silent = self._silent + WATCH_SECONDS if pulse == self._pulse and self.ready.is_set() else 0
            self._pulse = pulse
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
        self._started_at, self._pulse, self._silent = time.monotonic(), -1, 0.0
        try:
            self._channels, theirs = channel_pair()
            with theirs.general, theirs.reports:
                channels = [each.fileno() for each in theirs]
                inherited = [*channels, *self._config.shared.descriptors(), *chain(*self._config.sockets)]
                # -P: a folder called `bayesgate` in the current directory is somebody else's.
                command = [sys.executable, "-P", "-m", "bayesgate.worker", *map(str, channels)]
                self.process = subprocess.Popen(command, pass_fds=inherited, stdin=subprocess.DEVNULL)
        except OSError as error:
            raise UnavailableError(f"cannot start a worker: {error.strerror}") from None
        self.ready = threading.Event()
