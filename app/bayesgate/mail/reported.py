"""Read a message that is reported or trained on: a wrapped or tagged copy counts as its original."""

from bayesgate.mail.message import read_message
from bayesgate.mail.reading import Reading


def read_reported(raw: bytes, authserv_id: str = "", *, is_spam: bool = True) -> Reading:
    return read_message(raw, authserv_id)
