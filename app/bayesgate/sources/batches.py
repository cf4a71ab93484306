"""Open a stream of items a bounded number at a time, and work on the batches on every core."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, cycle
from typing import Any, Final, TypeVar

from bayesgate.sources.files import messages_in
from bayesgate.sources.forking import forked
from bayesgate.sources.items import Item, MailFile, Message, Skipped

Batch = list[Item]
Result = TypeVar("Result")

# Some milliseconds of work: handing it over costs little, and the service soon gets to other changes.
BATCH_MESSAGES: Final = 200
_BATCH_BYTES: Final = 1024 * 1024
_MOST_BYTES_HELD: Final = 32 * 1024 * 1024
# Fewer messages are done before workers have started.
_FEW_MESSAGES: Final = 500
# About what a stage gets through in the time that the next one takes to start.
_BYTES_AHEAD: Final = 128 * 1024 * 1024
# One process opens the files for them all, and cannot keep more busy.
_MOST_WORKERS: Final = 8


def _size_of(item: Item) -> int:
    return len(item.raw) if isinstance(item, Message) else item.size if isinstance(item, MailFile) else 0


def in_batches(items: Iterable[Item]) -> Iterator[Batch]:
    """Each item is one message or one failure. Some files are left for `opened`, which a worker can call."""
    batch, size = Batch(), 0
    for item in messages_in(items, may_wait=True):
        batch.append(item)
        size += _size_of(item)
        if size > _BATCH_BYTES or len(batch) == BATCH_MESSAGES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def opened(batch: Batch) -> tuple[list[Message], list[Skipped]]:
    items = list(messages_in(batch))
    messages = [each for each in items if isinstance(each, Message)]
    return messages, [each for each in items if isinstance(each, Skipped)]


def holds_more(batches: Iterator[Batch], messages: int) -> tuple[bool, Iterator[Batch]]:
    """Whether there are more than so many messages, or too large ones to count; and the batches again."""
    first, size = [], 0
    for batch in batches:
        first.append(batch)
        messages, size = messages - len(batch), size + sum(map(_size_of, batch))
        if messages < 0 or size > _MOST_BYTES_HELD:
            return True, chain(first, batches)
    return False, iter(first)


class Workers(ExitStack):
    """A process begins to open the files at once. So make this first, and then load what the work needs.

    `jobs` is the number of workers, or None for one a core. One job, or a small input, needs no process.
    """

    def __init__(self, batches: Iterator[Batch], jobs: int | None) -> None:
        super().__init__()
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        jobs = jobs or min(cores, _MOST_WORKERS)
        is_large, batches = holds_more(batches, _FEW_MESSAGES)
        shares = [batches]
        if is_large and jobs > 1:
            shares = self.enter_context(forked(batches, _BYTES_AHEAD, jobs))
        self._shares: list[Iterator[Any]] = [map(opened, share) for share in shares]

    def then(self, work: Callable[[Any], Result]) -> Iterator[tuple[Result, list[Skipped]]]:
        """Begin a stage, whose `work` gets each batch's messages, or what the stage before made of them.

        Gives its results, each with what was skipped, in the stream's order. Take only the last stage's.
        """
        self._shares = [((work(taken), skipped) for taken, skipped in share) for share in self._shares]
        if len(self._shares) > 1:
            ahead = _BYTES_AHEAD // len(self._shares)
            self._shares = [self.enter_context(forked(share, ahead))[0] for share in self._shares]
        return map(next, cycle(self._shares))
