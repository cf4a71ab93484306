"""Turn the bytes of a message into what its reader sees."""

from bayesgate.mail.arrival import received_at
from bayesgate.mail.message import read_message, read_text, warm_up
from bayesgate.mail.reading import Reading
from bayesgate.mail.record import identity, pack, unpack

__all__ = ["Reading", "identity", "pack", "read_message", "read_text", "received_at", "unpack", "warm_up"]
