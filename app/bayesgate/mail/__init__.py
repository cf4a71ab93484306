"""Turn the bytes of a message into what its reader sees."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, Final

from bayesgate.mail.reading import Reading
from bayesgate.mail.record import READER_VERSION, identity, pack, unpack, version_of

if TYPE_CHECKING:
    from bayesgate.mail.arrival import received_at
    from bayesgate.mail.message import read_message, read_text, warm_up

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

# These import Numba, for which a command that only handles stored readings should not wait.
_LAZY: Final = {
    "received_at": "arrival",
    "read_message": "message",
    "read_text": "message",
    "warm_up": "message",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
        return value
