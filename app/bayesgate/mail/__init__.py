"""Turn the bytes of a message into what its reader sees."""

from typing import TYPE_CHECKING

from bayesgate.lazy import lazy_exports
from bayesgate.mail.reading import READER_VERSION, Reading, identity, pack, unpack, version_of

if TYPE_CHECKING:
    from bayesgate.mail.message import read_message, read_text, received_at, warm_up
else:
    __getattr__ = lazy_exports(
        __name__, dict.fromkeys(["read_message", "read_text", "received_at", "warm_up"], "message")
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
