"""Run the requests that arrive together stage by stage: read them all, then cut them all into tokens.

The code for one whole request does not fit into the processor's caches, and that of one stage does.
A request gets an asyncio task only if it has to wait, which most never do. Until then it has no
current task, so it must not use `asyncio.timeout`.
"""

import asyncio
import types
from collections.abc import Callable, Coroutine, Generator
from typing import Any, ClassVar, Final

from bayesgate.log import log_fault

Work = Coroutine[Any, Any, None]
_Steps = Generator[Any, None, None]

_MOST_TOGETHER: Final = 16  # more would push each other's messages out of the cache
_NEXT_STAGE: Final = object()
_DONE: Final = object()


class _Yielding(tuple[object, ...]):
    """Awaiting it yields its items, at less cost than a generator."""

    __await__: ClassVar[Callable[[Any], _Steps]] = tuple.__iter__  # type: ignore[assignment]


_GO_ON, _GIVE_WAY = _Yielding(), _Yielding([_NEXT_STAGE])


class Stages:
    """`await stages.next` between two stages. In a task, or with no other request there, it does nothing."""

    __slots__ = ("_arrived", "_tasks", "next")

    def __init__(self) -> None:
        self._arrived: list[Work] = []
        self.next = _GO_ON
        self._tasks: set[asyncio.Task[None]] = set()  # the loop itself keeps no task alive

    def start(self, work: Work) -> None:
        """In place of `asyncio.create_task`."""
        if not self._arrived:
            asyncio.get_running_loop().call_soon(self._run_arrived)
        self._arrived.append(work)

    def _run_arrived(self) -> None:
        arrived, self._arrived = self._arrived, []
        try:
            for first in range(0, len(arrived), _MOST_TOGETHER):
                self._run([work.__await__() for work in arrived[first : first + _MOST_TOGETHER]])
        finally:
            self.next = _GO_ON

    def _run(self, together: list[_Steps]) -> None:
        while together:
            self.next, stage, together = _GIVE_WAY if len(together) > 1 else _GO_ON, together, []
            for steps in stage:
                try:
                    awaited = next(steps, _DONE)
                except Exception as error:  # one request's fault must not strand the others
                    log_fault(error)
                    continue
                if awaited is _NEXT_STAGE:
                    together.append(steps)
                elif awaited is not _DONE:
                    self._tasks.add(task := asyncio.create_task(_finish(steps, awaited)))
                    task.add_done_callback(self._tasks.discard)


async def _finish(steps: _Steps, awaited: object) -> None:
    await _resumed(steps, awaited)


@types.coroutine
def _resumed(steps: _Steps, awaited: object) -> Generator[object, None, None]:
    try:
        while True:
            try:
                yield awaited
            except BaseException as error:
                awaited = steps.throw(error)
            else:
                awaited = steps.send(None)
    except StopIteration:
        return
