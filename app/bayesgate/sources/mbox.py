"""Split an mbox into messages, holding one at a time in memory.

Many writers leave `From ` unescaped in bodies, so a line separates messages only if it has the form
of an envelope and a header follows it.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Final

# Editors and web archives put these in place of spaces: the usual one in UTF-8 or Latin-1, and the narrow.
_NO_BREAK: Final = re.compile(rb"\xc2\xa0|(?<![\x80-\x9f\xa1-\xff])\xa0|\xe2\x80\xaf")
_DATED: Final = (
    rb"[^\n]{0,320}(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +(?:\w{3} +\d\d?|\d\d? \w{3} \d{4}) +\d\d?:\d\d"
)
_UNDATED: Final = rb"(?:-|MAILER-DAEMON|[^\s@]{1,64}@\S{1,255})? ?\r?\n"
_SEPARATOR: Final = re.compile(rb"From (?:%s[^\n]{0,80}\n|%s)(?:[!-9;-~]{1,76}:|>From )" % (_DATED, _UNDATED))
# After any byte order mark. `From :` is a header.
_FIRST_LINE: Final = re.compile(rb"(?:\xef\xbb\xbf)?\s*From(?: |%s)(?!\s*:)" % _NO_BREAK.pattern)
_ESCAPED_FROM: Final = re.compile(rb"\n>(?=>*From )")
# More than the longest separator, which may lie across two blocks.
_OVERLAP: Final = 1024


def is_mbox(head: bytes) -> bool:
    return _FIRST_LINE.match(head) is not None


def is_one_plain_message(whole: bytes) -> bool:
    """Nothing to split or unescape, as in the many files that hold one message with its envelope line."""
    envelope, line_end, _ = whole[:_OVERLAP].partition(b"\n")
    return bool(line_end) and envelope.isascii() and b">From " not in whole and not any(_starts(whole, 0))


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


def _starts(data: bytes | bytearray, at: int) -> Iterator[int]:
    """`find` is several times quicker than the pattern's own search."""
    while (at := data.find(b"\nFrom", at) + 1) > 0:
        if not data.startswith(b"From:", at) and _SEPARATOR.match(_respaced(data[at : at + _OVERLAP])):
            yield at


def _respaced(message: bytes | bytearray) -> bytes:
    """With plain spaces in its envelope line, which is how the reader knows that line and its date."""
    envelope = message[: message.find(b"\n") + 1]
    return bytes(message) if envelope.isascii() else _NO_BREAK.sub(b" ", envelope) + message[len(envelope) :]


def _unescaped(message: bytearray) -> bytes:
    raw = _respaced(message)
    return _ESCAPED_FROM.sub(b"\n", raw) if b">From " in raw else raw
