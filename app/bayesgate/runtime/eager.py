"""Run a coroutine at once, and give it a task only if it has to wait. Most requests never do.

Python 3.12 has this as `Task(eager_start=True)`. Until its first wait, the coroutine has no current task.
"""

import asyncio
import types
from collections.abc import Coroutine, Generator
from typing import Any, Final

_running: Final[set[asyncio.Task[None]]] = set()  # the loop itself keeps no task alive


def start_eagerly(
    work: Coroutine[Any, Any, None], loop: asyncio.AbstractEventLoop
) -> asyncio.Task[None] | None:
    """None if the work is done already."""
    for awaited in work.__await__():
        task = loop.create_task(_finish(work, awaited))
        _running.add(task)
        task.add_done_callback(_running.discard)
        return task
    return None


async def _finish(work: Coroutine[Any, Any, None], awaited: object) -> None:
    await _resumed(work, awaited)


@types.coroutine
def _resumed(work: Coroutine[Any, Any, None], awaited: object) -> Generator[object, None, None]:
    try:
        while True:
            try:
                yield awaited
            except BaseException as error:
                awaited = work.throw(error)
            else:
                awaited = work.send(None)
    except StopIteration:
        return
