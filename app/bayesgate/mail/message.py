"""Read one message. Any bytes give a reading, in bounded time and memory, on any thread."""

import codecs
import re
import threading
from calendar import timegm
from email.utils import parsedate_tz
from functools import lru_cache
from typing import Final

import numpy as np

from bayesgate.jit import compiling_aside
from bayesgate.mail.assemble import assemble_reading
from bayesgate.mail.charsets import convert_pieces, decode
from bayesgate.mail.common_charsets import code_points
from bayesgate.mail.disguises import undo_disguises
from bayesgate.mail.mime.header_block import DATE, RECEIVED
from bayesgate.mail.mime.pieces import MAX_RAW_VALUE
from bayesgate.mail.origin.addresses import suffix_rules
from bayesgate.mail.origin.completing import is_automatic, with_origin
from bayesgate.mail.origin.kernel import fill_suffix_table, find_origin
from bayesgate.mail.primitives import for_kernels
from bayesgate.mail.primitives.scan import key
from bayesgate.mail.reading import KEPT_HEADERS, SEPARATOR, Reading, text_message
from bayesgate.mail.split import split_message
from bayesgate.mail.workspace import HEADERS, HIDDEN, LINKS, MAX_BODY, SENDER, SUBJECT, TEXT, WORKSPACE

UTF16_MARKS: Final = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
EMPTY_FIELDS: Final = list(Reading()[HIDDEN + 1 :])
# What the last kernel writes for bare text: only the separators.
NO_ORIGIN: Final = 10


class ThreadMemory(threading.local):
    """This thread's workspace, and the views of it that Python needs."""

    def __init__(self) -> None:
        space = np.zeros(1, WORKSPACE)
        space["kept_keys"][0, : len(KEPT_HEADERS)] = [key(name) for name in KEPT_HEADERS]
        space["code_points"][0] = code_points()
        self.space = for_kernels(space)
        fill_suffix_table(suffix_rules(), self.space)
        self.origin = space["origin"][0]["out"][0].data
        self.headers, self.files, self.file_count = (
            space["headers"][0],
            space["files"][0],
            space["file_count"],
        )
        self.pieces, self.pool, self.packed = (
            space[name][0].view(np.uint8).data for name in ("pieces", "pool", "packed")
        )


memory: Final = ThreadMemory()


def _assemble(keeps_widths: bool) -> tuple[list[bytes], int, int]:
    size, suspicions, images = assemble_reading(memory.space, keeps_widths)
    fields = memory.packed[:size].tobytes().split(SEPARATOR, HIDDEN)
    fields.insert(TEXT, fields.pop())
    return fields, suspicions, images


@lru_cache(maxsize=8)
def _own_ids(authserv_id: str) -> bytes:
    return ",".join(authserv_id.replace(",", " ").split()).encode()


def with_ascii_headers(raw: bytes) -> bytes:
    """A Windows editor or shell saves a message in UTF-16, headers and all."""
    return decode(raw[:MAX_BODY], "utf-16").encode() if raw.startswith(UTF16_MARKS) else raw


def read_message(raw: bytes, authserv_id: str = "") -> Reading:
    """Text with no headers is a body. What is inside attachments is left to `bayesgate.documents`."""
    raw = with_ascii_headers(raw)
    if count := split_message(raw, memory.space, False):
        convert_pieces(memory.pieces, count, memory.pool)
    fields, suspicions, images = _assemble(False)
    if suspicions:
        undo_disguises(fields, lambda: _assemble(True)[0], suspicions)
    size = find_origin(raw, fields[LINKS], _own_ids(authserv_id), memory.space)
    if size == NO_ORIGIN and not (fields[SENDER] or fields[HEADERS] or is_automatic(fields[SUBJECT])):
        return Reading._make(fields + EMPTY_FIELDS)
    return with_origin(fields, memory.origin[:size].tobytes().split(SEPARATOR), images, raw)


def attached_files(raw: bytes) -> list[tuple[memoryview, int, bytes]]:
    """For the first lines of a reading's `attachments`: the encoded content, its encoding and its charset."""
    raw = with_ascii_headers(raw)
    split_message(raw, memory.space, False)
    return [
        (memoryview(raw)[start:end], encoding, raw[label_start:label_end])
        for start, end, _, encoding, label_start, label_end in memory.files[: memory.file_count[0]].tolist()
    ]


def read_text(text: str, subject: str = "", sender: str = "") -> Reading:
    return read_message(text_message(text[:MAX_BODY], subject[:MAX_RAW_VALUE], sender[:MAX_RAW_VALUE]))


def _assemble_nothing() -> None:
    assemble_reading(memory.space, False)


def warm_up() -> None:
    """Compile the kernels, or load them from disk, so that the first message does not wait."""
    with compiling_aside(assemble_reading, _assemble_nothing):
        split_message(b"", memory.space, False)
        find_origin(b"", b"", b"", memory.space)
    _assemble_nothing()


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
    if not (date := date[:MAX_DATE]):
        return None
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
