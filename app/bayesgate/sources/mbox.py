"""Split an mbox into messages, holding one at a time in memory.

Many writers leave `From ` unescaped in bodies, so a line separates messages only if it has the form
of an envelope and a header follows it.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Final

_DATED: Final = (
    rb"[^\n]{0,320}(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +(?:\w{3} +\d\d?|\d\d? \w{3} \d{4}) +\d\d?:\d\d"
)
_UNDATED: Final = rb"(?:-|MAILER-DAEMON|[^\s@]{1,64}@\S{1,255})? ?\r?\n"
_SEPARATOR: Final = re.compile(
    rb"\nFrom (?=(?:%s[^\n]{0,80}\n|%s)(?:[!-9;-~]{1,76}:|>From ))" % (_DATED, _UNDATED)
)
# After any byte order mark. `From :` is a header.
_FIRST_LINE: Final = re.compile(rb"(?:\xef\xbb\xbf)?\s*From (?!\s*:)")
_ESCAPED_FROM: Final = re.compile(rb"\n>(?=>*From )")
# More than the longest separator, which may lie across two blocks.
_OVERLAP: Final = 1024


def is_mbox(head: bytes) -> bool:
    return _FIRST_LINE.match(head) is not None


def is_one_plain_message(whole: bytes) -> bool:
    """Nothing to split or unescape, as in the many files that hold one message with its envelope line."""
    return whole.find(b"From ", 1) < 0 and b"\n" in whole


def split(head: bytes, blocks: Iterable[bytes], limit: int) -> Iterator[bytes | None]:
    """Each message with its envelope line, or None in place of one longer than `limit` bytes."""
    pending = bytearray()
    too_long = False
    ends_in_cr = b"\n" not in head  # as classic Mac OS wrote them
    for block in chain([head], blocks):
        search_from = max(0, len(pending) - _OVERLAP)
        pending += block.replace(b"\r", b"\n") if ends_in_cr else block
        start = 0
        for end in _starts(pending, search_from):
            yield None if too_long or end - start > limit else _unescaped(pending[start:end])
            start, too_long = end, False
        del pending[:start]
        if len(pending) > limit + _OVERLAP:
            too_long = True
            del pending[:-_OVERLAP]
    yield None if too_long or len(pending) > limit else _unescaped(pending)


def _starts(data: bytearray, at: int) -> Iterator[int]:
    """`find` is several times quicker than the pattern's own search."""
    while (at := data.find(b"\nFrom ", at) + 1) > 0:
        if _SEPARATOR.match(data, at - 1):
            yield at


def _unescaped(message: bytearray) -> bytes:
    raw = bytes(message)
    return _ESCAPED_FROM.sub(b"\n", raw) if b">From " in raw else raw
