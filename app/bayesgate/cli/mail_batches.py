"""Open the mail under some paths in this process, in batches that suit one call to the service."""

from collections.abc import Iterable, Iterator
from typing import Final

from bayesgate.sources.files import messages_in
from bayesgate.sources.items import Item, MailFile, RawMessage, Skipped, TextMessage

# The service holds other changes back while it works on one batch.
_MESSAGES: Final = 200
_BYTES: Final = 8 * 1024 * 1024

Batch = list[RawMessage | Skipped]


def opened_batches(items: Iterable[Item]) -> Iterator[Batch]:
    batch: Batch = []
    size = 0
    for item in items:
        assert not isinstance(item, TextMessage)  # only tables give those
        for opened in messages_in(item) if isinstance(item, MailFile) else [item]:
            batch.append(opened)
            size += len(opened.raw) if isinstance(opened, RawMessage) else 0
            if len(batch) == _MESSAGES or size > _BYTES:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch
