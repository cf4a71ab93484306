"""Let a copy of this process work something out and send it back, while this one goes on."""

import multiprocessing
import os
import signal
import traceback
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NoReturn

from bayesgate.errors import UnavailableError


class Fork:
    """Both processes go on from here. The child ends in `answer` or `fail`; the parent calls `close`."""

    def __init__(self) -> None:
        parents, childs = multiprocessing.Pipe()
        self._pid = os.fork()
        self.is_child = self._pid == 0
        self._connection, unused = (childs, parents) if self.is_child else (parents, childs)
        unused.close()

    def answer(self, values: Iterable[Any], ahead: int = 1) -> NoReturn:
        """Works on at most `ahead` values that the parent has not finished with."""
        try:
            for count, value in enumerate(values, 1):
                self._connection.send(value)
                if count >= ahead:
                    self._connection.recv_bytes()
            while True:  # until the parent closes, so that it never writes to a process that has gone
                self._connection.recv_bytes()
        except BaseException as error:
            self.fail(error)

    def fail(self, error: BaseException) -> NoReturn:
        if isinstance(error, Exception) and not isinstance(error, ConnectionError | EOFError):
            traceback.print_exception(error)
        os._exit(1)

    def receive(self) -> Any:
        try:
            return self._connection.recv()
        except (EOFError, OSError):
            raise UnavailableError(
                "a worker process failed or was killed, perhaps for lack of memory"
            ) from None

    def finish_one(self) -> None:
        with suppress(ConnectionError):  # the next `receive` says so
            self._connection.send_bytes(b"")

    def close(self) -> None:
        self._connection.close()
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
