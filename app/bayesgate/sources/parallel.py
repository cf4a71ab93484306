"""Open and work through a stream of items on every core, with results in the stream's order.

Workers are forked, so they share what the caller has loaded, and only a few batches are under way at
a time. A small input is done in the calling process. A worker that dies is an UnavailableError.
"""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from itertools import chain, islice
from multiprocessing.connection import wait
from typing import Any, Final, TypeVar

from bayesgate import mail, model
from bayesgate.errors import UnavailableError
from bayesgate.mail import Reading, read_message, read_text
from bayesgate.mail.reported import originals_of, without_tags
from bayesgate.sources.batches import batches, opened
from bayesgate.sources.items import Item, LeftOut, Message, RawMessage, Skipped, TextMessage, Unreadable

Result = TypeVar("Result")
Work = Callable[[Iterator[list[Message]]], Result]

# Some tens of milliseconds of work, beside which handing a batch over costs little.
_BATCH_ITEMS: Final = 250
_BATCH_BYTES: Final = 2 * 1024 * 1024
# Work is quickest when each of its steps is done for a whole group, which must fit the processor's cache.
_GROUP_MESSAGES: Final = 32
_GROUP_BYTES: Final = 200_000
# One process feeds them all, and cannot keep more busy.
_MOST_WORKERS: Final = 8

_work: Work[Any]


def reading_of(message: Message, authserv_id: str = "") -> Reading:
    """The message as it is scored."""
    if isinstance(message, RawMessage):
        return read_message(message.raw, authserv_id)
    return read_text(message.text, message.subject, message.sender)


def readings_of(message: Message, authserv_id: str = "") -> list[tuple[Reading, bytes | None]]:
    """What training learns from a labelled message, each with its bytes. A wrapper may hold several."""
    if isinstance(message, TextMessage):
        return [(without_tags(reading_of(message)), None)]
    found: list[tuple[Reading, bytes | None]] = []
    for raw, reading in originals_of(message.raw, authserv_id, is_spam=bool(message.is_spam)):
        # How the site's own users write says nothing about who sends mail to them.
        if reading.route == b"composed" or (message.sent and not message.is_spam and raw is message.raw):
            reading = reading._replace(origin=b"", route=b"composed")
        found.append((reading, raw))
    return found


def in_batches(
    work: Work[Result], items: Iterable[Item], jobs: int | None
) -> Iterator[tuple[Result, list[Skipped]]]:
    """For each batch, the result of `work` on its groups of messages, and what was skipped.

    `jobs` is the number of processes, or None for one a core.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = jobs or min(cores, _MOST_WORKERS)
    rest = batches(items, _BATCH_ITEMS, _BATCH_BYTES)
    first = list(islice(rest, 3))
    if workers == 1 or len(first) < 3:
        return (_done(work, batch) for batch in chain(first, rest))
    # Loaded once here, the kernels need not be loaded, or even compiled, by each worker.
    mail.warm_up()
    model.warm_up()
    return _in_workers(work, chain(first, rest), workers)


def _in_workers(work: Work[Any], waiting: Iterator[list[Item]], workers: int) -> Iterator[Any]:
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (work,))
    pending: deque[Future[Any]] = deque()
    try:
        for batch in waiting:
            pending.append(pool.submit(_run, batch))
            if len(pending) > 3 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenExecutor:
        raise UnavailableError("a worker process was killed, perhaps for lack of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(work: Work[Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends the pool
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    wait([parent.sentinel])
    os._exit(1)


def _run(batch: list[Item]) -> Any:
    return _done(_work, batch)


def _done(work: Work[Result], batch: list[Item]) -> tuple[Result, list[Skipped]]:
    skipped: list[Skipped] = []

    def messages() -> Iterator[Message]:
        for each in opened(batch):
            if isinstance(each, Unreadable | LeftOut):
                skipped.append(each)
            else:
                yield each

    return work(batches(messages(), _GROUP_MESSAGES, _GROUP_BYTES)), skipped
