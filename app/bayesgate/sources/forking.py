"""Run an iterator in a forked process, ahead of those who take its values.

The process shares all that the caller has loaded. What it raises is raised to the taker, in its place in the
stream. If it dies, that is an UnavailableError; if the taker dies, it ends at its next value.
"""

import os
import pickle
import signal
import socket
import traceback
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle
from typing import Any, TypeVar

from bayesgate.errors import UnavailableError

Value = TypeVar("Value")


@contextmanager
def forked(
    values: Iterator[Value], most_bytes_ahead: int, shares: int = 1
) -> Iterator[list[Iterator[Value]]]:
    """The values are dealt out in turn. Each share can be taken here, or in a process forked from here."""
    pairs = [socket.socketpair() for _ in range(shares)]
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, as a caller may leave it, there is no waiting
    child = os.fork()
    for ours, theirs in pairs:
        (theirs if child else ours).close()
    if not child:
        try:
            os.nice(5)  # it works ahead, so it must not slow the parent, which all wait for
            _deal(values, [theirs for _, theirs in pairs], most_bytes_ahead)
        finally:
            os._exit(0)
    with ExitStack() as running:
        running.callback(os.waitpid, child, 0)
        running.callback(os.kill, child, signal.SIGKILL)
        yield [_received(running.enter_context(ours)) for ours, _ in pairs]


def _deal(values: Iterator[object], takers: Sequence[socket.socket], most_bytes_ahead: int) -> None:
    """A thread sends to each taker, so that a slow one holds up neither the others nor the work."""
    senders = {taker: ThreadPoolExecutor(1) for taker in takers}
    unsent, bytes_ahead = deque[tuple[Future[None], int]](), 0
    try:
        for taker in cycle(takers):
            data = pickle.dumps(next(values))
            unsent.append((senders[taker].submit(taker.sendall, data), len(data)))
            bytes_ahead += len(data)
            while unsent and (bytes_ahead > most_bytes_ahead or unsent[0][0].done()):
                sending, size = unsent.popleft()
                sending.result()
                bytes_ahead -= size
    except Exception as ending:  # StopIteration too
        ending.add_note(traceback.format_exc())
        for sending in [senders[taker].submit(taker.sendall, pickle.dumps(ending)) for taker in takers]:
            sending.result()


def _received(connection: socket.socket) -> Iterator[Any]:
    with connection.makefile("rb") as file:
        try:
            while not isinstance(value := pickle.load(file), Exception):
                yield value
        except (EOFError, pickle.UnpicklingError):
            raise UnavailableError("a worker process was killed, perhaps for lack of memory") from None
    if not isinstance(value, StopIteration):
        raise value
