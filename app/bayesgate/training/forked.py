"""Let a copy of this process work something out and send it back, while this one goes on."""

import fcntl
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Final, NoReturn

from bayesgate.errors import UnavailableError

# Room for some fifty messages' tokens, so that neither side waits for the other at every step.
_PIPE_BYTES: Final = 1 << 20


class Fork:
    """Both processes go on from here. The child ends in `answer` or `fail`; the parent calls `close`."""

    def __init__(self) -> None:
        reading, writing = os.pipe()
        if sys.platform == "linux":
            with suppress(PermissionError):  # the system allows less
                fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._pid = os.fork()
        self.is_child = self._pid == 0
        os.close(reading if self.is_child else writing)
        self._pipe = os.fdopen(writing, "wb") if self.is_child else os.fdopen(reading, "rb")

    def answer(self, values: Iterable[Any]) -> NoReturn:
        try:
            for value in values:
                self._pipe.write(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
                self._pipe.flush()
        except BaseException as error:
            self.fail(error)
        os._exit(0)

    def fail(self, error: BaseException) -> NoReturn:
        if isinstance(error, Exception) and not isinstance(error, BrokenPipeError):
            traceback.print_exception(error)
        os._exit(1)

    def receive(self) -> Any:
        try:
            return pickle.load(self._pipe)
        except (EOFError, pickle.UnpicklingError):
            raise UnavailableError(
                "a worker process failed or was killed, perhaps for lack of memory"
            ) from None

    def close(self) -> None:
        self._pipe.close()
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
