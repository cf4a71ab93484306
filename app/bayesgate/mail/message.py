"""Read one message. Any bytes give a reading, in bounded time and memory, on any thread."""

import codecs
import re
import threading
from calendar import timegm
from email.utils import parsedate_tz
from functools import lru_cache
from typing import Any, Final

import numba
import numpy as np

from bayesgate.jit import compiling_aside
from bayesgate.mail import workspace as ws
from bayesgate.mail.assemble import assemble_reading
from bayesgate.mail.charsets import convert_pieces, decode
from bayesgate.mail.common_charsets import code_points
from bayesgate.mail.disguises import undo_disguises
from bayesgate.mail.html.text import render_html
from bayesgate.mail.mime.header_block import header
from bayesgate.mail.mime.header_names import ARRIVAL, DATE, RECEIVED
from bayesgate.mail.mime.transfer import ENCODING_NAMES
from bayesgate.mail.origin.addresses import suffix_rules
from bayesgate.mail.origin.completing import is_automatic, with_origin
from bayesgate.mail.origin.kernel import find_origin
from bayesgate.mail.reading import SEPARATOR, Reading, text_message
from bayesgate.mail.split import CONVERTING, RENDERING, TRACING, split_message
from bayesgate.mail.workspace import FIRST_FILE, HIDDEN, LINKS, MAX_BODY, MAX_RAW_VALUE, SUBJECT, TEXT

UTF16_MARKS: Final = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class ThreadMemory(threading.local):
    """This thread's workspace: for kernels, and as a structure and views for Python."""

    def __init__(self) -> None:
        spaces: Any = np.zeros(1, ws.WORKSPACE)
        spaces["code_points"][0] = code_points()
        self.space: ws.Workspace = np.ctypeslib.as_ctypes_type(spaces.dtype).from_buffer(spaces)
        self.spaces: Any = [self.space] if numba.config.DISABLE_JIT else spaces
        self.pool, self.packed, self.origin = (spaces[name][0].data for name in ("pool", "packed", "origin"))


memory: Final = ThreadMemory()


def _assemble(keeps_widths: bool) -> tuple[list[bytes], int]:
    size, suspicions = assemble_reading(memory.spaces, keeps_widths)
    fields = memory.packed[:size].tobytes().split(SEPARATOR, HIDDEN)
    fields.insert(TEXT, fields.pop())
    return fields, suspicions


def with_ascii_headers(raw: bytes) -> bytes:
    """A Windows editor or shell saves a message in UTF-16, headers and all."""
    return decode(raw[:MAX_BODY], "utf-16").encode() if raw.startswith(UTF16_MARKS) else raw


def read_message(raw: bytes, authserv_id: str = "") -> Reading:
    """Text with no headers is a body. What is inside attachments is left to `bayesgate.documents`."""
    raw, spaces = with_ascii_headers(raw), memory.spaces
    needs = split_message(raw, spaces, False)
    if needs & CONVERTING:
        convert_pieces(memory.space, memory.pool)
    images = render_html(spaces) if needs & RENDERING else 0
    fields, suspicions = _assemble(False)
    if suspicions:
        undo_disguises(fields, lambda: _assemble(True)[0], suspicions)
    if not (needs & TRACING or is_automatic(fields[SUBJECT])):
        return Reading(*fields)
    size = find_origin(raw, fields[LINKS], authserv_id.strip(", \t\r\n").encode(), suffix_rules(), spaces)
    return with_origin(fields, memory.origin[:size].tobytes().split(SEPARATOR), images, raw)


def attached_files(raw: bytes) -> list[tuple[bytes, str, bytes]]:
    """For the first lines of a reading's `attachments`: the encoded content, its encoding and its charset."""
    raw = with_ascii_headers(raw)
    split_message(raw, memory.spaces, False)
    return [
        (raw[file.start : file.end], ENCODING_NAMES[file.encoding], bytes(file.label)[: file.label_size])
        for file in memory.space.parts[FIRST_FILE : FIRST_FILE + memory.space.file_count]
    ]


def read_text(text: str, subject: str = "", sender: str = "") -> Reading:
    return read_message(text_message(text[:MAX_BODY], subject[:MAX_RAW_VALUE], sender[:MAX_RAW_VALUE]))


def _split_nothing() -> None:
    split_message(b"", memory.spaces, False)
    find_origin(b"", b"", b"", suffix_rules(), memory.spaces)


def warm_up() -> None:
    """Compile the kernels, or load them from disk, so that the first message does not wait."""
    with compiling_aside(split_message, _split_nothing):  # the slower pair, since the caller has more to do
        render_html(memory.spaces)
        assemble_reading(memory.spaces, False)
    _split_nothing()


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


def received_at(raw: bytes) -> float | None:
    """Seconds since 1970 from the top Received header, else the mbox From line, else Date, which may lie."""
    is_from_mbox = raw.startswith(b"From ")
    if not (split_message(raw, memory.spaces, True) or is_from_mbox):
        return None
    block = memory.space.outer
    seconds = _seconds((header(block, raw, ARRIVAL) or header(block, raw, RECEIVED)).rpartition(b";")[2])
    if seconds is None and is_from_mbox:
        seconds = _seconds(raw[:MAX_MBOX_LINE].splitlines()[0].split(None, 2)[-1])
    return _seconds(header(block, raw, DATE)) if seconds is None else seconds
