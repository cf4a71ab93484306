"""Turn the bytes of a message into what its reader sees."""

from app.mail.arrival import received_at
from app.mail.message import read_message, read_text, warm_up
from app.mail.reading import Reading
from app.mail.record import identity, pack, unpack

__all__ = ["Reading", "identity", "pack", "read_message", "read_text", "received_at", "unpack", "warm_up"]
