"""Tell when a message arrived, so that training can take mail in order."""

import re
from calendar import timegm
from email.utils import parsedate_tz
from functools import lru_cache
from typing import Final

from bayesgate.mail.message import memory
from bayesgate.mail.mime.header_block import DATE, RECEIVED
from bayesgate.mail.split import split_message

MAX_DATE: Final = 128
MAX_MBOX_LINE: Final = 512
TIME_OF_DAY: Final = re.compile(rb" (\d\d):(\d\d):(\d\d) ")


@lru_cache(maxsize=4096)
def _parse(date: bytes) -> float | None:
    """A date with no zone is taken as UTC."""
    try:
        parts = parsedate_tz(date.decode("latin-1"))
        return float(timegm(parts[:6]) - (parts[9] or 0)) if parts else None
    except (ValueError, OverflowError, IndexError):
        return None


def _seconds(date: bytes) -> float | None:
    """Parsing is slow, so it is done once for each day and zone, and the time of day is added."""
    date = date[:MAX_DATE]
    if not (time := TIME_OF_DAY.search(date)):
        return _parse(date)
    midnight = _parse(b"%s 00:00:00 %s" % (date[: time.start()], date[time.end() :]))
    return None if midnight is None else midnight + int(time[1]) * 3600 + int(time[2]) * 60 + int(time[3])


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
