"""Open a stream of items a bounded number at a time, in this process or on every core.

Workers are forked, so they share what the caller has loaded, and only a few batches are under way at
a time. A worker that dies is an UnavailableError.
"""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from itertools import chain, islice
from typing import Any, Final, TypeVar, cast

from bayesgate import mail
from bayesgate.errors import UnavailableError
from bayesgate.sources.files import messages_in
from bayesgate.sources.items import Item, MailFile, Message, RawMessage, Skipped, TextMessage

Some = TypeVar("Some", bound=Item)
Result = TypeVar("Result")
Work = Callable[[list[Message]], Result]
Batch = list[RawMessage | Skipped]

# Each size is a number of items and of bytes.
# The service holds other changes back while it works on one batch.
_FOR_THE_SERVICE: Final = 200, 8 * 1024 * 1024
# Some tens of milliseconds of work, beside which handing a batch over costs little.
_FOR_A_WORKER: Final = 500, 2 * 1024 * 1024
# Work is quickest when each of its steps is done for a whole group, which must fit the processor's cache.
_GROUP: Final = 64, 200_000
# One process feeds them all, and cannot keep more busy.
_MOST_WORKERS: Final = 8

_work: Work[Any]


def opened_batches(items: Iterable[Item]) -> Iterator[Batch]:
    """Batches that suit one call to the service. The items are not rows of a table."""
    return cast(Iterator[Batch], _batches(_opened(items), *_FOR_THE_SERVICE))


def in_parallel(work: Work[Result], items: Iterator[Item], jobs: int | None) -> Iterator[Result | Skipped]:
    """The result of `work` on each group of messages, in the stream's order, and what was skipped.

    `jobs` is the number of processes, or None for one a core. A small input is done in this process.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = jobs or min(cores, _MOST_WORKERS)
    # This loads the kernels that `work` needs, which spares each worker loading or even compiling them.
    mail.warm_up()
    yield from _done(work, next(_batches(items, *_GROUP), []))
    rest = _batches(items, *_FOR_A_WORKER)
    first = list(islice(rest, 2))
    if workers > 1 and len(first) > 1:
        yield from _in_workers(work, chain(first, rest), workers)
    else:
        for batch in chain(first, rest):
            yield from _done(work, batch)


def _opened(items: Iterable[Item]) -> Iterator[Message | Skipped]:
    for item in items:
        if isinstance(item, MailFile):
            yield from messages_in(item)
        else:
            yield item


def _batches(items: Iterable[Some], most_items: int, enough_bytes: int) -> Iterator[list[Some]]:
    """A file that is not opened yet counts for no bytes."""
    batch: list[Some] = []
    size = 0
    for item in items:
        batch.append(item)
        if isinstance(item, RawMessage):
            size += len(item.raw)
        elif isinstance(item, TextMessage):
            size += len(item.text)
        if len(batch) == most_items or size > enough_bytes:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _done(work: Work[Result], batch: list[Item]) -> list[Result | Skipped]:
    outcomes: list[Result | Skipped] = []
    for group in _batches(_opened(batch), *_GROUP):
        messages = [each for each in group if isinstance(each, Message)]
        if len(messages) < len(group):
            outcomes += (each for each in group if not isinstance(each, Message))
        outcomes.append(work(messages))
    return outcomes


def _in_workers(work: Work[Any], waiting: Iterator[list[Item]], workers: int) -> Iterator[Any]:
    pool = futures.ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (work,))
    pending: deque[futures.Future[Any]] = deque()
    try:
        for batch in waiting:
            pending.append(pool.submit(_run, batch))
            if len(pending) > 3 * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    except futures.BrokenExecutor:
        raise UnavailableError("a worker process was killed, perhaps for lack of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(work: Work[Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends the pool
    threading.Thread(target=_end_with, args=(multiprocessing.parent_process(),), daemon=True).start()


def _end_with(parent: multiprocessing.process.BaseProcess) -> None:
    parent.join()
    os._exit(1)


def _run(batch: list[Item]) -> Any:
    return _done(_work, batch)
