"""Open the mail under some paths in this process, in batches that suit one call to the service."""

from collections.abc import Iterable, Iterator
from typing import Final, cast

from bayesgate.sources.batches import batches, opened
from bayesgate.sources.items import Item, RawMessage, Skipped

# The service holds other changes back while it works on one batch.
_MESSAGES: Final = 200
_BYTES: Final = 8 * 1024 * 1024

Batch = list[RawMessage | Skipped]


def opened_batches(items: Iterable[Item]) -> Iterator[Batch]:
    # Only tables give text messages.
    return cast(Iterator[Batch], batches(opened(items), _MESSAGES, _BYTES))
