"""Turn the bytes of a message into what its reader sees."""

from typing import TYPE_CHECKING

from bayesgate.lazy import lazy_exports
from bayesgate.mail.reading import Reading
from bayesgate.mail.record import READER_VERSION, identity, pack, unpack, version_of

if TYPE_CHECKING:
    from bayesgate.mail.arrival import received_at
    from bayesgate.mail.message import read_message, read_text, warm_up
else:
    __getattr__ = lazy_exports(
        __name__,
        {"received_at": "arrival", "read_message": "message", "read_text": "message", "warm_up": "message"},
    )

__all__ = [
    "READER_VERSION",
    "Reading",
    "identity",
    "pack",
    "read_message",
    "read_text",
    "received_at",
    "unpack",
    "version_of",
    "warm_up",
]
