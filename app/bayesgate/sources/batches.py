"""Take a stream of items a bounded number at a time."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from bayesgate.sources.files import messages_in
from bayesgate.sources.items import Item, MailFile, Message, RawMessage, Skipped, TextMessage

Some = TypeVar("Some", bound=Item)


def opened(items: Iterable[Item]) -> Iterator[Message | Skipped]:
    for item in items:
        if isinstance(item, MailFile):
            yield from messages_in(item)
        else:
            yield item


def batches(items: Iterable[Some], most_items: int, enough_bytes: int) -> Iterator[list[Some]]:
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
