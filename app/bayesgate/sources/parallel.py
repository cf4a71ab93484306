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
from bayesgate.sources.files import messages_in
from bayesgate.sources.items import Item, MailFile, Message, RawMessage, Skipped, TextMessage

Result = TypeVar("Result")

# Some tens of milliseconds of work, beside which handing a batch over costs little.
_BATCH_ITEMS: Final = 250
_BATCH_BYTES: Final = 2 * 1024 * 1024
# One process feeds them all, and cannot keep more busy.
_MOST_WORKERS: Final = 8

_work: Callable[[Iterator[Message | Skipped]], Any]


def reading_of(message: Message, authserv_id: str = "") -> Reading:
    """The message as it is scored."""
    if isinstance(message, RawMessage):
        return read_message(message.raw, authserv_id)
    return read_text(message.text, message.subject, message.sender)


def readings_of(message: Message, authserv_id: str = "") -> list[tuple[Reading, float | None]]:
    """What training learns from a labelled message, with its time of receipt. A wrapper may hold several."""
    if isinstance(message, TextMessage):
        return [(without_tags(reading_of(message)), None)]
    found = []
    for raw, reading in originals_of(message.raw, authserv_id, is_spam=bool(message.is_spam)):
        # How the site's own users write says nothing about who sends mail to them.
        if reading.route == b"composed" or (message.sent and not message.is_spam and raw is message.raw):
            reading = reading._replace(origin=b"", route=b"composed")
        found.append((reading, mail.received_at(raw)))
    return found


def in_batches(
    work: Callable[[Iterator[Message | Skipped]], Result], items: Iterable[Item], jobs: int | None
) -> Iterator[Result]:
    """The result of `work` for each batch. `jobs` is the number of processes, or None for one a core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = jobs or min(cores, _MOST_WORKERS)
    rest = _batches(items)
    first = list(islice(rest, 3))
    if workers == 1 or len(first) < 3:
        return (work(_opened(batch)) for batch in chain(first, rest))
    # Loaded once here, the kernels need not be loaded, or even compiled, by each worker.
    mail.warm_up()
    model.warm_up()
    return _in_workers(work, chain(first, rest), workers)


def _in_workers(work: Callable[..., Result], batches: Iterator[list[Item]], workers: int) -> Iterator[Result]:
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (work,))
    pending: deque[Future[Result]] = deque()
    try:
        for batch in batches:
            pending.append(pool.submit(_run, batch))
            if len(pending) > 3 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenExecutor:
        raise UnavailableError("a worker process was killed, perhaps for lack of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(work: Callable[..., Any]) -> None:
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
    return _work(_opened(batch))


def _opened(batch: list[Item]) -> Iterator[Message | Skipped]:
    for item in batch:
        if isinstance(item, MailFile):
            yield from messages_in(item)
        else:
            yield item


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        if isinstance(item, RawMessage | TextMessage):
            size += len(item.raw if isinstance(item, RawMessage) else item.text)
        if len(batch) == _BATCH_ITEMS or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
