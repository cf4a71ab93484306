"""Let a copy of this process work out some numbers, while this one goes on."""

import os
import signal
import traceback
from typing import NoReturn

import numpy as np

from bayesgate.errors import UnavailableError
from bayesgate.training.metrics import Floats


class Fork:
    """Both processes go on from here. The child ends in `answer` or `fail`; the parent calls `close`."""

    def __init__(self) -> None:
        reading, writing = os.pipe()
        self._pid: int | None = os.fork()
        self.is_child = self._pid == 0
        os.close(reading if self.is_child else writing)
        self._pipe = os.fdopen(writing, "wb") if self.is_child else os.fdopen(reading, "rb")

    def answer(self, numbers: Floats) -> NoReturn:
        with self._pipe:
            self._pipe.write(numbers.tobytes())
        os._exit(0)

    def fail(self, error: BaseException) -> NoReturn:
        if isinstance(error, Exception) and not isinstance(error, BrokenPipeError):
            traceback.print_exception(error)
        os._exit(1)

    def wait(self) -> Floats:
        assert self._pid
        answer = self._pipe.read()
        status, self._pid = os.waitpid(self._pid, 0)[1], None
        if status:
            raise UnavailableError("the process that scores the held-out messages failed or was killed")
        return np.frombuffer(answer)

    def close(self) -> None:
        self._pipe.close()
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
