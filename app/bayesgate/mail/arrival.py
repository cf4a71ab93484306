"""Tell when a message arrived, so that training can take mail in order."""

from calendar import timegm
from email.utils import parsedate_tz
from typing import Final

from bayesgate.mail.message import memory
from bayesgate.mail.mime.header_block import DATE, RECEIVED
from bayesgate.mail.split import split_message

MAX_DATE: Final = 128
MAX_MBOX_LINE: Final = 512


def _seconds(date: bytes) -> float | None:
    """A date with no zone is taken as UTC."""
    try:
        parts = parsedate_tz(date[:MAX_DATE].decode("latin-1"))
        return float(timegm(parts[:6]) - (parts[9] or 0)) if parts else None
    except (ValueError, OverflowError, IndexError):
        return None


def _header(raw: bytes, which: int) -> bytes:
    _, start, end = memory.headers.item(which)
    return raw[start:end]


def received_at(raw: bytes) -> float | None:
    """Seconds since 1970 from the top Received header, else the mbox From line, else Date, which may lie."""
    split_message(raw, memory.space, True)
    seconds = _seconds(_header(raw, RECEIVED).rpartition(b";")[2])
    if seconds is None and raw.startswith(b"From "):
        seconds = _seconds(raw[:MAX_MBOX_LINE].splitlines()[0].split(None, 2)[-1])
    return _seconds(_header(raw, DATE)) if seconds is None else seconds
